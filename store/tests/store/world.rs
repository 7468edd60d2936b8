//! A schema, a clock that tests move, a user's SQL session, and the services' passes with two lists in Kafka's place.

use std::collections::HashMap;
use std::sync::Mutex;

use chrono::TimeDelta;
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection, Row};
use tickline_core::Time;
use tickline_core::queue::Turns;
use tickline_core::vocabulary::State;
use tickline_devstack::testing::{self, TestDatabase};
use tickline_schemas::{Control, Delivery, Run};
use tickline_store::{BATCH_ROWS, Outbound, Store, SweepCursor, Traffic};

/// The line of every job that names none.
pub(crate) const LINE: &str = "shop";
pub(crate) const HORIZON: TimeDelta = TimeDelta::seconds(60);
pub(crate) const DAY: i64 = 86_400;
/// Monday, 7 January 2030, at midnight UTC.
const START: i64 = 1_893_974_400;

/// Making the tables takes longer than most tests, so a test that has passed leaves them to the next.
static SPARE: Mutex<Vec<TestDatabase>> = Mutex::new(Vec::new());

/// This many seconds after the start of every test.
pub(crate) fn time(seconds: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::seconds(START + seconds)
}

/// As [`time`], for a statement.
pub(crate) fn at(seconds: i64) -> String {
    format!("FROM_UNIXTIME({})", START + seconds)
}

pub(crate) fn key(name: &str, seconds: i64) -> String {
    tickline_schemas::key::occurrence(LINE, name, time(seconds))
}

pub(crate) fn delivery(run: &Run) -> Delivery {
    Delivery { key: run.key.clone(), delivery: run.delivery }
}

/// Each run as `name@seconds`, and what its key adds to that.
pub(crate) fn labels(runs: &[Run]) -> Vec<String> {
    let label = |run: &Run| {
        let suffix = run.key.rsplit_once('Z').map_or("", |(_, suffix)| suffix);
        format!("{}@{}{suffix}", run.name, (run.fire_at - time(0)).num_seconds())
    };
    runs.iter().map(label).collect()
}

/// Any text as a literal.
pub(crate) fn text(value: &str) -> String {
    format!("_utf8mb4 x'{}'", value.bytes().map(|byte| format!("{byte:02x}")).collect::<String>())
}

/// A session of the application.
pub(crate) struct User(MySqlConnection);

impl User {
    pub(crate) async fn connect(url: &str) -> Self {
        Self(MySqlConnection::connect(url).await.unwrap())
    }

    /// Each row with a space between its columns, and NULL as `-`.
    pub(crate) async fn try_rows(&mut self, statement: &str) -> Result<Vec<String>, String> {
        let rows = self.0.fetch_all(AssertSqlSafe(statement)).await.map_err(|error| error.to_string())?;
        let line = |row: &sqlx::mysql::MySqlRow| {
            let cell = |index| row.try_get_unchecked::<Option<&str>, _>(index).unwrap().unwrap_or("-");
            (0..row.len()).map(cell).collect::<Vec<_>>().join(" ")
        };
        Ok(rows.iter().map(line).collect())
    }

    pub(crate) async fn rows(&mut self, statement: &str) -> Vec<String> {
        self.try_rows(statement).await.unwrap_or_else(|error| panic!("{statement:.500}: {error}"))
    }

    /// Sets what `NOW()` and the columns' defaults give on this MySQL connection.
    pub(crate) async fn set_clock(&mut self, now: Time) {
        self.rows(&format!("SET timestamp = {}.{:03}", now.timestamp(), now.timestamp_subsec_millis())).await;
    }
}

pub(crate) struct World {
    pub(crate) database: TestDatabase,
    pub(crate) store: Store,
    pub(crate) user: User,
    pub(crate) now: Time,
    pub(crate) traffic: Traffic,
    /// The delay buckets.
    pub(crate) delayed: Vec<Outbound>,
    /// Past the gate, and not yet taken by a worker.
    pub(crate) released: Vec<Outbound>,
    pub(crate) controls: Vec<Control>,
    turns: HashMap<String, Turns>,
}

impl World {
    pub(crate) async fn new() -> Self {
        let spare = SPARE.lock().unwrap().pop();
        let database = match spare {
            Some(database) => database,
            None => testing::database().await,
        };
        tickline_store::migrate(database.url()).await.unwrap();
        let mut user = User::connect(database.url()).await;
        let tables = "SELECT CONCAT('DELETE FROM ', table_name, ';') FROM information_schema.tables WHERE \
                      table_schema = DATABASE() AND table_type = 'BASE TABLE' AND table_name <> 'tickline_migrations'";
        let deletes = user.rows(tables).await.concat();
        user.rows(&format!("BEGIN; {deletes} COMMIT")).await;
        let store = Store::connect(database.url()).await.unwrap();
        Self {
            database,
            store,
            user,
            now: time(0),
            traffic: Traffic::Usual,
            delayed: Vec::new(),
            released: Vec::new(),
            controls: Vec::new(),
            turns: HashMap::new(),
        }
    }

