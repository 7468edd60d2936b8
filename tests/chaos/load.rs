//! The jobs of a trial, written as a user would write them: in plain SQL.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use chrono::DateTime;

use crate::calendars;
use crate::job::{Edit, Job, LIMITED, MAX_ATTEMPTS, Millis, Rule, Task, Timing, ZONE, now, sleep};
use crate::ledger::Ledger;
use crate::request::Request;
use crate::rust_line::{self, RATES, Rate};
use crate::sdk::MIXED_LINE;
use crate::small_line::{self, EXPORT, EXPORTS_IN_ALL, EXPORTS_OF_A_TENANT, SMALL_LINE};

pub(crate) const BUSY_LINES: [&str; 2] = ["orders", "billing"];
/// Has one worker and no probes, so that it can be left without workers.
pub(crate) const QUIET_LINE: &str = "reports";

const MISFIRES: [&str; 3] = ["fire_once", "skip", "catch_up"];
/// About how many runs a second everything makes but the waves.
pub(crate) const BASE_RATE: usize = 64;
const PLAIN_JOBS: usize = 6;
/// Recurring jobs begin and end this long after the statement that says so.
pub(crate) const LEAD: Millis = 4_000;
/// How long a scanner gets to do what it was asked, once the faults are over.
pub(crate) const PATIENCE: Millis = 120_000;

pub(crate) struct Load {
    pub(crate) ledger: Ledger,
    pub(crate) jobs: RefCell<Vec<Job>>,
    pub(crate) requests: RefCell<Vec<Request>>,
    /// How many runs the waves have called for. They make no effect by which to count them.
    pub(crate) bare_runs: Cell<usize>,
    /// The day that the calendars are written for.
    today: i64,
}

impl Load {
    pub(crate) fn new(ledger: Ledger) -> Self {
        Self {
            ledger,
            jobs: RefCell::default(),
            requests: RefCell::default(),
            bare_runs: Cell::new(0),
            today: calendars::today(),
        }
    }

    /// Writes all that jobs refer to, and a first job in each line.
    pub(crate) async fn prepare(&self) -> Result<()> {
        let lines = [BUSY_LINES[0], BUSY_LINES[1], QUIET_LINE, SMALL_LINE];
        // Enough that each of the mixed line's workers has some to give up when another joins.
        let partitions = |line| if line == MIXED_LINE { 8 } else { 4 };
        let statements = [
            "CREATE TABLE IF NOT EXISTS effects (id SERIAL PRIMARY KEY, run_key VARCHAR(400) NOT NULL)".to_owned(),
            format!(
                "REPLACE INTO tickline_lines (line, partitions) VALUES {}",
                lines.map(|l| format!("('{l}', {})", partitions(l))).join(",")
            ),
            format!(
                "REPLACE INTO tickline_limits (line, handler, rate, concurrency) VALUES ('{}', '{}', 10, {})",
                lines[1], LIMITED.0, LIMITED.1
            ),
            format!(
                "REPLACE INTO tickline_limits (line, handler, concurrency, each_tenant) VALUES \
                 ('{SMALL_LINE}', '{EXPORT}', {EXPORTS_OF_A_TENANT}, TRUE), \
                 ('{SMALL_LINE}', '{EXPORT}', {EXPORTS_IN_ALL}, FALSE)"
            ),
        ];
        let rates = RATES.map(|Rate { handler, per_second, burst, each_tenant }| {
            format!(
                "REPLACE INTO tickline_limits (line, handler, rate, burst, each_tenant) \
                 VALUES ('{}', '{handler}', {per_second}, {burst}, {each_tenant})",
                rust_line::LINE
            )
        });
        for statement in statements.into_iter().chain(rates).chain(calendars::statements(self.today)) {
            self.ledger.write(&statement).await?;
        }
        self.add(lines.map(|line| Job::new(line, "first", Timing::Once(now()))).into()).await.map(drop)
    }

    /// Writes the recurring jobs.
    pub(crate) async fn begin(&self) -> Result<()> {
        let from = now() + LEAD;
        let jobs = plain(from).chain(one_of_each_kind(from)).chain(small_line::jobs(from));
        let jobs = jobs.chain(rust_line::jobs(from)).chain(calendars::jobs(self.today, from));
        self.add(jobs.collect()).await.map(drop)
    }

