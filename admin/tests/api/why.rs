//! Each answer of `why`, from the rows that lead to it.

use serde_json::Value;
use tickline_core::definition::JobId;

use crate::support::{Api, key_ago};

/// The line `a` with every service well, a worker for the handler `h`, and a planned job `j` with these columns.
async fn well(columns: &str) -> Api {
    let api = Api::start().await;
    api.add_worker("a", "w", "h").await;
    api.sql(&format!(
        "INSERT INTO tickline_calendars (name, weekdays) VALUES ('closed', ''); \
         INSERT INTO tickline_lines (line) VALUES ('a'); INSERT INTO tickline_jobs SET line = 'a', name = 'j', handler = 'h' {columns}; \
         INSERT INTO tickline_line_status (line, planned_until) VALUES ('a', NOW() + INTERVAL 1 HOUR); \
         INSERT INTO tickline_progress VALUES ('a', 0, 1, NOW() + INTERVAL 1 HOUR, NOW())"
    ))
    .await;
    let id = JobId::new("a", "j");
    let hash = api.store.job(&id).await.unwrap().unwrap().definition.hash(&id);
    api.sql(&format!(
        "UPDATE tickline_jobs SET state = 'scheduled', planned_version = 1, planned_hash = {hash}, scan_at = NULL"
    ))
    .await;
    api
}

fn assert_answer(why: &Value, code: &str, words: &str) {
    assert_eq!(why["code"], code, "{why}");
    assert!(why["explanation"].as_str().unwrap().contains(words), "{why}");
    assert!(why["ok"] == true || why["remedy"].is_string(), "no remedy: {why}");
}

/// Each case has the job's columns, the state and columns of a run of half a minute ago, more SQL, and the answer.
macro_rules! cases {
    ($($name:ident: $job:expr, $run:expr, $sql:expr => $code:literal, $words:literal;)+) => {
        $(#[tokio::test]
        async fn $name() {
            let api = well($job).await;
            let run: Option<(&str, &str)> = $run;
            if let Some((state, columns)) = run {
                api.add_run(&key_ago("a/j", 30), state, columns).await;
            }
            api.sql(format!("DO 0; {}", $sql).trim_end_matches("; ")).await;
            assert_answer(&api.ok("GET jobs/a/j/why", "").await, $code, $words);
        })+

        #[tokio::test]
        async fn every_answer_in_the_document_has_a_case() {
            let document = Api::start().await.ok("GET /api/openapi.json", "").await;
            for code in document["components"]["schemas"]["WhyCode"]["enum"].as_array().unwrap() {
                assert!([$($code,)+ "no_record"].contains(&code.as_str().unwrap()), "{code}");
            }
        }
    };
}

const DAILY: &str = ", schedule = '@daily'";
const OUTPUT: &str = r", error = 'the command exited with code 2: ow 17\ncopied row 18\n10%\rdisk full\n'";
const SOON: &str = ", due_at = NOW(3) + INTERVAL 1 HOUR";
const QUEUED: &str = ", reason = 'worker_busy', queue = 'handler', due_at = NULL";

/// Two older runs in the line's queue, with the priority negated and the tenant's hash.
fn before(place: i32, tenant: u64) -> String {
    let row = |key| format!("('a/{key}', 'a', 'h', 'throttled', 'h/h', {place}, {tenant}, '2020-01-01')");
    let head = "INSERT INTO tickline_slots (run_key, line, handler, phase, queue, place, tenant, release_at)";
    format!("{head} VALUES {}, {}", row("x"), row("y"))
}

