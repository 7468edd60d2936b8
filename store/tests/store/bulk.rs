//! Bulk actions and the list of what will fire, held against what the services then do.

use chrono::TimeDelta;
use tickline_core::selection::{Bulk, Selection, Verb};
use tickline_schemas::Outcome;
use tickline_store::admin::{BulkAction, RunFilter};

use crate::workflows::{diamond, rounds};
use crate::world::{LINE, User, World, at, labels, time};

const TAGGED: &str = r#"tags = '["x"]'"#;

fn bulk(verb: Verb, selection: Selection) -> Bulk {
    Bulk { verb, selection, reach: None, from: None, to: None, group: None, latest: false, note: None }
}

fn tagged(verb: Verb) -> Bulk {
    bulk(verb, Selection { tag: Some("x".into()), ..Selection::default() })
}

fn whole_line(verb: Verb) -> Bulk {
    bulk(verb, Selection { lines: Some(vec![LINE.into()]), ..Selection::default() })
}

impl World {
    /// The store's own connections go by the server's clock, so this gives what they have written the test's time.
    async fn stamp(&mut self) {
        self.sql("UPDATE tickline_requests SET requested_at = NOW(3) WHERE state = 'pending'").await;
        self.sql("UPDATE tickline_jobs SET scan_at = NOW(3) WHERE scan_at < NOW(3) - INTERVAL 1 DAY").await;
    }

    async fn start_bulk(&mut self, bulk: &Bulk) -> BulkAction {
        let mut writing = self.store.write_as("test").await.unwrap();
        let action = writing.start_bulk_action(bulk, self.now).await.unwrap();
        writing.commit(None, None).await.unwrap();
        action
    }

    /// Does one more batch, whatever the rest.
    async fn next_batch(&mut self, action: &BulkAction) -> BulkAction {
        self.sql("UPDATE tickline_bulk_actions SET rests_until = NOW(3) WHERE finished_at IS NULL").await;
        self.store.continue_bulk_action(action.id.unwrap(), self.now).await.unwrap();
        self.store.bulk_action(action.id.unwrap(), None).await.unwrap().unwrap()
    }

    /// Carries an action out beside the services. Returns its jobs and its runs, which a dry run must have foretold.
    async fn bulk(&mut self, bulk: &Bulk) -> (u64, u64) {
        let dry = self.store.dry_run(bulk, "test", self.now).await.unwrap();
        let mut action = self.start_bulk(bulk).await;
        for _ in 0..20 {
            self.stamp().await;
            self.work().await;
            action = self.next_batch(&action).await;
            if action.state == "done" {
                assert_eq!((action.jobs, action.runs, action.refusal), (dry.jobs, dry.runs, None));
                return (action.jobs, action.runs);
            }
        }
        panic!("it never ends: {action:?}");
    }

    /// As [`labels`] has them, in pages of four.
    async fn upcoming(&self, until: i64) -> Vec<String> {
        let (mut listed, mut after) = (Vec::new(), None);
        loop {
            let page = self.store.upcoming(&Selection::default(), time(until), after, 4, self.now).await.unwrap();
            listed
                .extend(page.items.iter().map(|one| format!("{}@{}", one.name, (one.fire_at - time(0)).num_seconds())));
            after = page.next;
            if after.is_none() {
                return listed;
            }
        }
    }
}

#[tokio::test]
async fn a_pause_withdraws_planned_runs_and_a_resume_brings_back_those_still_to_come() {
    let mut w = World::new().await;
    w.job("a", &format!("schedule = '10,40 * * * * *', managed_by = 'file', {TAGGED}")).await;
    w.job("b", "schedule = '10 * * * * *'").await;
    w.nothing_at(0).await;
    assert_eq!(w.bulk(&tagged(Verb::Pause)).await, (1, 0));
    assert_eq!(w.bulk(&tagged(Verb::Pause)).await, (0, 0));
    assert_eq!(labels(&w.runs_at(10).await), ["b@10"]);
    w.nothing_at(20).await;
    assert_eq!(w.bulk(&tagged(Verb::Resume)).await, (1, 0));
    assert_eq!(labels(&w.runs_at(40).await), ["a@40"]);
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_job_versions WHERE name = 'a'").await, "3");
}

