//! What alerts read.

use tickline_schemas::Outcome;
use tickline_store::SweepCursor;
use tickline_store::alerts::{Page, UnscannedCursors};

use crate::world::{World, at, time};

impl World {
    /// A world in which a route has long existed.
    async fn with_route() -> Self {
        let mut w = World::new().await;
        w.sql("INSERT INTO tickline_alert_routes (route, state, created_at) VALUES ('all', '', '2020-01-01')").await;
        w
    }

    /// Moves the clock with every other service away, and returns each new miss as `name@seconds xCOUNT: why`.
    async fn missed_at(&mut self, seconds: i64) -> Vec<String> {
        self.jump_to(seconds);
        self.store.watch_unscanned_jobs(&mut UnscannedCursors::default(), self.now).await.unwrap();
        while self.store.judge_deadlines(self.now, self.now).await.unwrap() {}
        let mut route = self.store.lock_route("all").await.unwrap().unwrap();
        let mut cursor = route.state.parse().unwrap_or(0);
        let (misses, _) = route.take_misses(&mut cursor).await.unwrap();
        route.commit(&cursor.to_string(), None).await.unwrap();
        let mut labels = Vec::from_iter(misses.iter().map(|miss| {
            let (seconds, why) = ((miss.fire_at - time(0)).num_seconds(), miss.detail.split_once(": ").unwrap().1);
            format!("{}@{seconds} x{}: {}", miss.name, miss.occurrences, why.split(';').next().unwrap())
        }));
        labels.sort();
        labels
    }
}

const NONE: [&str; 0] = [];

#[tokio::test]
async fn a_hanging_run_and_those_that_it_keeps_from_running_each_miss_their_deadline_once() {
    let mut w = World::with_route().await;
    w.job("hangs", "schedule = '* * * * *', overlap = 'skip', deadline = '30s'").await;
    w.job("fine", &format!("run_at = {}, deadline = '30s'", at(0))).await;
    w.job("split", &format!("run_at = {}, shards = 3, deadline = '30s'", at(0))).await;
    for run in w.runs_at(0).await {
        w.start(&run).await;
        if run.name == "fine" {
            w.succeed(&[run]).await;
        }
    }
    assert_eq!(w.missed_at(29).await, NONE);
    assert_eq!(w.missed_at(33).await, ["hangs@0 x1: it is still running", "split@0 x1: it is still running"]);
    w.nothing_at(60).await;
    w.track_until(65).await;
    w.nothing_at(65).await;
    assert_eq!(w.missed_at(80).await, NONE);
    assert_eq!(w.missed_at(93).await, ["hangs@60 x1: it was skipped (overlap)"]);
    assert_eq!(w.missed_at(140).await, NONE);
}

#[tokio::test]
async fn with_the_scanners_away_each_occurrence_is_told_once_before_and_after_they_record_it() {
    let mut w = World::with_route().await;
    w.jump_to(1);
    w.job("known", "schedule = '*/10 * * * *', misfire = 'skip', deadline = '15m'").await;
    w.work().await;
    w.jump_to(700);
    w.job("unknown", "schedule = '*/10 * * * *', misfire = 'skip', deadline = '15m'").await;
    assert_eq!(w.missed_at(2_200).await, ["known@600 x2: it is not planned", "unknown@1200 x1: it is not planned"]);
    w.nothing_at(2_500).await;
    assert_eq!(w.history("known").await, ["600..2400 skipped misfire"]);
    let skipped = ["known@1800 x2: it was skipped (misfire)", "unknown@1800 x2: it was skipped (misfire)"];
    assert_eq!(w.missed_at(3_400).await, skipped);
}