cases! {
    a_success_gives_the_next_time: DAILY, Some(("succeeded", "")), "" => "succeeded", "next due at";
    a_running_job_names_its_worker: DAILY, Some(("running", ", worker = 'w'")), "" => "running", "running on w";
    a_run_that_was_only_just_released_is_starting: DAILY, Some(("released", SOON)), "" => "starting", "about to start";
    a_new_job_is_not_due_yet: DAILY, None, "" => "not_due", "next due at";
    a_job_without_a_time_runs_on_request: "", None, "" => "on_request", "only on request";
    a_schedule_past_its_end_has_ended: ", schedule = '@daily', ends_at = '2020-01-01'", None, "" => "ended", "no fire time left";
    a_day_off_names_the_calendar: ", schedule = '@daily', calendar = 'closed'", None, "" => "non_working_day", "calendar closed";
    a_pause_hides_the_last_success: ", paused = 1", Some(("succeeded", "")), "" => "job_paused", "paused";
    a_paused_line_is_named: DAILY, None, "UPDATE tickline_lines SET paused = 1" => "line_paused", "Line a is paused";
    an_invalid_job_gives_its_error: ", schedule = 'x'", None, "UPDATE tickline_jobs SET state = 'invalid', error = 'no cron'" => "job_invalid", "no cron";
    a_deleted_job_is_known_by_its_runs: DAILY, Some(("succeeded", "")), "DELETE FROM tickline_jobs" => "job_deleted", "deleted";
    no_planning_anywhere_is_a_scanner_down: DAILY, Some(("succeeded", "")),
        "UPDATE tickline_line_status SET planned_until = NOW() - INTERVAL 1 MINUTE" => "scanner_down", "No scanner";
    one_unplanned_job_is_a_scanner_behind: DAILY, None, "UPDATE tickline_jobs SET scan_at = NOW() - INTERVAL 1 HOUR" => "scanner_behind", "waited 1h";
    a_refused_topic_gives_the_brokers_error: DAILY, None, "UPDATE tickline_line_status SET topic_error = 'not authorized'" => "topic_missing", "not authorized";
    a_run_that_is_sent_again_and_again_lacks_a_dispatcher: DAILY, Some(("sent", ", waits = 3, due_at = NOW(3) + INTERVAL 1 HOUR")), "" => "dispatcher_down", "no dispatcher";
    unread_reports_blame_the_tracker_and_not_the_workers: DAILY, Some(("released", "")),
        "UPDATE tickline_progress SET seen_until = NOW() - INTERVAL 1 MINUTE; DELETE FROM tickline_heartbeats" => "tracker_down", "may well have run";
    a_silent_worker_is_no_worker: DAILY, Some(("released", "")), "UPDATE tickline_heartbeats SET seen_at = NOW() - INTERVAL 1 DAY" => "no_worker", "no worker of line a";
    a_missing_worker_is_told_before_the_first_run: DAILY, None, "DELETE FROM tickline_heartbeats" => "no_worker", "not been due yet";
    a_missing_handler_is_named: DAILY, Some(("waiting", ", reason = 'no_handler', handler = 'typo'")), "" => "no_handler", "handler typo";
    a_run_that_workers_have_not_reached_is_in_a_backlog: DAILY, Some(("released", "")), "" => "backlog", "1 waiting for 1 worker";
    a_throttled_run_gives_its_limit: DAILY, Some(("waiting", ", reason = 'throttled'")),
        "INSERT INTO tickline_limits (line, concurrency) VALUES ('a', 2)" => "throttled", "2 at a time for all handlers";
    a_tenants_limit_is_told_from_a_shared_one: DAILY, Some(("waiting", ", reason = 'throttled', tenant = 'shop-7'")),
        "INSERT INTO tickline_limits (line, concurrency, each_tenant) VALUES ('a', 0, 1), ('a', 9, 0)" => "tenant_limit", "for tenant shop-7: 0 at a time";
    a_run_behind_urgent_ones_has_its_place: DAILY, Some(("waiting", QUEUED)), before(-1, 7) => "higher_priority", "behind 2 run(s) of a higher priority. Its place in the queue is about 3.";
    another_tenant_has_one_turn_before_a_run: DAILY, Some(("waiting", QUEUED)), before(0, 7) => "tenant_turn", "up to 1 run(s) first. Its place in the queue is about 2.";
    a_run_behind_its_own_kind_waits_for_a_full_line: DAILY, Some(("waiting", QUEUED)), before(0, u64::MAX) => "backlog", "Its place in the queue is about 3.";
    a_routing_key_is_named: DAILY, Some(("waiting", ", reason = 'routing_key'")), "" => "routing_key", "same routing key";
    a_queued_overlap_is_explained: DAILY, Some(("waiting", ", reason = 'overlap'")), "" => "overlap", "queued behind";
    a_skipped_overlap_is_explained: DAILY, Some(("skipped", ", reason = 'overlap'")), "" => "overlap", "had not ended";
    a_waiting_run_names_its_parent: DAILY, Some(("waiting", ", reason = 'waiting_for_parent', error = 'it waits for a/p'")), "" => "waiting_for_parent", "a/p";
    a_step_that_never_ran_names_its_parent: r#", depends_on = '["p"]'"#, None, "" => "waiting_for_parent", "a/p";
    a_failed_parent_is_named: DAILY, Some(("skipped", ", reason = 'parent_failed', error = 'a/p did not succeed'")), "" => "parent_failed", "a/p";
    a_retry_gives_the_error: DAILY, Some(("retrying", ", failures = 1, error = 'refused'")), "" => "retrying", "attempt 1 (refused)";
    a_failure_gives_the_error: DAILY, Some(("failed", ", error = 'disk full'")), "" => "failed", "disk full";
    a_mark_is_told_from_a_success: DAILY, Some(("succeeded", ", reason = 'marked_succeeded'")), "" => "succeeded", "by an operator";
    nothing_to_do_is_no_fault: ", schedule = '@daily', deadline = '1s'", Some(("skipped", ", reason = 'nothing_to_do'")), "" => "nothing_to_do", "found nothing to do; it is next due";
    an_unmet_condition_is_explained: DAILY, Some(("skipped", ", reason = 'condition_not_met', error = 'none of its parents failed'")), "" => "condition_not_met", "as none of its parents failed";
    a_skip_says_who_asked: DAILY, Some(("skipped", ", reason = 'skip_requested', error = 'skipped by request 7 of cli:ada'")), "" => "skip_requested", "request 7 of cli:ada";
    a_discarded_run_has_still_failed: DAILY, Some(("failed", ", error = 'disk full', discarded = TRUE")), "" => "failed", "(disk full), and has been discarded";
    a_missed_deadline_is_added: ", schedule = '@daily', deadline = '10s'", Some(("failed", ", error = 'disk full'")), "" => "failed", "disk full; its deadline was 2";
    a_step_names_its_condition: r#", depends_on = '["p", "q"]', run_if = 'any_failed'"#, None, "" => "waiting_for_parent", "a/p or a/q has failed";
    a_misfire_is_explained: DAILY, Some(("skipped", ", reason = 'misfire'")), "" => "misfire", "over a minute late";
    an_expiry_is_explained: DAILY, Some(("skipped", ", reason = 'expired'")), "" => "expired", "expires_after";
    a_cancel_is_explained: DAILY, Some(("cancelled", ", reason = 'cancel_requested'")), "" => "cancelled", "on request";
    a_run_that_a_pause_took_after_its_time_is_owned_up_to: DAILY, Some(("cancelled", ", reason = 'job_paused', finished_at = NOW(3)")), "" => "cancelled", "was paused";
    a_paused_job_gives_its_error_too: ", schedule = 'x', paused = 1", None, "UPDATE tickline_jobs SET state = 'invalid', error = 'no cron'" => "job_paused", "invalid: no cron";
    a_commands_cause_is_its_last_line: DAILY, Some(("failed", OUTPUT)), "" => "failed", "for good: the command exited with code 2: disk full.";
    a_handlers_cause_is_its_first_line: DAILY, Some(("failed", r", error = 'refused: no\n  at main'")), "" => "failed", "for good: refused: no.";
    a_worker_that_takes_any_handler_serves_the_job: DAILY, None, r#"UPDATE tickline_heartbeats SET handlers = '["*"]'"# => "not_due", "next due at";
    a_worker_that_takes_scripts_serves_a_script: ", schedule = '@daily', script = 'true'", None, r##"UPDATE tickline_heartbeats SET handlers = '["#!"]'"## => "not_due", "next due at";
}