#[tokio::test]
async fn a_locked_job_holds_up_no_other_and_is_paused_once_it_is_free() {
    let mut w = World::new().await;
    let rows: Vec<String> = (1000..1700).map(|n| format!("('{LINE}', 'job-{n}', 'work')")).collect();
    w.sql(&format!("INSERT INTO tickline_jobs (line, name, handler) VALUES {}", rows.join(","))).await;
    let mut application = User::connect(w.database.url()).await;
    application.rows("BEGIN").await;
    application
        .rows(&format!("UPDATE tickline_jobs SET owner = 'app' WHERE line = '{LINE}' AND name = 'job-1003'"))
        .await;
    let action = w.start_bulk(&whole_line(Verb::Pause)).await;
    w.store.continue_bulk_action(action.id.unwrap(), w.now + TimeDelta::milliseconds(50)).await.unwrap();
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_jobs WHERE paused").await, "499", "it rests between batches");
    let action = w.next_batch(&action).await;
    assert_eq!((action.state.as_str(), action.jobs, action.waiting), ("running", 699, 1));
    w.sql(&format!("UPDATE tickline_jobs SET paused = 0 WHERE line = '{LINE}' AND name = 'job-1004'")).await;
    application.rows("COMMIT").await;
    let action = w.next_batch(&action).await;
    assert_eq!((action.state.as_str(), action.jobs, action.waiting), ("done", 700, 0));
    assert_eq!(w.one("SELECT name FROM tickline_jobs WHERE NOT paused").await, "job-1004");
}

#[tokio::test]
async fn a_run_of_a_line_starts_a_workflow_from_its_first_job_and_leaves_paused_and_invalid_jobs() {
    let mut w = diamond().await;
    w.job("paused", "paused = 1").await;
    w.job("invalid", "schedule = 'never'").await;
    w.work().await;
    assert_eq!(w.bulk(&whole_line(Verb::Run)).await, (1, 1));
    assert_eq!(rounds(&mut w).await.len(), 4);
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_run_history WHERE state = 'succeeded'").await, "5");
    w.edit("d", TAGGED).await;
    w.work().await;
    assert_eq!(w.bulk(&tagged(Verb::Run)).await, (1, 1), "a step whose parents are not selected");
    w.edit("a", TAGGED).await;
    w.work().await;
    assert_eq!(w.bulk(&tagged(Verb::Run)).await, (1, 1), "a step that follows through steps which are not selected");
}

#[tokio::test]
async fn requests_are_made_no_faster_than_scanners_carry_them_out_and_refusals_are_counted() {
    let mut w = World::new().await;
    let rows: Vec<String> = (1000..1210).map(|n| format!("('{LINE}', 'job-{n}', 'work')")).collect();
    w.sql(&format!("INSERT INTO tickline_jobs (line, name, handler) VALUES {}", rows.join(","))).await;
    let action = w.start_bulk(&whole_line(Verb::Run)).await;
    let mut action = w.next_batch(&action).await;
    assert_eq!((action.jobs, action.runs, action.waiting), (200, 0, 200));
    w.delete("job-1000").await;
    for _ in 0..2 {
        w.work().await;
        action = w.next_batch(&action).await;
    }
    assert_eq!((action.state.as_str(), action.jobs, action.runs, action.refused), ("done", 210, 209, 1));
    assert_eq!(action.refusal.as_deref(), Some("there is no job shop/job-1000"));
    assert_eq!(w.take().len(), 209);
}

#[tokio::test]
async fn a_cancel_stops_what_is_under_way_and_asks_nothing_for_idle_jobs() {
    let mut w = World::new().await;
    w.job("busy", &format!("schedule = '10,11,50 * * * * *', {TAGGED}")).await;
    w.job("idle", &format!("schedule = '50 * * * * *', {TAGGED}")).await;
    w.job("other", "schedule = '10 * * * * *'").await;
    w.nothing_at(0).await;
    assert_eq!(w.runs_at(12).await.len(), 3);
    assert_eq!(w.bulk(&tagged(Verb::Cancel)).await, (1, 2));
    assert_eq!(w.one("SELECT action, name FROM tickline_requests").await, "cancel busy");
    assert_eq!(labels(&w.runs_at(50).await), ["busy@50", "idle@50"]);
}

#[tokio::test]
async fn dead_letters_are_replayed_or_discarded_by_job_by_time_and_for_deleted_jobs() {
    let mut w = World::new().await;
    w.job("a", &format!("schedule = '10,11 0 * * * *', {TAGGED}")).await;
    w.job("fine", TAGGED).await;
    w.job("gone", &format!("run_at = {}", at(10))).await;
    w.job("other", &format!("run_at = {}", at(10))).await;
    w.nothing_at(0).await;
    for run in w.runs_at(12).await {
        w.end(&run, Outcome::Failed).await;
    }
    w.delete("gone").await;
    w.nothing_at(20).await;
    assert_eq!(w.bulk(&Bulk { from: Some(time(11)), ..tagged(Verb::Replay) }).await, (1, 1));
    let by_name = Selection { part: Some("GON".into()), ..Selection::default() };
    assert_eq!(w.bulk(&bulk(Verb::Replay, by_name)).await, (1, 1));
    assert_eq!(labels(&w.take()), ["gone@10", "a@11"]);
    assert_eq!(w.bulk(&whole_line(Verb::Discard)).await, (2, 2));
    assert_eq!(w.bulk(&whole_line(Verb::Replay)).await, (0, 0));
    assert_eq!(
        w.sql("SELECT action, name FROM tickline_requests ORDER BY id").await,
        ["retry a", "retry gone", "discard -"]
    );
}

