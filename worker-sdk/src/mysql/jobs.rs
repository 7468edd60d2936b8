//! Scheduling, moving and cancelling jobs inside the caller's transaction.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::mysql::MySqlArguments;
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, MySql, MySqlConnection};

/// The last millisecond of a `TIMESTAMP`, in January 2038.
const LAST_TIMESTAMP: i64 = i32::MAX as i64 * 1000 + 999;
/// The last millisecond of the year 9999.
const LAST_MILLIS: i64 = 253_402_300_799_999;
/// Outside strict mode the server would cut a longer tenant, and so could make two tenants one.
const TENANT_CHARS: usize = 191;
/// Between them, these two make one statement run in UTC whatever the session's zone is: the first for MariaDB, the
/// second for MySQL. Converting to the session's zone instead would be ambiguous in a repeated hour.
const UTC_BEFORE: &str = "/*M! SET STATEMENT time_zone = '+00:00' FOR */";
const UTC_HINT: &str = "/*+ SET_VAR(time_zone = '+00:00') */";
/// Each takes an instant and a delay. At most one of the four is not NULL.
const RUN_AT: &str = "COALESCE(CAST(? AS DATETIME(3)), NOW(3) + INTERVAL ? MICROSECOND)";
const RUN_AT_MS: &str = "COALESCE(CAST(? AS SIGNED), UNIX_TIMESTAMP(NOW(3)) * 1000 + CAST(? AS SIGNED))";

/// The jobs of one line, as rows of `tickline_jobs`.
///
/// Each call is one statement on the connection that it is given, so in a transaction it commits or rolls back with
/// the caller's own writes. The session's time zone does not matter.
///
/// ```no_run
/// use std::time::Duration;
/// use tickline_worker::mysql::{Job, Jobs, When};
///
/// # async fn example(pool: sqlx::MySqlPool) -> anyhow::Result<()> {
/// let jobs = Jobs::new("orders");
/// let mut tx = pool.begin().await?;
/// sqlx::query("INSERT INTO orders (id) VALUES (42)").execute(&mut *tx).await?;
/// let close = Job::new("close-42", "close", When::After(Duration::from_secs(1800))).payload(42);
/// jobs.schedule(&mut tx, close).await?;
/// tx.commit().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Jobs {
    line: String,
    table: String,
}

/// When a job fires.
///
/// A one-shot's time is written to `run_at`, or from January 2038 up to the year 9999 to `run_at_ms`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum When {
    /// Once, at this time, rounded up to a millisecond. A past time fires now.
    At(DateTime<Utc>),
    /// Once, this long from now by the database's clock.
    After(Duration),
    /// By a cron expression, `@daily`, `@every 90s` and so on. One that is not valid makes the job `invalid`.
    Schedule(String),
    /// At no time of its own: after the jobs that it [depends on](Job::depends_on), or when it is asked for.
    Triggered,
}

/// A job for [`Jobs::schedule`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Job {
    name: String,
    handler: String,
    when: When,
    payload: Result<Option<String>, String>,
    timezone: String,
    max_attempts: u32,
    backoff: Option<Duration>,
    timeout: Option<Duration>,
    expires_after: Option<Duration>,
    routing_key: Option<String>,
    /// The columns that are written only if they are set, so that a program which does not know them leaves them
    /// alone. The server reads a number from its text.
    optional: BTreeMap<&'static str, String>,
}

/// What becomes of an occurrence on a day that its calendar has off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DayOff {
    /// It is left out.
    Skip,
    /// It moves to the next working day.
    Next,
    /// It moves to the working day before.
    Previous,
}

/// What a job asks of those that it depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunIf {
    /// All have succeeded.
    AllSucceeded,
    /// All have ended, in whatever way.
    AllEnded,
    /// At least one has failed.
    AnyFailed,
    /// At least one has succeeded.
    AnySucceeded,
}

/// Why a job was not written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JobError {
    /// It was refused before any statement was sent.
    #[error("{0}")]
    Invalid(String),
    /// The statement failed. A value over a limit fails a constraint whose name states the limit.
    #[error(transparent)]
    Database(#[from] sqlx::Error),
}

impl Job {
    /// A job with no payload, one attempt and no timeout.
    pub fn new(name: impl Into<String>, handler: impl Into<String>, when: When) -> Self {
        Self {
            name: name.into(),
            handler: handler.into(),
            when,
            payload: Ok(None),
            timezone: "UTC".into(),
            max_attempts: 1,
            backoff: None,
            timeout: None,
            expires_after: None,
            routing_key: None,
            optional: BTreeMap::new(),
        }
    }

