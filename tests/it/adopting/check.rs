//! `tickline apply --check`, which has no server.

use super::{assert_has, offline};

const CHECK: [&str; 3] = ["apply", "--check", "-"];
const JOB: &str = "[[job]]\nline = 'ops'\nname = 'a'\nhandler = 'h'\n";

#[test]
fn a_valid_file_passes_with_no_database() {
    assert_eq!(offline(&CHECK, format!("{JOB}schedule = '0 2 * * *'")).ok().out, "<stdin> is valid: 1 job.\n");
}

#[test]
fn each_mistake_is_named_with_its_line() {
    for (keys, line, cause) in [
        ("scedule = '@daily'", 5, "did you mean `schedule`?"),
        ("Timezone = 'UTC'", 5, "did you mean `timezone`?"),
        ("cron = '@daily'", 5, "did you mean `schedule`?"),
        ("colour = 'red'", 5, "allowed here: line, name"),
        ("state = 'new'", 5, "Tickline's to write"),
        ("[[jobs]]", 5, "did you mean `job`?"),
        ("[line]", 5, "double brackets"),
        ("\nschedule = '0 25 * * *'", 6, "hour"),
        ("schedule = '0 0 30 2 *'", 5, "never fire"),
        ("schedule = '0 0 9 ? * 2'", 5, "ambiguous"),
        ("schedule = '@daily'\ntimezone = 'asia/shanghai'", 6, "`Asia/Shanghai`"),
        ("schedule = '@daily'\nrun_at = 2030-01-01T00:00:00Z", 6, "keep one"),
        ("run_at = 2030-01-01T00:00:00", 5, "offset"),
        ("run_at = 2040-01-01T00:00Z", 5, "2038"),
        ("run_at_ms = 1900000000", 5, "multiply it by 1000"),
        ("run_at_ms = 1900000000000\nschedule = '@daily'", 6, "keep one"),
        ("calendar = 'cn'", 5, "needs a schedule"),
        ("timeout = 30", 5, "\"30s\""),
        ("timeout = '5M'", 5, "5M"),
        ("overlap = 'never'", 5, "allowed: allow"),
        ("shards = 2\nbroadcast = true", 6, "keep one"),
        ("paused = 'yes'", 5, "true or false"),
        ("payload = 'hello'", 5, "not JSON"),
        ("payload = { a = nan }", 5, "JSON cannot hold"),
        ("depends_on = ['a']", 5, "cycle"),
        ("owner = “me”", 5, "U+201C"),
        ("```", 5, "Markdown"),
        (JOB, 5, "also defined at <stdin>:1"),
        ("[[job]]\nline = 'ops'\nname = 'b'", 5, "no `handler`"),
        ("[[job]]\nline = 'Ops'\nname = 'b'\nhandler = 'h'", 6, "lower-case"),
        ("[[limit]]\nline = 'ops'", 5, "rate or concurrency"),
        ("[[calendar]]\nname = 'c'\nholidays = [2027-01-01]\nworking_days = [2027-01-01]", 8, "also defined"),
    ] {
        assert_has(&offline(&CHECK, format!("{JOB}{keys}")).refused(), &[&format!("<stdin>:{line}: "), cause]);
    }
}

#[test]
fn a_file_in_gbk_is_refused_by_line_and_one_in_utf_16_is_read() {
    let gbk = [JOB.as_bytes(), b"owner = '\xb6\xa9\xb5\xa5'"].concat();
    assert_has(&offline(&CHECK, gbk).refused(), &["<stdin>:5", "UTF-8"]);
    let utf16: Vec<u8> = format!("\u{feff}{JOB}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_has(&offline(&CHECK, utf16).ok().out, &["1 job"]);
}

#[test]
fn a_file_past_the_limit_is_refused_however_it_comes() {
    let folder = tempfile::tempdir().unwrap();
    let large = folder.path().join("large.toml");
    std::fs::File::create(&large).unwrap().set_len(1 << 40).unwrap();
    let check = |path: &std::path::Path| offline(&["apply", "--check", path.to_str().unwrap()], "").refused();
    assert_has(&check(&large), &["larger than 32 MiB"]);
    assert_has(&check(folder.path()), &["is a folder"]);
    assert_has(&offline(&CHECK, vec![b'#'; (32 << 20) + 1]).refused(), &["<stdin> is larger than 32 MiB"]);
    let defaults = format!("[defaults]\nscript = '{}'\n{}", "x".repeat(60_000), JOB.repeat(600));
    assert_has(&offline(&CHECK, defaults).refused(), &["<stdin>:1: copied to 600 jobs", "32 MiB"]);
}
