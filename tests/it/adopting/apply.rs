//! `tickline apply` and `tickline export`.

use super::{Database, assert_has};

const USERS_TABLES: [&str; 5] = ["jobs", "lines", "calendars", "calendar_days", "limits"];

const EVERY_COLUMN: &str = r#"
INSERT INTO tickline_jobs (line, name, handler, payload, schedule, timezone, dialect, starts_at, ends_at, calendar,
    jitter, timeout, max_attempts, backoff, expires_after, misfire, overlap, routing_key, script, paused, description,
    owner, managed_by, priority, tenant)
VALUES ('billing', '对账 "a"/b', 'Report', '{ "z":1.50,\r\n\t"a": 12345678901234567890123, "s": "\\u00e9 '''''' 单" }\n',
    '0 0 2 ? * 2', 'Asia/Shanghai', 'quartz', '2027-01-01 00:00:00.123', '2037-01-01', 'cn', '1s', '1h 30m', 3, '5s',
    '1d', 'skip', 'queue', 'k ', '\n#!/bin/sh\necho """ \\\n\\ ''', TRUE, 'a\rb\0\n\Z', '', 'repo', -5, '店 7');
INSERT INTO tickline_jobs (line, name, handler, run_at, shards, payload) VALUES ('billing', 'a', 'h', '2030-01-01', 4, 'null');
INSERT INTO tickline_jobs (line, name, handler, run_at_ms) VALUES ('billing', 'far', 'h', 253402300799999);
INSERT INTO tickline_jobs (line, name, handler, broadcast, depends_on, description)
VALUES ('ops', 'b', 'h', TRUE, '["billing/a"]', CONCAT('x\n', _utf8mb4 x'efbbbf7f')), ('ops', 'c', 'h', FALSE, '[ "b" ]', NULL);
INSERT INTO tickline_jobs (line, name, handler, schedule, calendar, day_off, tags, deadline, alert_after, metrics)
VALUES ('billing', 'moved', 'h', '0 2 15 * *', 'cn', 'previous', '["月末", "a \\"b\\""]', '4h', 3, TRUE);
INSERT INTO tickline_jobs (line, name, handler, schedule, calendar, working_day, depends_on, run_if)
VALUES ('billing', 'last', 'h', '0 2 * * *', 'cn', -1, '["moved"]', 'all_ended');
INSERT INTO tickline_lines (line, paused, retention, partitions, track_results, description, log_bytes)
VALUES ('billing', TRUE, '30d', 3, FALSE, 'Money', 100000);
INSERT INTO tickline_calendars VALUES ('cn', 'sat,mon', '2037-12-31', '中国'), ('none', '', NULL, NULL);
INSERT INTO tickline_calendar_days VALUES ('cn', '2027-01-01', FALSE, '元旦\n假'), ('cn', '2027-02-07', TRUE, NULL);
INSERT INTO tickline_limits (line, handler, rate, per, burst, concurrency)
VALUES ('billing', 'Report', 5, '1m', 2, 0), ('billing', NULL, NULL, '1s', NULL, 9);
INSERT INTO tickline_limits (line, handler, concurrency, each_tenant) VALUES ('billing', 'h', 2, TRUE);
"#;

async fn contents(database: &Database) -> Vec<String> {
    let mut rows = Vec::new();
    for table in USERS_TABLES {
        rows.extend(database.rows(&format!("SELECT * FROM tickline_{table} ORDER BY 1, 2")).await);
    }
    rows
}

fn file(manager: &str, jobs: &[(&str, &str)]) -> String {
    let jobs = jobs.iter().map(|(name, keys)| format!("[[job]]\nname = '{name}'\n{keys}\n"));
    format!("managed_by = '{manager}'\n[defaults]\nline = 'ops'\nhandler = 'h'\n{}", jobs.collect::<String>())
}

#[tokio::test]
async fn an_export_changes_nothing_where_it_came_from_and_restores_every_column_elsewhere() {
    let (first, second) = (Database::new().await, Database::new().await);
    first.sql(EVERY_COLUMN).await;
    let scan_times = "SELECT scan_at FROM tickline_jobs ORDER BY line, name";
    let before = (contents(&first).await, first.rows(scan_times).await);
    let exported = first.run(&["export"], "").ok().out;

    assert_has(&first.apply(&exported, &[]).ok().out, &["No changes"]);
    assert_eq!((contents(&first).await, first.rows(scan_times).await), before);
    second.apply(&exported, &[]).ok();
    assert_eq!(contents(&second).await, before.0);
    assert_has(&second.apply(&exported.replace('\n', "\r\n"), &[]).ok().out, &["No changes"]);

    // A column that a later migration adds fails here until the file has it too.
    let columns = first
        .rows(&format!(
            "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() \
         AND table_name IN ('tickline_{}') AND extra NOT LIKE '%INVISIBLE%' \
         AND column_name NOT IN ('state', 'next_fire_at', 'error', 'working')",
            USERS_TABLES.join("', 'tickline_")
        ))
        .await;
    assert!(columns.len() > 40);
    columns.iter().for_each(|column| assert_has(&exported, &[&format!("{column} = ")]));
}

