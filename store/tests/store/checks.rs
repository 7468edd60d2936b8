//! What the tables refuse, what the scanner finds invalid, and text that must come through unchanged.

use std::collections::BTreeSet;

use tickline_schemas::{Finished, LogChunk, Outcome, Report};

use crate::worker::from;
use crate::world::{LINE, World, at, labels, text};

/// Columns of a job, and the constraint that refuses them.
const JOBS: &[(&str, &str)] = &[
    ("line = 'Shop'", "line_is_1_to_63_lower_case_letters_digits_or_hyphens"),
    ("line = ''", "line_is_1_to_63_lower_case_letters_digits_or_hyphens"),
    ("line = 'shop '", "line_is_1_to_63_lower_case_letters_digits_or_hyphens"),
    ("line = REPEAT('a', 64)", "line_is_1_to_63_lower_case_letters_digits_or_hyphens"),
    ("name = ''", "name_is_1_to_191_characters"),
    ("name = REPEAT('名', 192)", "name_is_1_to_191_characters"),
    ("name = 'a '", "name_has_no_outer_space_or_control_character"),
    ("name = ' a'", "name_has_no_outer_space_or_control_character"),
    ("name = 'a\nb'", "name_has_no_outer_space_or_control_character"),
    ("tenant = REPEAT('t', 192)", "tenant_is_at_most_191_characters"),
    ("handler = ''", "handler_is_1_to_191_characters"),
    ("handler = REPEAT('h', 192)", "handler_is_1_to_191_characters"),
    ("payload = JSON_QUOTE(REPEAT('a', 262143))", "payload_is_at_most_256_kib"),
    ("payload = 'order 42'", "payload_is_json_at_most_64_levels_deep"),
    ("payload = ''", "payload_is_json_at_most_64_levels_deep"),
    ("payload = CONCAT(REPEAT('[', 65), REPEAT(']', 65))", "payload_is_json_at_most_64_levels_deep"),
    ("script = REPEAT('a', 65537)", "script_is_at_most_64_kib"),
    ("schedule = REPEAT('1', 256)", "schedule_is_at_most_255_characters"),
    ("schedule = '@every 99ms'", "interval_is_at_least_100_ms"),
    ("schedule = '@fixed_delay 0s'", "interval_is_at_least_100_ms"),
    ("schedule = '@daily', run_at = NOW()", "job_has_schedule_or_run_at_but_not_both"),
    ("run_at_ms = UNIX_TIMESTAMP()", "run_at_ms_is_milliseconds_from_1973_to_9999_not_seconds"),
    ("run_at_ms = 253402300800000", "run_at_ms_is_milliseconds_from_1973_to_9999_not_seconds"),
    ("run_at_ms = 1900000000000, schedule = '@daily'", "run_at_ms_is_not_with_run_at_or_schedule"),
    ("run_at_ms = 1900000000000, run_at = NOW()", "run_at_ms_is_not_with_run_at_or_schedule"),
    ("calendar = 'cn'", "starts_at_ends_at_and_calendar_need_a_schedule"),
    ("schedule = '@daily', starts_at = NOW(), ends_at = NOW() - INTERVAL 1 DAY", "ends_at_is_not_before_starts_at"),
    ("dialect = 'vixie'", "dialect_is_unix_quartz_or_spring"),
    ("jitter = '30'", "jitter_is_a_duration_like_500ms_30s_or_1h30m"),
    ("timeout = '5M'", "timeout_is_a_duration_like_500ms_30s_or_1h30m"),
    ("backoff = '1.5h'", "backoff_is_a_duration_like_500ms_30s_or_1h30m"),
    ("expires_after = ''", "expires_after_is_a_duration_like_500ms_30s_or_1h30m"),
    ("max_attempts = 0", "max_attempts_is_at_least_1"),
    ("misfire = 'SKIP'", "misfire_is_fire_once_skip_or_catch_up"),
    ("overlap = 'forbid'", "overlap_is_allow_skip_queue_or_replace"),
    ("shards = 0", "shards_is_1_to_10000"),
    ("shards = 10001", "shards_is_1_to_10000"),
    ("shards = 2, broadcast = 1", "job_has_only_one_of_routing_key_shards_and_broadcast"),
    ("depends_on = 'import'", "depends_on_is_a_json_array_of_job_names"),
    ("depends_on = '{}'", "depends_on_is_a_json_array_of_job_names"),
    ("tags = 'finance'", "tags_is_a_json_array_of_strings"),
    ("schedule = '@daily', calendar = 'cn', day_off = 'later'", "day_off_is_skip_next_or_previous"),
    ("schedule = '@daily', calendar = 'cn', working_day = 0", "working_day_is_1_to_31_or_minus_1_to_minus_31"),
    ("schedule = '@daily', calendar = 'cn', working_day = -32", "working_day_is_1_to_31_or_minus_1_to_minus_31"),
    ("schedule = '@daily', day_off = 'next'", "day_off_and_working_day_need_a_calendar"),
    ("schedule = '@daily', working_day = 3", "day_off_and_working_day_need_a_calendar"),
    ("depends_on = '[]', run_if = 'always'", "run_if_is_all_or_any_succeeded_all_ended_or_any_failed"),
    ("run_if = 'all_ended'", "run_if_needs_depends_on"),
    ("deadline = '06:00'", "deadline_is_a_duration_like_500ms_30s_or_1h30m"),
    ("alert_after = 0", "alert_after_is_1_to_1000"),
];

