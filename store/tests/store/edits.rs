//! Users' edits of a job whose run is already in Kafka.

use tickline_store::{SweepCursor, Traffic};

use crate::world::{LINE, World, at, delivery, labels};

/// Who gets to a run first after an edit.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Race {
    ScannerFirst,
    /// The edit is in time, but the scanner is away until the run has met the gate.
    GateFirst,
    /// The run has passed the gate before the edit.
    TooLate,
}
const RACES: [Race; 3] = [Race::ScannerFirst, Race::GateFirst, Race::TooLate];

/// Makes `edits` of the job `j`, which has the payload 1 and is due at 30 s. Returns each run that workers get by
/// 40 s as `seconds:payload`, and the history.
async fn race(race: Race, traffic: Traffic, timing: &str, edits: &[&str]) -> (Vec<String>, Vec<String>) {
    let mut w = World::new().await;
    w.traffic = traffic;
    w.job("j", &format!("{timing}, payload = '1'")).await;
    w.nothing_at(0).await;
    w.jump_to(if race == Race::TooLate { 29 } else { 20 });
    w.gate().await;
    for edit in edits {
        w.sql(edit).await;
        if race != Race::GateFirst {
            w.scan().await;
        }
    }
    w.jump_to(29);
    w.gate().await;
    let mut got = Vec::new();
    for seconds in [30, 33, 40] {
        let runs = w.runs_at(seconds).await;
        got.extend(labels(&runs).iter().zip(&runs).map(|(label, run)| format!("{}:{}", &label[2..], run.payload)));
        w.succeed(&runs).await;
    }
    (got, w.history("j").await)
}

/// A one-shot and a schedule, each with 30 s as its only fire time in the first hour.
fn timings() -> [String; 2] {
    [format!("run_at = {}", at(30)), "schedule = '30 0 * * * *'".to_owned()]
}

/// Checks `edits` in every race and for both timings: `obeyed` is what fires if they are in time.
async fn check(edits: &[&str], obeyed: &[&str], history: &str) {
    for timing in timings() {
        let edits: Vec<String> = edits.iter().map(|edit| edit.replace("TIMING", &timing)).collect();
        for (order, traffic) in RACES.into_iter().flat_map(|race| [(race, Traffic::Usual), (race, Traffic::Heavy)]) {
            let (got, rows) =
                race(order, traffic, &timing, &edits.iter().map(String::as_str).collect::<Vec<_>>()).await;
            let wanted = if order == Race::TooLate { (&["30:1"][..], "30 succeeded") } else { (obeyed, history) };
            assert_eq!(got, wanted.0, "{order:?}, {traffic:?}, {timing}");
            assert!(rows.len() == 1 && rows[0].starts_with(wanted.1), "{order:?}, {traffic:?}, {timing}: {rows:?}");
        }
    }
}

const UPDATE: &str = "UPDATE tickline_jobs SET payload = '2'";
const REPLACE: &str = "REPLACE tickline_jobs SET line = 'shop', name = 'j', handler = 'work', payload = '2', TIMING";
const PAUSE: &str = "UPDATE tickline_jobs SET paused = TRUE";
const DELETE: &str = "DELETE FROM tickline_jobs";

#[tokio::test]
async fn a_new_payload_is_obeyed() {
    check(&[UPDATE], &["30:2"], "30 succeeded").await;
}

#[tokio::test]
async fn a_replace_is_obeyed() {
    check(&[REPLACE], &["30:2"], "30 succeeded").await;
}

#[tokio::test]
async fn a_pause_is_obeyed() {
    check(&[PAUSE], &[], "30 ").await;
}

#[tokio::test]
async fn a_pause_that_is_lifted_in_time_loses_nothing() {
    check(&[PAUSE, "UPDATE tickline_jobs SET paused = FALSE"], &["30:1"], "30 succeeded").await;
}

#[tokio::test]
async fn a_delete_is_obeyed() {
    check(&[DELETE], &[], "30 cancelled job_deleted").await;
}

#[tokio::test]
async fn a_job_that_is_deleted_and_inserted_again_fires_once() {
    check(&[DELETE, REPLACE], &["30:2"], "30 succeeded").await;
}

#[tokio::test]
async fn an_edit_that_is_undone_loses_nothing() {
    check(&[UPDATE, "UPDATE tickline_jobs SET payload = '1'"], &["30:1"], "30 succeeded").await;
}

