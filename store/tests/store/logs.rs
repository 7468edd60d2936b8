//! Attempts' logs.

use tickline_schemas::limits::{CUT_MARK, LOG_BYTES, MAX_LOG_BYTES};
use tickline_schemas::{LogChunk, Report, Run};

use crate::world::{LINE, World, at};

async fn say(w: &mut World, run: &Run, offset: u64, text: &str) {
    let logs = vec![LogChunk::new(&run.key, run.delivery, offset, text)];
    w.report(LINE, &Report { worker: "w1".into(), started: vec![w.claim(run)], logs, ..Report::default() }).await;
}

/// What is new to a reader who has `bytes` of the log.
async fn news(w: &World, run: &Run, bytes: u64) -> Option<String> {
    w.store.logs(&run.key, (run.delivery, bytes), None, 50).await.unwrap().items.pop().map(|log| log.text)
}

async fn one_run(w: &mut World) -> Run {
    w.job("j", &format!("run_at = {}", at(1))).await;
    w.run_at(1).await
}

#[tokio::test]
async fn a_long_log_keeps_both_ends_and_can_be_followed_past_4_gib() {
    let mut w = World::new().await;
    let run = one_run(&mut w).await;
    assert_eq!(run.log_bytes, None);
    let piece = |index: u64| format!("{index:02}") + &"单".repeat(3332) + ".\n";
    for index in 0..20 {
        for again in [index, index / 2] {
            say(&mut w, &run, again * 10_000, &piece(again)).await;
        }
        assert_eq!(news(&w, &run, index * 10_000).await, Some(piece(index)));
    }
    assert_eq!(news(&w, &run, 200_000).await, None);
    let stored = w.one("SELECT log FROM tickline_attempt_history").await;
    let (head, rest) = stored.split_once("\n… [").unwrap();
    let (left_out, tail) = rest.split_once(" bytes left out]\n").unwrap();
    let whole: String = (0..20).map(piece).collect();
    assert!(whole.starts_with(head) && whole.ends_with(tail) && stored.len() <= LOG_BYTES);
    assert!(head.len().min(tail.len()) > 32_000);
    assert_eq!(head.len() + left_out.parse::<usize>().unwrap() + tail.len(), whole.len());

    say(&mut w, &run, 5_000_000_000, "far\n").await;
    say(&mut w, &run, 5_000_000_004, "end\n").await;
    assert_eq!(news(&w, &run, 200_000).await.unwrap(), "\n… [4999800000 bytes left out]\nfar\nend\n");
    assert_eq!(news(&w, &run, 5_000_000_004).await.unwrap(), "end\n");
}

#[tokio::test]
async fn a_log_that_the_first_release_began_and_its_worker_cut_stays_whole() {
    let mut w = World::new().await;
    let run = one_run(&mut w).await;
    w.sql(&format!("INSERT INTO tickline_logs SET run_key = '{}', delivery = 1, end_offset = 3, log = 'old'", run.key))
        .await;
    let rest = "x".repeat(LOG_BYTES - 3 - CUT_MARK.len()) + CUT_MARK;
    say(&mut w, &run, 3, &rest).await;
    assert!(news(&w, &run, 0).await == Some(format!("old{rest}")));
}

#[tokio::test]
async fn a_line_raises_the_size_for_planned_and_admitted_runs_alike() {
    let mut w = World::new().await;
    w.sql(&format!("INSERT INTO tickline_lines (line, log_bytes) VALUES ('{LINE}', {MAX_LOG_BYTES})")).await;
    let run = one_run(&mut w).await;
    w.job("sharded", &format!("run_at = {}, shards = 2", at(5))).await;
    let shards = w.runs_at(5).await;
    assert_eq!([&run, &shards[0]].map(|run| run.log_bytes), [Some(MAX_LOG_BYTES as u32); 2]);
    let text = "a line\n".repeat(300_000);
    for (index, kept) in [(0, "2100000"), (1, "4194283")] {
        say(&mut w, &run, index * text.len() as u64, &text).await;
        assert_eq!(w.one("SELECT LENGTH(log) FROM tickline_logs").await, kept);
    }
}
