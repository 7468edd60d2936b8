//! What alerts read.

use crate::world::{World, at, time};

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