#[tokio::test]
async fn an_edit_that_writes_scan_at_back_is_obeyed_all_the_same() {
    check(&["UPDATE tickline_jobs SET payload = '2', scan_at = scan_at"], &["30:2"], "30 succeeded").await;
}

#[tokio::test]
async fn an_edit_that_breaks_the_job_withdraws_its_run() {
    check(&["UPDATE tickline_jobs SET timezone = 'Nowhere'"], &[], "30 cancelled job_invalid").await;
}

#[tokio::test]
async fn a_new_time_is_obeyed() {
    let moves = [format!("run_at = {}", at(40)), "schedule = '40 0 * * * *'".to_owned()];
    for (timing, moved) in timings().iter().zip(moves) {
        for order in RACES {
            let (got, history) =
                race(order, Traffic::Usual, timing, &[&format!("UPDATE tickline_jobs SET {moved}")]).await;
            let late = order == Race::TooLate;
            assert_eq!(got, ["30:1", "40:1"][usize::from(!late)..], "{order:?}");
            assert_eq!(history, [if late { "30 succeeded" } else { "30 cancelled job_changed" }, "40 succeeded"]);
        }
    }
}

#[tokio::test]
async fn an_edit_that_the_gate_saw_and_the_scanner_never_did_loses_nothing() {
    let mut w = World::new().await;
    w.job("undone", &format!("run_at = {}, payload = '1'", at(30))).await;
    w.job("back", "schedule = '30 0 * * * *'").await;
    w.nothing_at(0).await;
    w.edit("undone", "payload = '2'").await;
    w.delete("back").await;
    w.jump_to(29);
    w.gate().await;
    assert!(w.released.is_empty());
    w.edit("undone", "payload = '1'").await;
    w.job("back", "schedule = '30 0 * * * *'").await;
    assert_eq!(labels(&w.runs_at(30).await), ["back@30", "undone@30"]);
}

#[tokio::test]
async fn the_gate_passes_a_record_once_and_neither_early_nor_for_another_line() {
    let mut w = World::new().await;
    w.job("j", &format!("run_at = {}", at(30))).await;
    w.scan().await;
    let record = [delivery(&w.delayed[0].run), delivery(&w.delayed[0].run)];
    for (seconds, line, passed) in [(28, LINE, 0), (29, "other", 0), (29, LINE, 1), (30, LINE, 0)] {
        w.jump_to(seconds);
        assert_eq!(w.store.release_at_gate(line, &record, w.traffic, w.now).await.unwrap().released.len(), passed);
    }
}

#[tokio::test]
async fn only_a_new_run_at_fires_a_spent_one_shot_again() {
    let mut w = World::new().await;
    w.job("j", &format!("run_at = {}", at(-3_600))).await;
    let run = w.run_at(0).await;
    w.succeed(&[run]).await;
    let replace = REPLACE.replace("TIMING", &format!("run_at = {}", at(-3_600)));
    for edit in [UPDATE, PAUSE, "UPDATE tickline_jobs SET paused = FALSE, state = 'new'", &replace, DELETE, &replace] {
        w.sql(edit).await;
        w.nothing_at(5).await;
    }
    w.edit("j", &format!("run_at = {}", at(500))).await;
    w.nothing_at(499).await;
    assert_eq!(labels(&w.runs_at(500).await), ["j@500"]);
}

#[tokio::test]
async fn resuming_does_not_catch_up() {
    let mut w = World::new().await;
    w.job("often", "schedule = '@every 100s', misfire = 'catch_up'").await;
    w.job("j", &format!("run_at = {}", at(30))).await;
    assert_eq!(labels(&w.runs_at(0).await), ["often@0"]);
    w.sql(PAUSE).await;
    w.nothing_at(1).await;
    w.nothing_at(450).await;
    w.edit("often", "paused = FALSE").await;
    for _ in 0..2 {
        w.sql(&REPLACE.replace("TIMING", &format!("run_at = {}", at(30)))).await;
        w.nothing_at(451).await;
    }
    assert_eq!(labels(&w.runs_at(500).await), ["often@500"]);
    assert_eq!(w.history("j").await, ["30 skipped job_paused"]);
}