#[tokio::test]
async fn a_handlers_shared_limit_and_its_limit_for_each_tenant_are_two_sections() {
    let database = Database::new().await;
    let limit = |keys: &str| format!("[[limit]]\nline = 'ops'\nhandler = 'h'\n{keys}\n");
    let shared = limit("concurrency = 9");
    database.apply(&[shared.clone(), limit("each_tenant = true\nconcurrency = 1")].concat(), &[]).ok();
    let changed = database.apply(&limit("each_tenant = true\nconcurrency = 2"), &[]).ok().out;
    assert_has(&changed, &["~ limit ops/h for each tenant\n    concurrency: 1 -> 2"]);
    let stored = "SELECT concurrency FROM tickline_limits ORDER BY each_tenant";
    assert_eq!(database.rows(stored).await, ["9", "2"]);
    let twice = [shared, limit("each_tenant = false\nrate = 1")].concat();
    assert_has(&database.apply(&twice, &[]).refused(), &["is also defined"]);
}

#[tokio::test]
async fn an_export_with_an_invalid_job_applies_with_a_warning() {
    let database = Database::new().await;
    database
        .sql("INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES ('a', 'b', 'h', '61 * * * *')")
        .await;
    let exported = database.run(&["export"], "").ok().out;
    let outcome = database.apply(&exported, &[]).ok();
    assert_has(&outcome.out, &["No changes"]);
    assert_has(&outcome.err, &["<stdin>:5: warning: job a/b", "61"]);
    database.apply(&exported.replace("61", "62"), &[]).refused();
}

#[tokio::test]
async fn a_dry_run_shows_the_difference_and_writes_nothing() {
    let database = Database::new().await;
    let old = [("a", "timeout = '5s'\nscript = \"x\\ny\\n\""), ("b", ""), ("same", "")];
    database.apply(&file("git", &old), &[]).ok();
    let before = contents(&database).await;
    let new = file(
        "git",
        &[("a", "max_attempts = 3\nscript = \"x\\nz\\n\""), ("c", "payload = { b = 1, a = [1.50] }"), ("same", "")],
    );
    let expected = r#"~ job ops/a
    timeout: "5s" -> (not set)
    max_attempts: 1 -> 3
    script:
       x
      -y
      +z
+ job ops/c
    handler = "h"
    managed_by = "git"
    payload = '{"b": 1, "a": [1.50]}'
- job ops/b
Dry run: 1 to create, 1 to change, 1 to delete, 1 unchanged.
"#;
    assert_eq!(database.apply(&new, &["--dry-run", "--prune"]).ok().out, expected);
    assert_eq!(contents(&database).await, before);
    database.apply(&new, &["--prune"]).ok();
    let rows = database.rows("SELECT name, timeout, max_attempts FROM tickline_jobs ORDER BY name").await;
    assert_eq!(rows, ["a|-|3", "c|-|1", "same|-|1"]);
}

#[tokio::test]
async fn prune_deletes_only_what_the_file_manages() {
    let database = Database::new().await;
    database.apply(&file("git", &[("kept", ""), ("gone", "")]), &[]).ok();
    database.apply(&file("Git", &[("theirs", "")]), &[]).ok();
    database.sql("INSERT INTO tickline_jobs (line, name, handler) VALUES ('ops', 'by-hand', 'h')").await;
    let smaller = file("git", &[("kept", "")]);
    assert_has(&database.apply(&smaller, &[]).ok().out, &["are kept: 1"]);
    assert_has(&database.apply("", &["--prune"]).refused(), &["managed_by"]);
    let orphaning = database.apply(&file("git", &[("kept", "depends_on = ['gone']")]), &["--prune"]).refused();
    assert_has(&orphaning, &["ops/gone, which --prune would delete"]);
    database.apply(&smaller, &["--prune"]).ok();
    assert_eq!(database.rows("SELECT name FROM tickline_jobs ORDER BY name").await, ["by-hand", "kept", "theirs"]);
}

