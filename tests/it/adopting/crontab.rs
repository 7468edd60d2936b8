//! `tickline import crontab`.

use super::{Outcome, assert_has, offline, run_script};

const CRONTAB: &str = "\
MAILTO=ops@example.com
GREETING = \"it's $HOME \"
# m h dom mon dow command
# 每日备份
30 2 * * mon-fri /opt/bin/backup.sh --to '/备份'
CRON_TZ=Europe/Berlin
@daily echo \"$GREETING\" 100\\%
*/5 * * * * cat%one%two \\% \\n
";

fn import(crontab: &str, flags: &[&str]) -> Outcome {
    offline(&[&["import", "crontab", "-", "--line", "ops", "--timezone", "Asia/Shanghai"], flags].concat(), crontab)
}

#[test]
fn entries_become_paused_jobs_that_keep_crons_behaviour() {
    let outcome = import(CRONTAB, &[]).ok();
    let jobs = outcome.jobs();
    let summary = |job: &toml::Value| {
        ["schedule", "timezone", "dialect", "misfire"].map(|key| job[key].as_str().unwrap()).join("|")
    };
    let expected = [
        "30 2 * * mon-fri|Asia/Shanghai|unix|skip",
        "@daily|Europe/Berlin|unix|skip",
        "*/5 * * * *|Europe/Berlin|unix|skip",
    ];
    assert_eq!(jobs.iter().map(summary).collect::<Vec<_>>(), expected);
    assert!(jobs.iter().all(|job| job["paused"].as_bool().unwrap()));
    assert!(jobs[0]["name"].as_str().unwrap().starts_with("backup-"));
    assert_eq!(jobs[0]["description"].as_str(), Some("每日备份"));
    assert_has(&outcome.err, &["MAILTO", "<stdin>:1", "3 imported as paused jobs, 0 left out"]);
    offline(&["apply", "--check", "-"], &outcome.out).ok();
}

#[test]
fn scripts_get_the_variables_the_input_the_shell_and_the_folder_that_cron_gave() {
    let jobs = import(&format!("{CRONTAB}SHELL=/bin/bash\nHOME=/usr\n@hourly [[ 1 ]] && pwd"), &[]).ok().jobs();
    assert_eq!(run_script(&jobs[1], &[]), "it's $HOME  100%\n");
    assert_eq!(run_script(&jobs[2], &[]), "one\ntwo % \\n\n");
    assert_eq!(run_script(&jobs[3], &[]), "/usr\n");
}

#[test]
fn a_crontab_gives_the_same_file_however_it_was_saved() {
    let clean = import(CRONTAB, &[]).ok().out;
    for saved in [
        format!("\u{feff}{CRONTAB}"),
        CRONTAB.replace('\n', "\r\n"),
        CRONTAB.replace("* ", "*\t \t"),
        CRONTAB.replace("30 2", "30\u{3000}2"),
        CRONTAB.trim_end().to_owned(),
        CRONTAB.replace('\n', "\n\n \t\n  "),
        CRONTAB.replace("mon-fri", "Mon-FRI").replace("@daily", "@DAILY"),
    ] {
        assert_eq!(import(&saved, &[]).ok().out, clean, "{saved:?}");
    }
}

#[test]
fn a_system_crontab_is_recognised_and_its_users_are_reported() {
    let outcome = import("17 * * * * root echo a\n@weekly deploy echo b\n", &[]).ok();
    assert_eq!(outcome.jobs().iter().map(|job| run_script(job, &[])).collect::<String>(), "a\nb\n");
    assert_has(&outcome.err, &["system crontab", "ran as root", "ran as deploy"]);
    assert_eq!(run_script(&import("@weekly deploy echo b", &["--system"]).ok().jobs()[0], &[]), "b\n");
    assert_has(&import("@weekly root -b x.C", &["--no-system"]).ok().out, &["\nroot -b x.C\n"]);
}

#[test]
fn what_cannot_be_carried_over_is_listed_and_kept_as_a_comment() {
    let crontab = "@daily ok\n@reboot start\n61 * * * * late\n0 0 2 * * ? six\n0 2 * * *\nCRON_TZ=Mars\n@daily far\n#0 1 * * * off";
    let outcome = import(crontab, &[]).ok();
    assert_eq!(outcome.jobs().len(), 1);
    for line in [2, 3, 4, 5, 7] {
        assert_has(&outcome.err, &[&format!("left out: <stdin>:{line}: ")]);
    }
    assert_has(&outcome.err, &["commented out", "<stdin>:8", "5 left out"]);
    assert_has(&outcome.out, &["# @reboot start", "# 61 * * * * late", "# far", "# 0 1 * * * off"]);
    assert_has(&import("not a crontab", &[]).refused(), &["no job could be imported"]);
    assert_has(&import("", &[]).refused(), &["has no jobs"]);
    assert_has(&import("@daily echo “a”", &[]).ok().err, &["U+201C"]);
}