#[tokio::test]
async fn a_job_that_comes_back_to_an_emptied_line_does_not_catch_up_on_its_absence() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@every 100s', misfire = 'catch_up'").await;
    w.run_at(0).await;
    w.delete("j").await;
    w.nothing_at(450).await;
    w.job("j", "schedule = '@every 100s', misfire = 'catch_up'").await;
    w.nothing_at(451).await;
    assert_eq!(labels(&w.runs_at(500).await), ["j@500"]);
}

#[tokio::test]
async fn what_fell_due_before_an_edit_is_accounted_for_once_when_the_scanner_was_away() {
    for (edit, rest) in [
        (REPLACE.replace("TIMING", "schedule = '@every 50s'"), &["100..150 skipped misfire", "200 released"][..]),
        ("UPDATE tickline_jobs SET schedule = '@daily'".to_owned(), &["100..150 skipped misfire", "200 released"]),
        (PAUSE.to_owned(), &["100..250 skipped job_paused"]),
    ] {
        let mut w = World::new().await;
        w.job("j", "schedule = '@every 50s'").await;
        w.run_at(0).await;
        w.jump_to(50);
        w.gate().await;
        w.jump_to(270);
        w.sql(&edit).await;
        w.work().await;
        assert_eq!(w.history("j").await[..2 + rest.len()], [&["0 released", "50 released"], rest].concat(), "{edit}");
    }
}

#[tokio::test]
async fn a_job_that_was_seen_to_be_deleted_is_owed_nothing_when_it_comes_back_while_the_scanner_is_away() {
    let insert = |payload: u32| REPLACE.replace("'2', TIMING", &format!("'{payload}', schedule = '*/20 * * * * *'"));
    for payload in [1, 2] {
        let mut w = World::new().await;
        w.sql(&format!("{}, misfire = 'catch_up'", insert(1))).await;
        w.run_at(0).await;
        w.delete("j").await;
        w.jump_to(20);
        w.gate().await;
        w.jump_to(110);
        w.sql(&format!("{}, misfire = 'catch_up'", insert(payload))).await;
        w.nothing_at(110).await;
        let gone = ["20 cancelled job_deleted", "40 cancelled job_deleted", "60 cancelled job_deleted", "120 sent"];
        assert_eq!(w.history("j").await[1..5], gone);

        // That deletion does not count against a later `REPLACE`, which is owed what the scanner missed.
        w.jump_to(210);
        w.sql(&format!("{}, misfire = 'catch_up'", insert(payload))).await;
        assert_eq!(labels(&w.runs_at(210).await), ["j@120", "j@140", "j@160", "j@180", "j@200"]);
    }
}

#[tokio::test]
async fn the_sweep_finds_a_hidden_edit_of_a_job_that_is_not_due() {
    let mut w = World::new().await;
    w.job("hidden", "schedule = '@yearly'").await;
    w.job("untouched", "schedule = '@yearly'").await;
    w.nothing_at(0).await;
    w.edit("hidden", "schedule = '@hourly', scan_at = scan_at").await;
    w.nothing_at(1).await;
    let found = w.store.sweep_jobs(&mut SweepCursor::default(), w.now).await.unwrap();
    assert_eq!(found.iter().map(|job| job.name.as_str()).collect::<Vec<_>>(), ["hidden"]);
    w.replan(LINE, &["hidden".into()]).await;
    assert_eq!(labels(&w.runs_at(3_600).await), ["hidden@3600"]);
}

#[tokio::test]
async fn each_definition_is_kept_and_each_run_shows_its_own() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@every 10s', payload = '1', max_attempts = 2").await;
    let first = w.run_at(0).await;
    w.edit("j", "payload = '2', max_attempts = 1").await;
    w.end(&first, tickline_schemas::Outcome::Failed).await;
    assert_eq!(w.run_at(5).await.payload.get(), "1", "a retry keeps its definition");
    w.sql(&REPLACE.replace("TIMING", "schedule = '@every 10s'")).await;
    w.run_at(10).await;
    let query = "SELECT version, payload, definition FROM tickline_run_history JOIN tickline_job_versions \
                 USING (line, name, version) WHERE state = 'released' ORDER BY fire_at";
    let wanted = [
        r#"1 1 {"handler":"work","schedule":"@every 10s","max_attempts":2}"#,
        r#"2 2 {"handler":"work","schedule":"@every 10s"}"#,
    ];
    assert_eq!(w.sql(query).await, wanted);
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_job_versions").await, "2");
}