#[tokio::test]
async fn only_an_export_with_all_of_a_managers_jobs_can_prune() {
    let database = Database::new().await;
    database.apply(&file("git", &[("a", ""), ("b", "line = 'other'")]), &[]).ok();
    database.apply(&database.run(&["export", "--line", "ops"], "").ok().out, &["--prune"]).refused();
    let whole = database.run(&["export", "--managed-by", "git"], "").ok().out;
    assert_has(&database.apply(&whole, &["--prune"]).ok().out, &["No changes: 2 unchanged"]);
}

#[tokio::test]
async fn another_files_job_is_changed_only_when_it_is_taken_over() {
    let database = Database::new().await;
    database.apply(&file("theirs", &[("a", "")]), &[]).ok();
    assert_has(&database.apply(&file("ours", &[("a", "")]), &[]).refused(), &["<stdin>:5", "`theirs`", "--take-over"]);
    database.apply(&file("ours", &[("a", "")]), &["--take-over"]).ok();
    assert_eq!(database.rows("SELECT managed_by FROM tickline_jobs").await, ["ours"]);
}

#[tokio::test]
async fn a_pause_that_the_file_does_not_mention_stays() {
    let database = Database::new().await;
    let with = |keys| file("git", &[("a", keys)]) + "[[line]]\nline = 'ops'\n" + keys;
    database.apply(&with(""), &[]).ok();
    database.sql("UPDATE tickline_jobs SET paused = TRUE; UPDATE tickline_lines SET paused = TRUE").await;
    let pauses = "SELECT j.paused, l.paused, j.description FROM tickline_jobs j, tickline_lines l";
    database.apply(&with("description = 'new'"), &[]).ok();
    assert_eq!(database.rows(pauses).await, ["1|1|new"]);
    database.apply(&with("paused = false"), &[]).ok();
    assert_eq!(database.rows(pauses).await, ["0|0|-"]);
}

#[tokio::test]
async fn a_write_that_mysql_refuses_takes_back_all_the_others() {
    let database = Database::new().await;
    database.apply(&file("git", &[("a", ""), ("b", "")]), &[]).ok();
    database.sql("ALTER TABLE tickline_jobs ADD CONSTRAINT house_rule CHECK (name <> 'last')").await;
    let before = contents(&database).await;
    let names: Vec<String> = (0..600).map(|number| format!("new-{number}")).collect();
    let mut jobs: Vec<_> = names.iter().map(|name| (name.as_str(), "")).chain([("a", "owner = 'x'")]).collect();
    jobs.push(("last", ""));
    assert_has(&database.apply(&file("git", &jobs), &["--prune"]).refused(), &["house_rule"]);
    assert_eq!(contents(&database).await, before);

    jobs.pop();
    database.apply(&file("git", &jobs), &["--prune"]).ok();
    assert_eq!(database.run(&["export"], "").ok().jobs().len(), 601);
}

#[tokio::test]
async fn a_calendar_or_a_parent_that_exists_nowhere_is_refused() {
    let database = Database::new().await;
    let jobs = file("git", &[("a", "schedule = '@daily'\ncalendar = 'cn'\ndepends_on = ['x/y']")]);
    assert_has(
        &database.apply(&jobs, &[]).refused(),
        &[":8: job ops/a: calendar names `cn`", ":9: job ops/a: depends_on names `x/y`"],
    );
    database.sql("INSERT INTO tickline_calendars (name) VALUES ('cn'); INSERT INTO tickline_jobs (line, name, handler) VALUES ('x', 'y', 'h')").await;
    database.apply(&jobs, &[]).ok();
}

#[tokio::test]
async fn a_calendars_days_become_those_of_the_file() {
    let database = Database::new().await;
    database.apply("[[calendar]]\nname = 'a'\nholidays = [2027-01-01, 2027-01-02]\n[[calendar]]\nname = 'b'\nholidays = [2027-05-01]", &[]).ok();
    database.apply("[[calendar]]\nname = 'a'\nworking_days = [2027-01-02]", &[]).ok();
    let days = database.rows("SELECT calendar, day, working FROM tickline_calendar_days ORDER BY 1, 2").await;
    assert_eq!(days, ["a|2027-01-02|1", "b|2027-05-01|0"]);
}