    /// Gives an end to every recurring job that has none, and returns it.
    pub(crate) async fn end(&self) -> Result<Millis> {
        let until = now() + LEAD;
        let statement = format!(
            "UPDATE tickline_jobs SET ends_at = {} WHERE schedule IS NOT NULL AND ends_at IS NULL",
            time(until)
        );
        let (sent, acked) = self.ledger.write(&statement).await?;
        for job in self.jobs.borrow_mut().iter_mut() {
            if let Some(rule) = job.rule().filter(|rule| !rule.is_once() && rule.until.is_none()) {
                job.edits.push(Edit { sent, acked, rule: Some(Rule { until: Some(until), ..rule }) });
            }
        }
        Ok(until)
    }

    /// Inserts the jobs, and returns where they are in `jobs`.
    pub(crate) async fn add(&self, mut jobs: Vec<Job>) -> Result<std::ops::Range<usize>> {
        let rows: Vec<String> = jobs.iter().filter_map(|job| Some(row(job, job.rule()?))).collect();
        // The statement is repeated if its answer is lost.
        let statement = format!("INSERT INTO {TABLE} VALUES {} ON DUPLICATE KEY UPDATE line = line", rows.join(","));
        let (sent, acked) = self.ledger.write(&statement).await?;
        jobs.iter_mut().for_each(|job| (job.edits[0].sent, job.edits[0].acked) = (sent, acked));
        let mut all = self.jobs.borrow_mut();
        let first = all.len();
        all.append(&mut jobs);
        Ok(first..all.len())
    }
}

/// Waits for `length`, or until `over` is set. Returns whether the load goes on.
pub(crate) async fn rest(over: &Cell<bool>, length: Millis) -> bool {
    let until = now() + length;
    while !over.get() && now() < until {
        sleep(100).await;
    }
    !over.get()
}

/// The first value of `probe`, or `None` if it has had none for [`PATIENCE`] since `over` was set.
pub(crate) async fn wait_for<T>(
    over: &Cell<bool>,
    every: Millis,
    probe: impl AsyncFn() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let mut deadline = now() + PATIENCE;
    loop {
        sleep(every).await;
        if !over.get() {
            deadline = now() + PATIENCE;
        }
        let value = probe().await?;
        if value.is_some() || now() > deadline {
            return Ok(value);
        }
    }
}

fn plain(from: Millis) -> impl Iterator<Item = Job> {
    (0..PLAIN_JOBS).map(move |index| {
        // Four instants a second, so that runs come in batches as well as singly.
        let timing = Timing::Every { period: 1_000, from: from + index as Millis / 2 % 4 * 250 };
        Job { misfire: MISFIRES[index % 3], ..Job::new(BUSY_LINES[index % 2], format!("plain-{index}"), timing) }
    })
}

fn one_of_each_kind(from: Millis) -> Vec<Job> {
    let [orders, billing] = BUSY_LINES;
    let every = |line, name: &str, period| Job::new(line, name, Timing::Every { period, from });
    let (work, idle) = (|work| Task { work, ..Task::default() }, Task::default());
    let step = |line, name, parents: &[&str]| Job {
        parents: parents.iter().map(|parent| (*parent).to_owned()).collect(),
        misfire: "catch_up",
        ..every(line, name, 3_000)
    };
    let mut jobs = vec![
        Job::new(orders, "cron", Timing::Cron { seconds: 2, from }),
        Job { task: work(4_000), ..every(orders, "long", 3_000) },
        Job { task: Task { failures: 2, ..idle }, ..every(orders, "flaky", 2_000) },
        Job { shards: Some(4), task: work(100), ..every(billing, "shards", 3_000) },
        Job { broadcast: true, ..every(orders, "broadcast", 2_000) },
        Job { task: Task { subtasks: 8, ..idle }, ..every(billing, "map-reduce", 4_000) },
        // These three pass their parts, results and checkpoints from one SDK to another.
        Job { shards: Some(4), task: work(100), ..every(MIXED_LINE, "shards", 3_000) },
        Job { task: Task { subtasks: 8, ..idle }, ..every(MIXED_LINE, "map-reduce", 4_000) },
        Job { task: Task { steps: 4, failures: 1, ..idle }, ..every(MIXED_LINE, "retried-steps", 2_000) },
        Job { task: work(200), ..step(orders, "root", &[]) },
        Job { task: Task { failures: 1, ..idle }, ..step(orders, "left", &["orders/root"]) },
        step(billing, "right", &["orders/root"]),
        step(orders, "join", &["orders/left", "billing/right"]),
        Job { overlap: "skip", task: work(1_300), ..every(orders, "overlap-skip", 1_000) },
        Job { overlap: "queue", task: work(200), ..every(billing, "overlap-queue", 3_000) },
        Job { overlap: "replace", task: work(2_500), ..every(orders, "overlap-replace", 2_000) },
    ];
    for index in 0..3 {
        let routed = every(orders, &format!("routed-{index}"), 2_000);
        jobs.push(Job { routing_key: Some("account-7"), task: work(30), ..routed });
    }
    for index in 0..5 {
        jobs.push(Job { handler: LIMITED.0, task: work(100), ..every(billing, &format!("limited-{index}"), 4_000) });
    }
    jobs.extend(MISFIRES.map(|misfire| Job { misfire, ..every(QUIET_LINE, misfire, 1_000) }));
    jobs
}