const OTHERS: &[(&str, &str)] = &[
    ("lines SET line = 'a_b'", "lines_line_is_lower_case_letters_digits_or_hyphens"),
    ("lines SET line = 'a', retention = '7'", "retention_is_a_duration_like_12h_or_30d"),
    ("lines SET line = 'a', partitions = 0", "partitions_is_1_to_1000"),
    ("lines SET line = 'a', log_bytes = 1", "log_bytes_is_65536_to_4194304"),
    ("requests SET line = 'a', name = 'b', action = 'stop'", "action_is_a_known_verb_like_run_retry_cancel_or_skip"),
    ("requests SET line = 'a', name = 'b', action = 'succeed'", "succeed_needs_a_run_key"),
    ("requests SET line = 'a', action = 'skip'", "skip_needs_a_name_and_no_run_key"),
    (
        "requests SET line = 'a', action = 'retry', payload = '1'",
        "payload_goes_only_with_run_or_a_retry_of_one_run_key",
    ),
    (
        "requests SET line = 'a', name = 'b', action = 'run', payload = 'x'",
        "payload_is_json_of_at_most_256_kib_and_64_levels",
    ),
    ("requests SET line = 'a', action = 'retry', note = REPEAT('名', 1001)", "note_is_at_most_1000_characters"),
    ("requests SET line = 'a', action = 'retry', fire_at = NOW()", "fire_at_and_whole_workflow_go_only_with_run"),
    ("requests SET line = 'a', action = 'run'", "run_and_backfill_need_a_name"),
    ("requests SET line = 'a', action = 'cancel'", "cancel_needs_a_name_or_a_run_key"),
    ("requests SET line = 'a', name = 'b', action = 'backfill'", "backfill_needs_from_at"),
    ("requests SET line = 'a', action = 'retry', from_at = NOW(), to_at = '2001-01-01'", "to_at_is_not_before_from_at"),
    ("requests SET line = 'a', name = 'b', action = 'run', latest = TRUE", "latest_goes_only_with_retry"),
    (
        "requests SET line = 'a', action = 'retry', also_lines = '[\"b\"]'",
        "also_lines_is_a_star_or_lines_with_commas_between",
    ),
    ("limits SET line = 'a'", "limit_has_a_rate_or_a_concurrency"),
    ("limits SET line = 'a', rate = 0", "rate_and_burst_are_at_least_1"),
    ("limits SET line = 'a', rate = 1, burst = 0", "rate_and_burst_are_at_least_1"),
    ("limits SET line = 'a', concurrency = 1, each_tenant = 2", "each_tenant_is_true_or_false"),
    ("limits SET line = 'a', concurrency = -1", "concurrency_is_not_negative"),
    ("limits SET line = 'a', rate = 1, per = '0s'", "per_is_a_duration_like_1s_or_5m"),
];

fn job_with(columns: &str) -> String {
    let required = ["line", "name", "handler"].into_iter().filter(|column| !columns.starts_with(column));
    format!("jobs SET {columns}{}", required.map(|column| format!(", {column} = 'a'")).collect::<String>())
}

#[tokio::test]
async fn every_constraint_refuses_by_its_name_in_strict_and_lax_sessions() {
    let mut w = World::new().await;
    let jobs = JOBS.iter().map(|(columns, name)| (job_with(columns), *name));
    let cases: Vec<_> = jobs.chain(OTHERS.iter().map(|(row, name)| ((*row).to_owned(), *name))).collect();
    for mode in ["STRICT_ALL_TABLES", ""] {
        w.sql(&format!("SET sql_mode = '{mode}'")).await;
        for (row, name) in &cases {
            let outcome = w.user.try_rows(&format!("INSERT INTO tickline_{row}")).await;
            assert!(outcome.as_ref().is_err_and(|error| error.contains(name)), "{row} in '{mode}': {outcome:?}");
        }
    }
    let constraints = "SELECT SUBSTRING(constraint_name, 10) FROM information_schema.check_constraints \
                       WHERE constraint_schema = DATABASE()";
    let tried: BTreeSet<String> = cases.iter().map(|(_, name)| (*name).to_owned()).collect();
    assert_eq!(BTreeSet::from_iter(w.sql(constraints).await), tried);

    let cut = w.user.try_rows(&format!("INSERT INTO tickline_{}", job_with("name = REPEAT('a', 5000)"))).await;
    assert!(cut.unwrap_err().contains("name_is_1_to_191_characters"), "a lax session must not cut a name to fit");
    let second = w.user.try_rows("INSERT INTO tickline_limits (line, rate) VALUES ('a', 1), ('a', 2)").await;
    assert!(second.unwrap_err().contains("one_limit_for_each_line_and_handler"));
}