#[tokio::test]
async fn an_earlier_time_is_answered_by_its_own_run_or_by_the_lack_of_one() {
    let api = well(", schedule = '0 2 * * *', paused = 1").await;
    api.add_run("a/j@2025-01-01T02:00:00.000Z", "failed", ", error = 'disk full'").await;
    api.add_run("a/j@2025-01-03T02:00:00.000Z", "succeeded", "").await;
    assert_answer(&api.ok("GET jobs/a/j/why?at=2025-01-01T03:00:00Z", "").await, "failed", "disk full");
    assert_answer(&api.ok("GET jobs/a/j/why?at=2025-01-02T03:00:00Z", "").await, "no_record", "2025-01-02T02:00:00Z");
    assert_eq!(api.call("GET jobs/a/typo/why", "").await.status, 404);
}

#[tokio::test]
async fn an_occurrence_that_was_withdrawn_before_its_time_is_not_the_last_run() {
    let api = well(DAILY).await;
    let last = key_ago("a/j", 600);
    api.add_run(&last, "succeeded", "").await;
    for (seconds, reason) in [(50, "job_paused"), (40, "job_changed"), (30, "job_invalid"), (20, "job_deleted")] {
        let ahead = format!(", reason = '{reason}', finished_at = fire_at - INTERVAL 20 SECOND");
        api.add_run(&key_ago("a/j", seconds), "cancelled", &ahead).await;
    }
    assert_answer(&api.ok("GET jobs/a/j/why", "").await, "succeeded", "next due at");
    assert_eq!(api.all("jobs", "last_state").await, ["succeeded"]);
    let paused_at = api.value("SELECT run_key FROM tickline_runs WHERE reason = 'job_paused'").await;
    assert_answer(&api.ok(&format!("GET jobs/a/j/why?at={}", &paused_at[4..]), "").await, "cancelled", "was paused");

    api.sql("DELETE FROM tickline_jobs").await;
    assert_eq!(api.ok("GET jobs/a/j/why", "").await["run_key"], last);
    api.sql(
        "DELETE FROM tickline_runs WHERE state = 'succeeded'; INSERT INTO tickline_versions \
         SET line = 'a', name = 'j', version = 1, hash = 1, definition = '{}', reviewed_at = NOW()",
    )
    .await;
    assert_answer(&api.ok("GET jobs/a/j/why", "").await, "job_deleted", "no run of it");
}