#[tokio::test]
async fn upcoming_lists_exactly_what_then_fires() {
    let mut w = World::new().await;
    w.sql("INSERT INTO tickline_calendars (name, weekdays) VALUES ('tuesdays', 'tue'), ('amended', 'tue')").await;
    w.job("cron", "schedule = '20 * * * * *'").await;
    w.job("day-off", "schedule = '30 * * * * *', calendar = 'tuesdays'").await;
    w.job("made-up", "schedule = '30 2 * * * *', calendar = 'amended'").await;
    w.job("edited", "schedule = '@yearly'").await;
    w.job("ending", &format!("schedule = '*/10 * * * * *', ends_at = {}", at(40))).await;
    w.job("millis", &format!("run_at_ms = {}", time(150).timestamp_millis())).await;
    w.job("near", &format!("run_at = {}", at(50))).await;
    w.job("cancelled", &format!("run_at = {}", at(50))).await;
    w.job("paused", "schedule = '10 * * * * *', paused = 1").await;
    w.job("resumed", "schedule = '40 0 * * * *'").await;
    w.runs_at(0).await;
    w.edit("resumed", "paused = 1").await;
    w.request(&format!("action = 'cancel', name = 'cancelled', to_at = {}", at(60))).await;
    w.request(&format!("action = 'skip', name = 'cron', from_at = {0}, to_at = {0}", at(140))).await;
    w.nothing_at(5).await;
    // No scanner sees these before the list is read.
    w.edit("edited", "schedule = '0 2 * * * *'").await;
    w.edit("resumed", "paused = 0").await;
    w.sql("INSERT INTO tickline_calendar_days (calendar, day, working) VALUES ('amended', '2030-01-07', TRUE)").await;

    let (listed, mut fired) = (w.upcoming(200).await, Vec::new());
    w.work().await;
    for seconds in (10..=200).step_by(10) {
        assert_eq!(w.upcoming(200).await, listed[fired.len()..], "before {seconds} s");
        let runs = w.runs_at(seconds).await;
        fired.extend(labels(&runs));
        w.succeed(&runs).await;
        w.jump_to(seconds + 1);
    }
    assert_eq!(fired, listed);
    let expected = "ending@10 cron@20 ending@20 ending@30 ending@40 resumed@40 near@50 cron@80 edited@120 made-up@150 \
                    millis@150 cron@200";
    assert_eq!(listed.join(" "), expected);
}

#[tokio::test]
async fn a_fixed_delay_lists_only_the_occurrence_that_is_known() {
    let mut w = World::new().await;
    w.job("a", "schedule = '@fixed_delay 90s'").await;
    let run = w.run_at(0).await;
    w.jump_to(5);
    assert_eq!(w.upcoming(1_000).await, [""; 0]);
    w.succeed(&[run]).await;
    w.nothing_at(6).await;
    assert_eq!(w.upcoming(1_000).await, ["a@95"]);
}

#[tokio::test]
async fn one_group_of_dead_letters_is_replayed_once_in_several_batches_and_another_is_discarded() {
    let mut w = World::new().await;
    w.job("a", "schedule = '@every 200ms', starts_at = NOW(3), ends_at = NOW(3) + INTERVAL 49900000 MICROSECOND").await;
    let runs = w.runs_at(50).await;
    assert_eq!(runs.len(), 250);
    for run in &runs {
        w.end(run, Outcome::Failed).await;
    }
    w.nothing_at(60).await;
    // Lists go by the server's clock, which is behind the test's.
    let error = "CONCAT(IF(SECOND(fire_at) = 7, 'no table ', 'no row '), CRC32(run_key))";
    w.sql(&format!("UPDATE tickline_runs SET error = {error}, due_at = '2026-01-01'")).await;
    let filter = RunFilter { dead_letters: true, ..RunFilter::default() };
    let groups = w.store.dead_letter_groups(&filter, true).await.unwrap().groups;
    let of_group = |verb, index: usize| Bulk { group: Some(groups[index].id.clone()), ..whole_line(verb) };
    assert_eq!(w.bulk(&of_group(Verb::Replay, 0)).await, (1, 245));
    assert_eq!(w.take().len(), 245);
    assert_eq!(w.bulk(&of_group(Verb::Discard, 1)).await, (1, 5));
    assert_eq!(w.sql("SELECT COUNT(*) FROM tickline_runs WHERE discarded AND error LIKE 'no table%'").await, ["5"]);
}
