//! The jobs that only the busy line with Rust workers has. They are few, as each tries one rule.

use crate::job::{DAY, Job, MAX_ATTEMPTS, Millis, Task, Timing};
use crate::load::BUSY_LINES;

pub(crate) const LINE: &str = BUSY_LINES[1];

/// The handler whose failing attempts never return.
pub(crate) const HANGS: &str = "hangs";
/// The handler that succeeds, gives up, or has nothing to do, by its fire time.
pub(crate) const FICKLE: &str = "fickle";
/// The handler that needs no result from its parents.
pub(crate) const UNDEMANDING: &str = "undemanding";
/// The handler that only writes its journal, and makes no effect.
pub(crate) const BARE: &str = "bare";
pub(crate) const HANDLERS: [&str; 6] = [HANGS, FICKLE, UNDEMANDING, BARE, RATES[0].handler, RATES[1].handler];

/// The period of the workflow whose root is [`FICKLE`].
pub(crate) const FICKLE_PERIOD: Millis = 4_000;
/// The period of [`ON_DEMAND`].
pub(crate) const BACKFILL_STEP: Millis = 1_000;

/// Always paused, with a day of occurrences behind it.
pub(crate) const ON_DEMAND: &str = "on-demand";
/// Always paused. Only a cancel ends a run of it.
pub(crate) const ENDLESS: &str = "endless";
pub(crate) const JITTERED: &str = "jittered";
pub(crate) const BY_RULE: &str = "by-rule";
/// Fails all its attempts, and succeeds when it is given one more.
pub(crate) const DOOMED: &str = "doomed";
pub(crate) const FIRST_STEP: &str = "fickle";
pub(crate) const LAST_STEP: &str = "either";

/// A row of `tickline_limits` with a rate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rate {
    pub(crate) handler: &'static str,
    pub(crate) per_second: i64,
    pub(crate) burst: i64,
    pub(crate) each_tenant: bool,
}

/// Far above what their jobs need in the long run, so that a backlog clears quickly.
pub(crate) const RATES: [Rate; 2] = [
    Rate { handler: "paced", per_second: 5, burst: 2, each_tenant: false },
    Rate { handler: "metered", per_second: 4, burst: 2, each_tenant: true },
];

pub(crate) fn id(name: &str) -> String {
    format!("{LINE}/{name}")
}

pub(crate) fn jobs(from: Millis) -> Vec<Job> {
    let job = |name: &str, timing| Job { misfire: "catch_up", ..Job::new(LINE, name, timing) };
    let every = |name: &str, period| job(name, Timing::Every { period, from });
    let failing = |failures| Task { failures, ..Task::default() };
    let step = |name: &str, run_if, parents: &[&str]| Job {
        handler: UNDEMANDING,
        run_if,
        parents: parents.iter().copied().map(id).collect(),
        ..every(name, FICKLE_PERIOD)
    };
    let timed = |name: &str, failures| Job {
        handler: HANGS,
        timeout: Some(1_000),
        task: failing(failures),
        ..every(name, 10_000)
    };
    let mut jobs = vec![
        job(ON_DEMAND, Timing::Every { period: BACKFILL_STEP, from: from - DAY }).paused(),
        Job { handler: HANGS, task: failing(MAX_ATTEMPTS), ..every(ENDLESS, 1_000).paused() },
        Job { jitter: Some(4_000), ..every(JITTERED, 2_000) },
        job(BY_RULE, Timing::Recurrence { seconds: 3, from: from + (-from).rem_euclid(1_000) }),
        Job { task: failing(1), ..job("fixed-delay", Timing::Delay { delay: 1_500, from }) },
        timed("times-out-once", 1),
        timed("times-out", MAX_ATTEMPTS),
        Job { task: failing(MAX_ATTEMPTS), ..every(DOOMED, 3_000) },
        Job { handler: UNDEMANDING, parents: vec![id(DOOMED)], ..every("after-doomed", 3_000) },
        Job { handler: FICKLE, task: Task { work: 200, ..Task::default() }, ..every(FIRST_STEP, FICKLE_PERIOD) },
        step("on-success", "all_succeeded", &[FIRST_STEP]),
        step("on-failure", "any_failed", &["on-success"]),
        step("clean-up", "all_ended", &["on-success"]),
        step(LAST_STEP, "any_succeeded", &["on-success", "on-failure"]),
    ];
    // Each batch is three times the burst or more. They do not catch up, as an overload would leave a long backlog.
    let batch = |name: String, from| Job::new(LINE, name, Timing::Every { period: 12_000, from });
    jobs.extend((0..7).map(|index| Job { handler: RATES[0].handler, ..batch(format!("paced-{index}"), from) }));
    jobs.extend((0..7).map(|index| Job {
        handler: RATES[1].handler,
        tenant: Some(if index < 6 { "shop-1" } else { "shop-2" }),
        ..batch(format!("metered-{index}"), from + 6_000)
    }));
    jobs
}