    /// Runs a user's statement at the present time.
    pub(crate) async fn sql(&mut self, statement: &str) -> Vec<String> {
        self.user.set_clock(self.now).await;
        self.user.rows(statement).await
    }

    /// The one row that a query gives.
    pub(crate) async fn one(&mut self, query: &str) -> String {
        let mut rows = self.sql(query).await;
        assert_eq!(rows.len(), 1, "{query}: {rows:?}");
        rows.remove(0)
    }

    /// Inserts a job with the handler `work`. `columns` is like `schedule = '@daily', paused = 1`.
    pub(crate) async fn job(&mut self, name: &str, columns: &str) {
        let comma = if columns.is_empty() { "" } else { "," };
        let name = text(name);
        self.sql(&format!(
            "INSERT INTO tickline_jobs SET line = '{LINE}', name = {name}, handler = 'work'{comma} {columns}"
        ))
        .await;
    }

    pub(crate) async fn edit(&mut self, name: &str, columns: &str) {
        self.sql(&format!("UPDATE tickline_jobs SET {columns} WHERE name = {}", text(name))).await;
    }

    pub(crate) async fn delete(&mut self, name: &str) {
        self.sql(&format!("DELETE FROM tickline_jobs WHERE name = {}", text(name))).await;
    }

    /// The job's state, and its error if it has one.
    pub(crate) async fn status(&mut self, name: &str) -> String {
        self.one(&format!("SELECT CONCAT_WS(' ', state, error) FROM tickline_jobs WHERE name = {}", text(name))).await
    }

    /// The job's occurrences as `seconds state reason`, and a skipped stretch as `first..last state reason`.
    pub(crate) async fn history(&mut self, name: &str) -> Vec<String> {
        let since = |column| format!("TIMESTAMPDIFF(SECOND, {}, {column})", at(0));
        self.sql(&format!(
            "SELECT CONCAT_WS(' ', CONCAT_WS('..', {}, {}), state, reason) FROM tickline_run_history \
             WHERE name = {} AND kind = 'job' ORDER BY fire_at, run_key",
            since("fire_at"),
            since("skipped_until"),
            text(name)
        ))
        .await
    }

    /// Some columns of one run's history.
    pub(crate) async fn show(&mut self, key: &str, columns: &str) -> String {
        self.one(&format!("SELECT {columns} FROM tickline_run_history WHERE run_key = {}", text(key))).await
    }

    /// Makes a request, lets the services work, and returns its state and outcome.
    pub(crate) async fn request(&mut self, columns: &str) -> String {
        self.sql(&format!("INSERT INTO tickline_requests SET line = '{LINE}', {columns}")).await;
        self.work().await;
        self.one("SELECT state, outcome FROM tickline_requests ORDER BY id DESC LIMIT 1").await
    }

    /// Moves the clock with every service away.
    pub(crate) fn jump_to(&mut self, seconds: i64) {
        assert!(time(seconds) >= self.now, "time runs forwards");
        self.now = time(seconds);
    }

    /// Moves the clock, lets the services work, and returns what workers get.
    pub(crate) async fn runs_at(&mut self, seconds: i64) -> Vec<Run> {
        self.jump_to(seconds);
        self.work().await;
        self.take()
    }

    /// As [`Self::runs_at`], where exactly one run must come.
    pub(crate) async fn run_at(&mut self, seconds: i64) -> Run {
        let mut runs = self.runs_at(seconds).await;
        assert_eq!(runs.len(), 1, "at {seconds} s: {:?}", labels(&runs));
        runs.remove(0)
    }

    /// As [`Self::runs_at`], where none must come.
    pub(crate) async fn nothing_at(&mut self, seconds: i64) {
        assert_eq!(labels(&self.runs_at(seconds).await), [""; 0], "at {seconds} s");
    }

    /// The released runs whose time has come, the earliest first.
    pub(crate) fn take(&mut self) -> Vec<Run> {
        let now = self.now;
        let mut runs: Vec<Run> = self.released.extract_if(.., |out| out.release_at <= now).map(|out| out.run).collect();
        assert!(runs.iter().all(|run| run.fire_at <= now), "a run is early: {:?}", labels(&runs));
        runs.sort_by(|a, b| (a.fire_at, &a.name, a.shard, &a.key).cmp(&(b.fire_at, &b.name, b.shard, &b.key)));
        runs
    }

    /// Every service's passes, until none has anything left to do at the present time.
    pub(crate) async fn work(&mut self) {
        for _ in 0..100 {
            let passes = [self.scan().await, self.serve_requests().await, self.gate().await, self.admit().await];
            if !self.settle().await && !passes.contains(&true) {
                return;
            }
        }
        panic!("the services never come to rest");
    }

