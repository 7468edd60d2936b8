//! The jobs whose starts are timed, beside the probes: a few of each kind, none of which waits for room.

use crate::job::{Job, Millis, Task, Timing};
use crate::load::BUSY_LINES;

pub(crate) fn is_timed(job: &Job) -> bool {
    job.name.starts_with("timed-") || job.name.starts_with("probe-")
}

pub(crate) fn jobs(from: Millis) -> Vec<Job> {
    let every = |line, name: &str, period| Job {
        misfire: "catch_up",
        ..Job::new(line, format!("timed-{name}"), Timing::Every { period, from })
    };
    let idle = Task::default();
    // The line whose workers are struck.
    let line = BUSY_LINES[1];
    let mut jobs = vec![
        every(line, "plain", 500),
        Job::new(line, "timed-cron", Timing::Cron { seconds: 2, from }),
        Job { task: Task { work: 4_000, ..idle }, ..every(line, "long", 3_000) },
        Job { task: Task { failures: 1, ..idle }, ..every(line, "flaky", 2_000) },
        Job { shards: Some(3), ..every(line, "shards", 3_000) },
        Job { broadcast: true, ..every(line, "broadcast", 2_000) },
        Job { task: Task { subtasks: 3, ..idle }, ..every(line, "map-reduce", 3_000) },
        Job { overlap: "queue", ..every(line, "queue", 2_000) },
        Job { routing_key: Some("timed"), ..every(line, "routed", 2_000) },
    ];
    // Often, and in both lines, so that a step is waiting on whichever tracker is struck.
    for line in BUSY_LINES {
        jobs.push(every(line, "root", 500));
        jobs.push(Job { parents: vec![format!("{line}/timed-root")], ..every(line, "step", 500) });
    }
    jobs
}