#[tokio::test]
async fn a_step_whose_parents_hang_misses_its_deadline_without_a_run_also_when_run_by_hand() {
    let mut w = World::with_route().await;
    w.job("root", "schedule = '@daily'").await;
    w.job("middle", r#"depends_on = '["root"]'"#).await;
    w.job("report", r#"depends_on = '["middle"]', deadline = '1m'"#).await;
    let root = w.run_at(0).await;
    w.start(&root).await;
    assert_eq!(w.missed_at(1).await, NONE);
    w.jump_to(10);
    w.request("action = 'run', name = 'root'").await;
    assert_eq!(w.missed_at(63).await, ["report@0 x1: it waits for a parent"]);
    assert_eq!(w.missed_at(73).await, ["report@10 x1: it waits for a parent"]);
    assert_eq!(w.history("report").await, NONE);
}

#[tokio::test]
async fn a_manual_run_has_a_deadline_and_what_was_withdrawn_or_asked_for_too_late_has_none() {
    let mut w = World::with_route().await;
    w.jump_to(1);
    for name in ["paused", "moved", "deleted", "relaxed"] {
        w.job(name, "schedule = '30 0 0 * * *', deadline = '10s'").await;
    }
    w.job("by-hand", "schedule = '@daily', deadline = '10s'").await;
    w.work().await;
    assert_eq!(w.missed_at(2).await, NONE);
    w.edit("paused", "paused = 1").await;
    w.edit("moved", "schedule = '0 0 12 * * *'").await;
    w.edit("relaxed", "deadline = NULL").await;
    w.delete("deleted").await;
    w.jump_to(20);
    w.request(&format!("action = 'backfill', name = 'by-hand', from_at = {}", at(0))).await;
    w.request("action = 'run', name = 'by-hand'").await;
    let manual = w.take().pop().unwrap();
    w.end(&manual, Outcome::Failed).await;
    assert_eq!(w.missed_at(100).await, ["by-hand@20 x1: it failed (handler_failed)"]);
}

#[tokio::test]
async fn a_verdict_on_a_run_that_is_out_waits_for_its_lines_reports() {
    let mut w = World::with_route().await;
    w.job("j", &format!("run_at = {}, deadline = '10s'", at(0))).await;
    let run = w.run_at(0).await;
    w.start(&run).await;
    let in_time = w.ending(&run, Outcome::Succeeded);
    w.jump_to(20);
    assert!(!w.store.judge_deadlines(time(0), w.now).await.unwrap());
    w.end_with(&run, in_time).await;
    assert_eq!(w.missed_at(30).await, NONE);
}

#[tokio::test]
async fn a_pass_takes_a_bounded_share_of_a_flood_of_deadlines_and_keeps_no_other_line_waiting() {
    let mut w = World::with_route().await;
    for (line, count) in [("a", 700), ("b", 1)] {
        w.sql(&format!(
            "INSERT INTO tickline_jobs (line, name, handler, run_at, deadline) \
             WITH RECURSIVE n AS (SELECT 1 i UNION ALL SELECT i + 1 FROM n WHERE i < {count}) \
             SELECT '{line}', i, 'h', {}, '1m' FROM n",
            at(3_600)
        ))
        .await;
    }
    w.scan().await;
    assert!(w.store.judge_deadlines(time(3_700), time(3_700)).await.unwrap());
    let counts = "SELECT line, COUNT(*) <= 400 FROM tickline_missed_deadlines GROUP BY line ORDER BY line";
    assert_eq!(w.sql(counts).await, ["a 1", "b 1"]);
    assert_eq!(w.missed_at(3_700).await.len(), 701);
}

#[tokio::test]
async fn only_jobs_with_a_deadline_or_metrics_are_watched_and_only_while_they_have_them() {
    let mut w = World::new().await;
    for (name, columns) in
        [("plain", ""), ("late", "deadline = '1h'"), ("counted", "metrics = 1"), ("gone", "metrics = 1")]
    {
        w.job(name, columns).await;
    }
    w.work().await;
    let watched = "SELECT name FROM tickline_watched_jobs ORDER BY name";
    assert_eq!(w.sql(watched).await, ["counted", "gone", "late"]);
    w.jump_to(1);
    w.edit("plain", "metrics = 1").await;
    w.edit("late", "deadline = NULL").await;
    w.delete("gone").await;
    w.work().await;
    w.store.sweep_jobs(&mut SweepCursor::default(), w.now).await.unwrap();
    assert_eq!(w.sql(watched).await, ["counted", "plain"]);
}

#[tokio::test]
async fn pages_go_line_by_line_and_each_alerts_last_word_goes_last() {
    let w = World::new().await;
    let page = |text: &str| {
        let (line, key) = (text[1..2].to_owned(), text[1..3].to_owned());
        Page { dedup_key: key, line, resolves: text.starts_with('-'), news: text.to_owned() }
    };
    let mut route = w.store.lock_route("pager").await.unwrap().unwrap();
    route.queue_pages(&["+a1", "-a1", "+a1 again", "-a1"].map(page), time(0)).await.unwrap();
    route.queue_pages(&["-a2", "+a2", "+b1"].map(page), time(1)).await.unwrap();
    let (mut sent, mut line) = (Vec::new(), String::new());
    while let Some(taken) = route.take_page(&line).await.unwrap() {
        line.clone_from(&taken.line);
        sent.push(taken);
    }
    assert_eq!(sent, ["+a1 again", "+b1", "-a1", "+a2"].map(page));

    route.queue_pages(&["+a3"].map(page), time(2)).await.unwrap();
    route.queue_pages(&["+a4"].map(page), time(8 * 24 * 3600)).await.unwrap();
    assert_eq!(route.take_page("").await.unwrap(), Some(page("+a4")), "a week later, the older is given up");
}

#[tokio::test]
async fn a_flood_of_failures_in_one_line_keeps_no_other_lines_waiting() {
    let mut w = World::new().await;
    for (line, count) in [("a", 3), ("b", 2_500), ("c", 2)] {
        w.sql(&format!(
            "INSERT INTO tickline_runs (run_key, line, state, is_open, due_at, finished_at) \
             WITH RECURSIVE n AS (SELECT 0 i UNION ALL SELECT i + 1 FROM n WHERE i < 49) \
             SELECT CONCAT('{line}/j@', a.i, '-', b.i), '{line}', 'failed', 0, {0}, {0} FROM n a, n b LIMIT {count}",
            at(0)
        ))
        .await;
    }
    let mut rounds = Vec::new();
    for _ in 0..3 {
        let mut route = w.store.lock_route("all").await.unwrap().unwrap();
        let taken = route.take_failures(&["c", "b", "a"], time(0), time(0), w.now).await.unwrap();
        route.commit("", None).await.unwrap();
        let counts = ["a", "b", "c"].map(|line| taken.rows.iter().filter(|run| run.line == line).count());
        rounds.push((counts, taken.cut_lines.concat()));
    }
    assert_eq!(rounds, [([3, 1_000, 2], "b".into()), ([0, 1_500, 0], String::new()), ([0; 3], String::new())]);
}

#[tokio::test]
async fn a_zero_date_in_one_jobs_scan_at_hides_no_lines_alerts() {
    let mut w = World::new().await;
    w.sql("SET sql_mode = ''").await;
    for (line, scan_at) in [("a", "'soon'".to_owned()), ("b", at(0))] {
        w.sql(&format!(
            "INSERT INTO tickline_jobs SET line = '{line}', name = 'j', handler = 'h', scan_at = {scan_at}"
        ))
        .await;
    }
    let mut route = w.store.lock_route("all").await.unwrap().unwrap();
    let overdue = route.overdue_lines(&["a", "b"], time(60)).await.unwrap();
    assert_eq!(overdue.iter().map(|finding| finding.line.as_str()).collect::<Vec<_>>(), ["a", "b"]);
}