#[tokio::test]
async fn a_list_of_runs_gives_each_cause_in_one_line() {
    let api = Api::start().await;
    api.add_run(&key_ago("a/j", 30), "failed", OUTPUT).await;
    assert_eq!(api.all("dead-letters", "cause").await, ["the command exited with code 2: disk full"]);
}

#[tokio::test]
async fn the_retry_that_is_advised_after_an_edit_takes_the_present_definition() {
    let api = well(DAILY).await;
    let key = key_ago("a/j", 30);
    let hash = ", definition_hash = (SELECT planned_hash FROM tickline_jobs)";
    api.add_run(&key, "failed", hash).await;
    let remedy = async || {
        let why = api.ok(&format!("GET jobs/a/j/why?at={}", &key[4..]), "").await;
        why["remedy"].as_str().unwrap().to_owned()
    };
    assert!(remedy().await.contains(&format!("`tickline run retry {key}`")), "{}", remedy().await);
    api.sql("UPDATE tickline_jobs SET paused = 1, planned_version = 2").await;
    assert!(!remedy().await.contains("--latest"), "a pause is no edit: {}", remedy().await);
    api.sql("UPDATE tickline_jobs SET paused = 0, script = 'mended'").await;
    let remedy = remedy().await;
    assert!(
        remedy.contains("edited since") && remedy.contains(&format!("`tickline run retry {key} --latest`")),
        "{remedy}"
    );
}

#[tokio::test]
async fn a_step_whose_parent_has_not_succeeded_is_sent_to_that_parent_however_it_ended() {
    let api = well(r#", depends_on = '["p"]'"#).await;
    let step = key_ago("a/j", 30);
    let parent = step.replace("a/j", "a/p");
    api.sql("INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES ('a', 'p', 'h', '@daily')").await;
    api.add_run(&step, "skipped", ", source = 'workflow'").await;
    api.add_run(&parent, "failed", ", started_at = fire_at").await;
    let why_with = async |sql: &str| {
        api.sql(sql).await;
        let why = api.ok("GET jobs/a/j/why", "").await;
        (why["remedy"].as_str().unwrap().to_owned(), why["action"] == "retry_run")
    };
    for end in ["'parent_failed'", "'expired'", "'misfire'", "'cancel_requested', state = 'cancelled'"] {
        let (remedy, retries) = why_with(&format!("UPDATE tickline_runs SET reason = {end} WHERE name = 'j'")).await;
        assert!(remedy.contains(&format!("run retry {parent}")) && !remedy.contains(&step) && !retries, "{remedy}");
    }
    for (change, advice) in [
        ("UPDATE tickline_runs SET state = 'running', is_open = 1", "has not ended".to_owned()),
        ("UPDATE tickline_runs SET state = 'succeeded', is_open = 0", format!("run retry {step}")),
        ("DELETE FROM tickline_runs", "job backfill a/p".to_owned()),
    ] {
        let (remedy, retries) = why_with(&format!("{change} WHERE name = 'p'")).await;
        assert!(remedy.contains(&advice) && retries == advice.contains(&step), "{remedy}");
    }
}

#[tokio::test]
async fn a_day_that_the_calendar_passed_over_says_where_the_occurrence_is_and_hides_no_failure() {
    let api = well(", schedule = '0 2 15 * *', calendar = 'closed', day_off = 'next'").await;
    api.sql("UPDATE tickline_calendars SET weekdays = 'mon,tue,wed,thu,fri'").await;
    let saturday = "GET jobs/a/j/why?at=2025-02-15T03:00:00Z";
    assert_answer(&api.ok(saturday, "").await, "non_working_day", "moved to 2025-02-17T02:00:00Z");

    let api = well(", schedule = '0 2 * * *', calendar = 'closed', working_day = 3").await;
    api.sql("UPDATE tickline_calendars SET weekdays = 'mon,tue,wed,thu,fri'").await;
    assert_answer(&api.ok(saturday, "").await, "non_working_day", "that month it fires at 2025-02-05T02:00:00Z");
    api.add_run(&key_ago("a/j", 3 * 86_400), "failed", ", error = 'disk full'").await;
    assert_answer(&api.ok("GET jobs/a/j/why", "").await, "failed", "disk full");
}