pub(crate) const TABLE: &str = "tickline_jobs (line, name, handler, payload, schedule, run_at, starts_at, paused, \
    misfire, overlap, routing_key, shards, broadcast, depends_on, calendar, timezone, max_attempts, backoff, \
    priority, tenant, run_if, day_off, working_day, jitter, timeout, ends_at)";

/// The values for [`TABLE`]. All the text is the harness's own, and has no quote in it.
pub(crate) fn row(job: &Job, rule: Rule) -> String {
    let duration = |length: Option<Millis>| quoted(length.map(|length| format!("{length}ms")).as_deref());
    let parents = (!job.parents.is_empty()).then(|| serde_json::to_string(&job.parents).unwrap());
    let timing = if parents.is_some() { ["NULL"; 3].map(str::to_owned) } else { timing(rule) };
    format!(
        "('{}', '{}', '{}', {}, {}, {}, '{}', '{}', {}, {}, {}, {}, {}, '{}', {MAX_ATTEMPTS}, '300ms', {}, {}, \
         '{}', '{}', {}, {}, {}, {})",
        job.line,
        job.name,
        job.handler,
        payload(job, rule.revision),
        timing.join(", "),
        rule.paused,
        job.misfire,
        job.overlap,
        quoted(job.routing_key),
        job.shards.map_or("NULL".to_owned(), |shards| shards.to_string()),
        job.broadcast,
        quoted(parents.as_deref()),
        quoted(job.calendar.as_ref().map(|calendar| calendar.name)),
        if job.calendar.is_some() { ZONE.0 } else { "UTC" },
        job.priority,
        job.tenant.map_or("DEFAULT".to_owned(), |tenant| format!("'{tenant}'")),
        job.run_if,
        if matches!(rule.timing, Timing::Moved { .. }) { "next" } else { "skip" },
        job.working_day.map_or("NULL".to_owned(), |nth| nth.to_string()),
        duration(job.jitter),
        duration(job.timeout),
        rule.until.map_or("NULL".to_owned(), time),
    )
}

pub(crate) fn quoted(text: Option<&str>) -> String {
    text.map_or("NULL".to_owned(), |text| format!("'{text}'"))
}

pub(crate) fn payload(job: &Job, revision: u32) -> String {
    format!("'{}'", serde_json::to_string(&Task { revision, ..job.task }).unwrap())
}

/// `schedule`, `run_at` and `starts_at`.
pub(crate) fn timing(rule: Rule) -> [String; 3] {
    let null = || "NULL".to_owned();
    match rule.timing {
        Timing::Once(at) => [null(), time(at), null()],
        Timing::Every { period, from } => [format!("'@every {period}ms'"), null(), time(from)],
        Timing::Cron { seconds, from } => [format!("'*/{seconds} * * * * ?'"), null(), time(from)],
        Timing::Moved { seconds, day } => [format!("'*/{seconds} * * {day} * ?'"), null(), null()],
        Timing::Recurrence { seconds, from } => {
            [format!("'RRULE:FREQ=SECONDLY;INTERVAL={seconds}'"), null(), time(from)]
        }
        Timing::Delay { delay, from } => [format!("'@fixed_delay {delay}ms'"), null(), time(from)],
    }
}

/// sqlx keeps its sessions in UTC.
pub(crate) fn time(at: Millis) -> String {
    DateTime::from_timestamp_millis(at).unwrap().format("'%Y-%m-%d %H:%M:%S%.3f'").to_string()
}