    /// What the handler gets. A value that is not JSON fails [`Jobs::schedule`].
    pub fn payload(self, payload: impl Serialize) -> Self {
        let payload = serde_json::to_string(&payload).map_err(|error| format!("the payload is not JSON: {error}"));
        Self { payload: payload.map(Some), ..self }
    }

    /// The IANA zone of a [`When::Schedule`]. Default UTC.
    pub fn timezone(self, timezone: impl Into<String>) -> Self {
        Self { timezone: timezone.into(), ..self }
    }

    /// How many attempts a run has. Default 1.
    pub fn max_attempts(self, max_attempts: u32) -> Self {
        Self { max_attempts, ..self }
    }

    /// The wait before the first retry. It doubles for each further one.
    pub fn backoff(self, backoff: Duration) -> Self {
        Self { backoff: Some(backoff), ..self }
    }

    /// How long an attempt may take.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// How late a run may still start.
    pub fn expires_after(self, lateness: Duration) -> Self {
        Self { expires_after: Some(lateness), ..self }
    }

    /// Runs with one key run one after another, in order, and usually on the same worker.
    pub fn routing_key(self, key: impl Into<String>) -> Self {
        Self { routing_key: Some(key.into()), ..self }
    }

    /// Among runs that wait for a worker or a limit, higher starts first. Default 0.
    pub fn priority(self, priority: i32) -> Self {
        self.set("priority", priority)
    }

    /// Whom the job works for, in at most 191 characters. Waiting runs of one priority are served tenant by tenant.
    pub fn tenant(self, tenant: impl Into<String>) -> Self {
        self.set("tenant", tenant.into())
    }

    /// Labels for search, bulk actions and alert routes.
    pub fn tags(self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set("tags", json_array(tags))
    }

    /// The calendar that says which days are off.
    pub fn calendar(self, name: impl Into<String>) -> Self {
        self.set("calendar", name.into())
    }

    /// What becomes of an occurrence on a day that the [calendar](Self::calendar) has off. Default [`DayOff::Skip`].
    pub fn day_off(self, rule: DayOff) -> Self {
        let word = match rule {
            DayOff::Skip => "skip",
            DayOff::Next => "next",
            DayOff::Previous => "previous",
        };
        self.set("day_off", word)
    }

    /// Fires only on this working day of each month, by the [calendar](Self::calendar): 1 is the first, -1 the last.
    pub fn working_day(self, day: i32) -> Self {
        self.set("working_day", day)
    }

    /// The jobs that it follows, each as `name` in its line or as `line/name`.
    pub fn depends_on(self, jobs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set("depends_on", json_array(jobs))
    }

    /// What it asks of the jobs that it [depends on](Self::depends_on). Default [`RunIf::AllSucceeded`].
    pub fn run_if(self, condition: RunIf) -> Self {
        let word = match condition {
            RunIf::AllSucceeded => "all_succeeded",
            RunIf::AllEnded => "all_ended",
            RunIf::AnyFailed => "any_failed",
            RunIf::AnySucceeded => "any_succeeded",
        };
        self.set("run_if", word)
    }

    /// Raises an alert if a run has not succeeded this long after its fire time.
    pub fn deadline(self, deadline: Duration) -> Self {
        self.set("deadline", duration_text(deadline))
    }

    /// How many runs in a row must fail before an alert is raised. Default 1.
    pub fn alert_after(self, failures: u32) -> Self {
        self.set("alert_after", failures)
    }

    /// Whether the job has metrics of its own. Default false.
    pub fn metrics(self, wanted: bool) -> Self {
        self.set("metrics", u8::from(wanted))
    }

    fn set(mut self, column: &'static str, value: impl ToString) -> Self {
        self.optional.insert(column, value.to_string());
        self
    }
}

impl Jobs {
    /// The jobs of `line`, in the connection's own schema.
    pub fn new(line: impl Into<String>) -> Self {
        Self { line: line.into(), table: "tickline_jobs".into() }
    }

    /// For Tickline's tables in another schema of the same server.
    #[must_use]
    pub fn schema(self, schema: &str) -> Self {
        Self { table: format!("`{}`.tickline_jobs", schema.replace('`', "``")), ..self }
    }

