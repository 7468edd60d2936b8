//! The line whose workers are few, unlike, and full now and then, and the jobs that crowd it.

use crate::job::{Job, Millis, Task, Timing};

pub(crate) const SMALL_LINE: &str = "exports";
/// Shorter than most of the line's runs, so that a deploy stops some halfway.
pub(crate) const DRAIN_TIMEOUT: Millis = 500;

/// The handler under two limits at once.
pub(crate) const EXPORT: &str = "export";
pub(crate) const EXPORTS_OF_A_TENANT: usize = 2;
pub(crate) const EXPORTS_IN_ALL: usize = 3;

const RARE: &str = "rare";
const TENANTS: [&str; 3] = ["shop-1", "shop-2", "shop-3"];
/// The jobs fill about a third of the slots over this time, so a backlog clears after a fault.
const PERIOD: Millis = 6_000;

/// The concurrency of the worker in each place, and the handlers that it has beyond those of every line.
pub(crate) const WORKERS: [(usize, &[&str]); 3] = [(2, &[EXPORT, RARE]), (4, &[EXPORT]), (3, &[EXPORT, RARE])];

pub(crate) fn jobs(from: Millis) -> Vec<Job> {
    let job = |name: &str, offset: Millis, task: Task| Job {
        task,
        misfire: "catch_up",
        ..Job::new(SMALL_LINE, name, Timing::Every { period: PERIOD, from: from + offset })
    };
    let work = |work| Task { work, ..Task::default() };
    let routed =
        |name: &str, offset: Millis, task: Task| Job { routing_key: Some("account-8"), ..job(name, offset, task) };
    let mut jobs = vec![
        // Three runs queue behind a long one, in an order that is not that of their names.
        routed("routed-steps", 1_000, Task { steps: 8, ..Task::default() }),
        routed("routed-flaky", 1_100, Task { failures: 1, ..work(50) }),
        routed("routed-early", 1_200, work(50)),
        // A priority must not move a run ahead in its key.
        Job { priority: 10, ..routed("routed-urgent", 1_200, work(50)) },
        job("retried-steps", 4_000, Task { steps: 6, failures: 1, ..Task::default() }),
        Job { handler: RARE, ..job("rare-in-a-crowd", 100, work(100)) },
        Job { handler: RARE, ..job("rare-in-a-lull", 5_000, work(100)) },
    ];
    // More at once than the line has slots, each for longer than a full worker keeps a run that it cannot start.
    for tenant in TENANTS {
        for (rank, priority) in [("low", -5), ("plain", 0), ("high", 10)] {
            jobs.push(Job { priority, tenant: Some(tenant), ..job(&format!("{tenant}-{rank}"), 0, work(700)) });
        }
    }
    // The first tenant alone could fill the shared limit, so only its own limit holds it back.
    for (tenant, count) in TENANTS.into_iter().zip([5, 2, 1]) {
        for index in 0..count {
            let export = job(&format!("{tenant}-export-{index}"), 3_000, work(300));
            jobs.push(Job { handler: EXPORT, tenant: Some(tenant), ..export });
        }
    }
    jobs
}
