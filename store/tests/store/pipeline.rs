//! The plain path of a run.

use crate::world::{LINE, World, at, labels, time};

#[tokio::test]
async fn a_one_shot_goes_from_its_row_to_the_history() {
    let mut w = World::new().await;
    w.job("close", &format!(r#"run_at = {}, payload = '{{"order": 42}}'"#, at(30))).await;
    assert_eq!(w.status("close").await, "new");
    w.nothing_at(0).await;
    assert_eq!((w.status("close").await, w.history("close").await), ("scheduled".into(), vec!["30 sent".into()]));
    w.nothing_at(29).await;
    let run = w.run_at(30).await;
    assert_eq!((run.key.as_str(), run.payload.get()), ("shop/close@2030-01-07T00:00:30.000Z", r#"{"order": 42}"#));
    assert_eq!(w.history("close").await, ["30 released"]);
    w.beat("w1", &[]).await;
    w.start(&run).await;
    assert_eq!(w.history("close").await, ["30 running"]);
    w.track_until(31).await;
    w.succeed_with(&run, r#""closed""#).await;
    assert_eq!(w.show(&run.key, "source, state, result, attempts, worker").await, r#"run_at succeeded "closed" 1 w1"#);
    w.nothing_at(40).await;
    assert_eq!(w.status("close").await, "done");
}

#[tokio::test]
async fn a_cron_job_fires_in_its_zone_day_after_day() {
    let mut w = World::new().await;
    w.job("夜间", "schedule = '0 9 * * *', timezone = 'Asia/Shanghai'").await;
    w.job("other", "schedule = '0 1 * * *'").await;
    w.nothing_at(0).await;
    assert_eq!(w.one("SELECT DISTINCT next_fire_at FROM tickline_jobs").await, "2030-01-07 01:00:00.000");
    for fire in [3_600, 90_000] {
        w.nothing_at(fire - 20).await;
        let runs = w.runs_at(fire).await;
        assert_eq!(labels(&runs), [format!("other@{fire}"), format!("夜间@{fire}")]);
        w.succeed(&runs).await;
    }
    assert_eq!(w.history("夜间").await, ["3600 succeeded", "90000 succeeded"]);
}

#[tokio::test]
async fn a_schedule_keeps_to_its_bounds_and_is_done_after_them() {
    let mut w = World::new().await;
    w.job("j", &format!("schedule = '@every 10s', starts_at = {}, ends_at = {}", at(7), at(27))).await;
    w.nothing_at(5).await;
    assert_eq!(w.store.count_sent(LINE, 100).await.unwrap(), 3);
    assert_eq!(w.store.count_sent(LINE, 2).await.unwrap(), 2);
    for (runs, now, expected) in [(1, 6, false), (1, 8, true), (2, 16, false), (2, 17, true)] {
        assert_eq!(w.store.is_behind(LINE, runs, time(now)).await.unwrap(), expected, "{runs} at {now} s");
    }
    assert_eq!(labels(&w.runs_at(60).await), ["j@7", "j@17", "j@27"]);
    assert_eq!(w.status("j").await, "done");
}

#[tokio::test]
async fn jitter_delays_the_release_and_leaves_the_key_alone() {
    let mut w = World::new().await;
    w.job("j", "run_at = NOW(), jitter = '1h'").await;
    w.nothing_at(0).await;
    let delay = (w.delayed[0].release_at - w.now).num_seconds();
    assert!((2..=3_600).contains(&delay));
    w.nothing_at(delay - 1).await;
    assert_eq!(labels(&w.runs_at(delay + 1).await), ["j@0"]);
}

#[tokio::test]
async fn runs_of_a_line_that_tracks_no_results_end_as_delivered() {
    let mut w = World::new().await;
    w.sql("INSERT INTO tickline_lines (line, track_results) VALUES ('shop', FALSE)").await;
    w.job("plain", "run_at = NOW()").await;
    w.job("sharded", r#"shards = 2, depends_on = '["plain"]'"#).await;
    assert_eq!(labels(&w.runs_at(0).await), ["plain@0", "sharded@0#shard-0", "sharded@0#shard-1"]);
    assert_eq!([w.history("plain").await, w.history("sharded").await], [["0 delivered"], ["0 succeeded"]]);
    assert!(!w.store.lines().await.unwrap()[0].track_results);
}