#[tokio::test]
async fn a_file_gives_the_same_jobs_however_it_was_saved() {
    let database = Database::new().await;
    let clean = file("git", &[("对账", "misfire = 'skip'\nscript = '''\necho 一\necho 二\n'''")]);
    database.apply(&clean, &[]).ok();
    for saved in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace(" = ", "\t=\t"),
        clean.trim_end().to_owned(),
        clean.replace("[[job]]", "\n \n[[job]]"),
        clean.replace("skip", "SKIP"),
    ] {
        assert_has(&database.apply(&saved, &[]).ok().out, &["No changes: 1 unchanged"]);
    }
}

#[tokio::test]
async fn the_manuals_example_applies() {
    let manual = include_str!("../../../docs/jobs-in-git.md");
    let example: String = manual.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert_has(&Database::new().await.apply(&example, &["--prune"]).ok().out, &["Applied: 8 created"]);
}

#[tokio::test]
async fn a_payload_or_a_script_from_a_file_is_the_same_however_windows_saved_it() {
    let (database, folder) = (Database::new().await, tempfile::tempdir().unwrap());
    let saved = |name: &str, bytes: Vec<u8>| {
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        format!("@{}", path.display())
    };
    let payload = saved("payload", "\u{feff}[\"单\"]".encode_utf16().flat_map(u16::to_le_bytes).collect());
    let script = saved("script", "\u{feff}#!/bin/sh\r\ntrue".into());
    database.run(&["job", "create", "a/b", "--handler", "h", "--payload", &payload, "--script", &script], "").ok();
    assert_eq!(database.rows("SELECT payload, script FROM tickline_jobs").await, ["[\"单\"]|#!/bin/sh\ntrue"]);
}

#[tokio::test]
async fn stored_text_cannot_steer_the_terminal_that_shows_a_difference() {
    let database = Database::new().await;
    database.apply(&file("git", &[("a", r#"script = "true\n\u001b[2Kfalse\n""#)]), &[]).ok();
    let edited = file("git", &[("a", r#"script = "true\n""#)]);
    assert_has(&database.apply(&edited, &["--dry-run"]).ok().out, &[r"-\u{1b}[2Kfalse"]);
    database.sql("UPDATE tickline_jobs SET managed_by = CONCAT(_utf8mb4 x'1b', '[2K')").await;
    assert_has(&database.apply(&edited, &[]).refused(), &[r"is managed by `\u{1b}[2K`"]);
}

#[tokio::test]
async fn each_change_is_recorded_and_a_dry_run_or_a_refusal_records_none() {
    let database = Database::new().await;
    let settings = "[[line]]\nline = 'ops'\n[[limit]]\nline = 'ops'\nrate = 1\n\
                    [[calendar]]\nname = 'cn'\nholidays = [2027-01-01, 2027-01-02]";
    database.apply(&(file("git", &[("a", ""), ("b", ""), ("same", "")]) + settings), &[]).ok();
    let second = file("git", &[("a", "timeout = '5s'\npayload = { key = 'secret' }"), ("same", "")]);
    database.apply(&second, &["--prune", "--dry-run"]).ok();
    database.apply(&second.replace("5s", "5"), &["--prune"]).refused();
    database.apply(&second, &["--prune"]).ok();
    let changes = "SELECT action, line, name, detail FROM tickline_changes WHERE changed_by LIKE 'cli:%@%' ORDER BY id";
    let expected = "line.update|ops|-|- calendar.set|-|-|cn limit.set|ops|-|- job.create|ops|a|- job.create|ops|b|- \
                    job.create|ops|same|- job.update|ops|a|payload, timeout job.delete|ops|b|-";
    assert_eq!(database.rows(changes).await.join(" "), expected);
}

#[tokio::test]
async fn jobs_outside_the_file_are_named_when_they_become_invalid_and_cannot_close_a_cycle() {
    let database = Database::new().await;
    database.apply(&file("git", &[("a", ""), ("b", ""), ("c", "")]), &[]).ok();
    database.apply(&file("other", &[("after-a", "depends_on = ['a']"), ("after-b", "depends_on = ['b']")]), &[]).ok();
    let cycle = database.apply(&file("git", &[("a", "depends_on = ['after-a']")]), &[]).refused();
    assert_has(&cycle, &["cycle: ops/a -> ops/after-a -> ops/a"]);
    for flags in [&["--prune", "--dry-run"][..], &["--prune"]] {
        let warning = database.apply(&file("git", &[("b", "")]), flags).ok().err;
        assert_has(&warning, &["1 other job invalid", "ops/after-a: depends_on names `ops/a`"]);
    }
    assert_has(&database.run(&["job", "delete", "ops/b"], "").ok().err, &["1 other job invalid", "ops/after-b"]);
}