#[test]
fn the_zone_is_asked_for_unless_the_crontab_has_it() {
    let args = ["import", "crontab", "-", "--line", "ops"];
    assert_has(&offline(&args, CRONTAB).refused(), &["<stdin>:5", "--timezone"]);
    assert_eq!(offline(&args, "CRON_TZ=UTC\n@daily a").ok().jobs().len(), 1);
}

#[test]
fn a_name_survives_reordering_and_twins_get_their_own() {
    let names =
        |crontab| import(crontab, &[]).ok().jobs().iter().map(|job| job["name"].to_string()).collect::<Vec<_>>();
    let (first, second) = (names("@daily a 1\n@daily a 2\n@daily a 2"), names("@daily a 2\n@daily a 1"));
    assert_eq!((&first[0], &first[1]), (&second[1], &second[0]));
    assert_ne!(first[1], first[2]);
}

#[test]
fn bash_reads_its_startup_file_and_other_shells_do_not() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "REGION=north").unwrap();
    let entry = "0 2 * * * echo \"it's $REGION\"";
    let crontab = format!("BASH_ENV={}\n{entry}\nSHELL=/bin/bash\n{entry}", file.path().display());
    let outcome = import(&crontab, &[]).ok();
    assert_eq!(outcome.jobs().iter().map(|job| run_script(job, &[])).collect::<String>(), "it's \nit's north\n");
    assert_has(&outcome.err, &["the workers need that file"]);
}

#[test]
fn a_user_is_told_from_a_program_or_the_doubt_is_noted() {
    for (crontab, owner) in [
        ("15 3 * * * postgres /bin/echo ok", Some("postgres")),
        ("# m h dom mon dow user\tcommand\n15 3 * * * alice echo ok", Some("alice")),
        ("# m h dom mon dow user command\n15 3 * * * echo ok", None),
        ("15 3 * * * -n root echo ok", Some("root")),
        ("15 3 * * * root -n echo ok", Some("root")),
        ("15 3 * * * -n /bin/echo ok", None),
    ] {
        let job = &import(crontab, &[]).ok().jobs()[0];
        assert_eq!(
            (job.get("owner").and_then(toml::Value::as_str), &*run_script(job, &[])),
            (owner, "ok\n"),
            "{crontab}"
        );
    }
    assert_has(&import("@daily mysql -e 'DO 1'", &[]).ok().out, &["\nmysql -e"]);
    assert_has(&import("@daily alice /bin/true", &[]).ok().err, &["`alice` is taken for a program", "--system"]);
    assert_eq!(import("@daily -ns true", &[]).ok().jobs()[0]["overlap"].as_str(), Some("skip"));
}

#[test]
fn text_in_another_encoding_costs_only_the_lines_that_need_it() {
    let import = |text: &str| {
        let bytes =
            text.split("GBK").map(str::as_bytes).collect::<Vec<_>>().join(&b"\xc3\xbf\xc8\xd5\xb1\xb8\xb7\xdd"[..]);
        offline(&["import", "crontab", "-", "--line", "ops", "--timezone", "UTC"], bytes)
    };
    let outcome = import("# GBK\n@daily echo a\n@daily echo b # GBK\n@daily echo GBK\n@daily echo ' # GBK'").ok();
    assert_eq!(outcome.jobs().iter().map(|job| run_script(job, &[])).collect::<String>(), "a\nb\n");
    assert_eq!(outcome.jobs()[0].get("description"), None);
    assert_has(&outcome.err, &["<stdin>:1, <stdin>:3", "left out: <stdin>:4: it is not UTF-8", "left out: <stdin>:5"]);
    assert_has(&import("TO=GBK\n@daily echo $TO").refused(), &["<stdin>:1", "iconv"]);
}

#[test]
fn what_crons_read_in_different_ways_has_a_note() {
    assert_has(&import(CRONTAB, &[]).ok().err, &["in Europe/Berlin, whatever --timezone says", "Debian"]);
    assert!(!import("CRON_TZ=Asia/Shanghai\n@daily a", &[]).ok().err.contains("CRON_TZ"));
    let outcome = import("0 0 * * 1#2 a\n0 0 * * fri-sun b\n0~9 0 * * * c\nH 0 * * * d", &[]).ok();
    assert_has(
        &outcome.err,
        &["fires weekly\n      <stdin>:1", "has none\n      <stdin>:2", "cronie's `~`", "Jenkins"],
    );
}

#[test]
fn a_crontab_past_a_limit_is_refused() {
    assert_has(&import(&"@daily a\n".repeat(100_001), &[]).refused(), &["over 100000 lines"]);
    let variables: String = (0..1_001).map(|number| format!("V{number}=1\n")).collect();
    assert_has(&import(&variables, &[]).refused(), &["<stdin>:1001: at most 1000 variables"]);
    let swollen = format!("V={}\n{}", "x".repeat(60_000), "@daily a\n".repeat(90_000));
    assert_has(&import(&swollen, &[]).refused(), &["over 32 MiB"]);
}

#[test]
fn an_unknown_zone_exits_as_any_wrong_flag_does() {
    let output = super::command(&["import", "crontab", "-", "--line", "ops", "--timezone", "utc"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_has(&String::from_utf8(output.stderr).unwrap(), &["--timezone", "did you mean `UTC`"]);
}