    /// The scanner's pass. Like the other passes, it returns whether it did anything.
    pub(crate) async fn scan(&mut self) -> bool {
        let (store, now, mut busy, mut lines) = (self.store.clone(), self.now, false, Vec::new());
        for (line, due) in store.lines_to_plan().await.unwrap() {
            let (mut after, mut more) = (None, due.is_some_and(|at| at <= now));
            while more {
                store.ensure_line(&line).await.unwrap();
                let planned = store.plan_due(&line, after.as_ref(), BATCH_ROWS, HORIZON, now).await.unwrap();
                busy |= planned.jobs > 0;
                self.delayed.extend(planned.outbound);
                (more, after) = (planned.more.is_some(), planned.more);
            }
            lines.push(line);
        }
        store.mark_planned(&lines.iter().map(String::as_str).collect::<Vec<_>>(), now).await.unwrap();
        let mut stale = store.jobs_with_edited_calendars().await.unwrap();
        stale.extend(store.sweep_dependents(&mut SweepCursor::default(), now).await.unwrap());
        for job in stale {
            busy |= self.replan(&job.line, &[job.name]).await;
        }
        for (line, ..) in store.lines_with(&[State::Sent]).await.unwrap() {
            let overdue = store.overdue(&line, BATCH_ROWS, now).await.unwrap();
            if !overdue.is_empty() {
                let resent = store.resend(&line, &overdue, now).await.unwrap();
                busy |= !(resent.outbound.is_empty() && resent.changed.is_empty() && resent.ended.is_empty());
                self.delayed.extend(resent.outbound);
                self.replan(&line, &resent.changed).await;
            }
        }
        busy
    }

    pub(crate) async fn replan(&mut self, line: &str, names: &[String]) -> bool {
        let planned = self.store.replan(line, names, HORIZON, self.now).await.unwrap();
        self.delayed.extend(planned.outbound);
        planned.jobs > 0
    }

    async fn serve_requests(&mut self) -> bool {
        let lines = self.store.lines_with_requests().await.unwrap();
        for line in &lines {
            for id in self.store.pending_requests(line).await.unwrap() {
                self.store.carry_out(id, self.now).await.unwrap();
            }
        }
        !lines.is_empty()
    }

    /// Offers the gate each record that is due within a second.
    pub(crate) async fn gate(&mut self) -> bool {
        let soon = self.now + TimeDelta::seconds(1);
        let mut due: Vec<Outbound> = self.delayed.extract_if(.., |out| out.release_at <= soon).collect();
        due.sort_by(|a, b| a.run.line.cmp(&b.run.line));
        for records in due.chunk_by(|a, b| a.run.line == b.run.line) {
            let offered: Vec<Delivery> = records.iter().map(|out| delivery(&out.run)).collect();
            let gated =
                self.store.release_at_gate(&records[0].run.line, &offered, self.traffic, self.now).await.unwrap();
            let record = |passed| records[offered.iter().position(|one| one == passed).unwrap()].clone();
            self.publish(gated.released.iter().map(record).collect(), gated.tracked).await;
        }
        !due.is_empty()
    }

    pub(crate) async fn admit(&mut self) -> bool {
        let mut busy = false;
        for (line, due) in self.store.lines_to_admit(self.now).await.unwrap() {
            if due <= self.now {
                let admitted =
                    self.store.admit(&line, self.turns.entry(line.clone()).or_default(), self.now).await.unwrap();
                busy |= admitted.more || !admitted.outbound.is_empty() || !admitted.ended.is_empty();
                self.publish(admitted.outbound, admitted.tracked).await;
            }
        }
        busy
    }

    pub(crate) async fn settle(&mut self) -> bool {
        let lines = self.store.lines_to_settle().await.unwrap();
        for line in &lines {
            self.controls.extend(self.store.settle(line, self.now).await.unwrap().controls);
        }
        !lines.is_empty()
    }

    /// The tracker's pass over a flood's releases.
    pub(crate) async fn copy_bulk_releases(&mut self) {
        while let Some((id, _)) =
            self.store.next_bulk_release(self.now).await.unwrap().filter(|(_, due_at)| *due_at <= self.now)
        {
            assert!(self.store.copy_bulk_release(id).await.unwrap());
        }
    }

    async fn publish(&mut self, records: Vec<Outbound>, tracked: bool) {
        if !tracked {
            let published: Vec<Delivery> = records.iter().map(|out| delivery(&out.run)).collect();
            self.store.mark_delivered(&published, self.now).await.unwrap();
        }
        self.released.extend(records);
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            SPARE.lock().unwrap().push(self.database.clone());
        }
    }
}