    /// Adds the job. If the line has one of that name, sets its time, handler, payload, zone, attempts, backoff,
    /// timeout, expiry and routing key, and whatever else `job` sets. It keeps its other columns.
    pub async fn schedule(&self, connection: &mut MySqlConnection, job: Job) -> Result<(), JobError> {
        const COLUMNS: &str = "run_at, run_at_ms, schedule, handler, payload, timezone, max_attempts, backoff, timeout, \
                               expires_after, routing_key";
        if job.optional.get("tenant").is_some_and(|tenant| tenant.chars().count() > TENANT_CHARS) {
            return Err(JobError::Invalid(format!("a tenant has at most {TENANT_CHARS} characters; use a shorter id")));
        }
        let columns: Vec<&str> = COLUMNS.split(", ").chain(job.optional.keys().copied()).collect();
        let updates = columns.iter().map(|column| format!("{column} = VALUES({column})")).collect::<Vec<_>>();
        let statement = format!(
            "{UTC_BEFORE} INSERT {UTC_HINT} INTO {} ({}, line, name) \
             VALUES ({RUN_AT}, {RUN_AT_MS}, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?{}) ON DUPLICATE KEY UPDATE {}",
            self.table,
            columns.join(", "),
            ", ?".repeat(job.optional.len()),
            updates.join(", "),
        );
        let mut query = with_time(statement, job.when)?.bind(job.handler).bind(job.payload.map_err(JobError::Invalid)?);
        query = query.bind(job.timezone).bind(job.max_attempts);
        for duration in [job.backoff, job.timeout, job.expires_after] {
            query = query.bind(duration.map(duration_text));
        }
        query = job.optional.into_values().fold(query.bind(job.routing_key), Query::bind);
        query.bind(&self.line).bind(job.name).execute(connection).await?;
        Ok(())
    }

    /// Moves the job, and tells whether there is one of that name. A one-shot that has fired will fire again.
    pub async fn reschedule(&self, connection: &mut MySqlConnection, name: &str, when: When) -> Result<bool, JobError> {
        let statement = format!(
            "{UTC_BEFORE} UPDATE {UTC_HINT} {} SET run_at = {RUN_AT}, run_at_ms = {RUN_AT_MS}, schedule = ? \
             WHERE line = ? AND name = ?",
            self.table
        );
        let query = with_time(statement, when)?.bind(&self.line).bind(name);
        Ok(query.execute(connection).await?.rows_affected() > 0)
    }

    /// Deletes the job, and tells whether there was one of that name, which may have fired already.
    ///
    /// Its unreleased runs and pending retries are withdrawn. A running attempt goes on to its end.
    pub async fn cancel(&self, connection: &mut MySqlConnection, name: &str) -> Result<bool, JobError> {
        let statement = AssertSqlSafe(format!("DELETE FROM {} WHERE line = ? AND name = ?", self.table));
        Ok(sqlx::query(statement).bind(&self.line).bind(name).execute(connection).await?.rows_affected() > 0)
    }
}

/// Binds the values of [`RUN_AT`] and [`RUN_AT_MS`], and then the schedule.
///
/// A time that fits `run_at` goes there, where programs and services that know no other column look for it.
fn with_time(statement: String, when: When) -> Result<Query<'static, MySql, MySqlArguments>, JobError> {
    let (at, delay, schedule) = match when {
        When::At(time) => {
            let has_fraction = !time.timestamp_subsec_nanos().is_multiple_of(1_000_000);
            (Some(time.timestamp_millis() + i64::from(has_fraction)), None, None)
        }
        When::After(delay) => (None, Some(i64::try_from(whole_millis(delay)).unwrap_or(i64::MAX)), None),
        When::Schedule(schedule) => (None, None, Some(schedule)),
        When::Triggered => (None, None, None),
    };
    let millis = at.unwrap_or_else(|| Utc::now().timestamp_millis().saturating_add(delay.unwrap_or(0)));
    // Outside strict mode the server would store a time that is out of range as zero.
    if !(1000..=LAST_MILLIS).contains(&millis) {
        return Err(JobError::Invalid("a job's time must lie between 1970 and the end of the year 9999".into()));
    }
    let (near, far) = if millis <= LAST_TIMESTAMP { ((at, delay), (None, None)) } else { ((None, None), (at, delay)) };
    let instant = near.0.and_then(DateTime::from_timestamp_millis).map(|time| time.naive_utc());
    let query = sqlx::query(AssertSqlSafe(statement)).bind(instant).bind(near.1.map(|millis| millis * 1000));
    Ok(query.bind(far.0).bind(far.1).bind(schedule))
}

fn json_array(texts: impl IntoIterator<Item = impl Into<String>>) -> serde_json::Value {
    texts.into_iter().map(Into::<String>::into).collect()
}

fn whole_millis(duration: Duration) -> u128 {
    duration.as_nanos().div_ceil(1_000_000)
}

fn duration_text(duration: Duration) -> String {
    match whole_millis(duration) {
        millis if millis.is_multiple_of(1000) => format!("{}s", millis / 1000),
        millis => format!("{millis}ms"),
    }
}