#[tokio::test]
async fn values_at_each_limit_are_accepted() {
    let mut w = World::new().await;
    let depth = if w.one("SELECT VERSION()").await.contains("MariaDB") { 31 } else { 64 };
    for columns in [
        &format!("payload = CONCAT(REPEAT('[', {depth}), REPEAT(']', {depth}))"),
        "line = REPEAT('a', 63)",
        "handler = REPEAT('名', 191)",
        "schedule = '@every 100ms'",
        "schedule = RPAD('@daily', 255, ' ')",
        "run_at_ms = 253402300799999",
        "shards = 10000",
        "script = REPEAT('a', 65536)",
        "timeout = '1h 30m'",
    ] {
        w.sql(&format!("DELETE FROM tickline_jobs; INSERT INTO tickline_{}", job_with(columns))).await;
        w.scan().await;
        let status = w.status("a").await;
        assert!(status == "scheduled" || status == "done", "{columns}: {status}");
    }
}

#[tokio::test]
async fn an_invalid_row_says_why_holds_up_nothing_and_fires_once_it_is_mended() {
    let mut w = World::new().await;
    w.sql("SET sql_mode = ''").await;
    let cases = [
        ("schedule = '61 * * * *'", "61"),
        ("schedule = '0 0 30 2 *'", "can never fire"),
        ("schedule = '@daily', timezone = 'Mars/Olympus'", "Mars/Olympus"),
        ("schedule = '@daily', calendar = 'none'", "tickline_calendars"),
        ("run_at = 'tomorrow'", "zero date"),
        ("run_at = NOW(), timeout = '0s'", "timeout is zero"),
        ("run_at = NOW(), jitter = '999999d'", "100 years"),
        ("depends_on = '[1]'", "array of job names"),
    ];
    for (index, (columns, _)) in cases.iter().enumerate() {
        w.job(&format!("bad-{index}"), columns).await;
    }
    w.job("good", "run_at = NOW()").await;
    assert_eq!(w.run_at(0).await.name, "good");
    for (index, (_, why)) in cases.iter().enumerate() {
        let status = w.status(&format!("bad-{index}")).await;
        assert!(status.starts_with("invalid") && status.contains(why), "{status}");
    }
    w.sql("REPLACE tickline_jobs SET line = 'shop', name = 'bad-1', handler = 'work', schedule = '0 0 30 2 *'").await;
    w.edit("bad-5", "timeout = '1s'").await;
    assert_eq!(w.run_at(1).await.timeout_ms, Some(1_000));
    assert_eq!(w.status("bad-5").await, "done");
    assert!(w.status("bad-1").await.contains("can never fire"));
}

#[tokio::test]
async fn hostile_text_stays_text_all_the_way() {
    let mut w = World::new().await;
    let longest = "🕰".repeat(191);
    let names = ["'); DROP TABLE tickline_jobs; --", r"a\", "%_?{}", "a/b@c#task-1", "👩‍👧 夜", "A", "a", "á", &longest];
    let payload = r#"{"z": "'\\\" \u0000 */ ?", "a": 1.10}"#;
    for name in names {
        let (name_sql, payload) = (text(name), text(payload));
        w.job(name, &format!("run_at = {}, payload = {payload}, routing_key = {name_sql}, max_attempts = 2", at(5)))
            .await;
    }
    let runs = w.runs_at(5).await;
    assert_eq!(BTreeSet::from_iter(runs.iter().map(|run| run.name.as_str())), BTreeSet::from(names));
    for run in &runs {
        assert_eq!((run.payload.get(), run.routing_key.as_ref()), (payload, Some(&run.name)));
        let said = format!("{}\0", run.name);
        let logs = vec![LogChunk::new(&run.key, 1, 0, &said)];
        let finished = vec![Finished { error: Some(said.clone()), ..w.ending(run, Outcome::Failed) }];
        w.report(LINE, &Report { logs, finished, ..from(&run.name) }).await;
        let query =
            format!("SELECT worker, error, log FROM tickline_attempt_history WHERE run_key = {}", text(&run.key));
        assert_eq!(w.one(&query).await, format!("{} {said} {said}", run.name));
    }
    let again = w.runs_at(10).await;
    assert_eq!(labels(&again), labels(&runs));
    assert!(again.iter().all(|run| run.payload.get() == payload));
}

#[tokio::test]
async fn the_largest_payload_arrives_unchanged_also_on_a_retry() {
    let mut w = World::new().await;
    let head = r#"{"id": 123456789012345678901234567890, "amount": 9007199254740993, "text": ""#;
    let mut payload = head.to_owned() + &"订单🧾".repeat(26_200);
    payload += &("x".repeat(256 * 1024 - payload.len() - 2) + r#""}"#);
    w.job("big", &format!("run_at = NOW(), max_attempts = 2, payload = {}", text(&payload))).await;
    let run = w.run_at(0).await;
    assert!(run.payload.get() == payload);
    w.end(&run, Outcome::Failed).await;
    assert!(w.run_at(5).await.payload.get() == payload);
}
