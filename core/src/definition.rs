//! A job as its user wrote it, and the one declaration of its columns.
//!
//! To add a column, write its migration and its entry below. The row's read and write, the stored version and its hash,
//! the API and its OpenAPI schema, the job file's key, the flag and the console's field all follow from the entry.

use std::fmt;

use serde::{Deserialize, Serialize};
use tickline_schemas::{is_line_name, key, limits};
use xxhash_rust::xxh3::Xxh3;

use crate::column::Shape::{Choice, Duration, Flag, Instant, Json, Long, Millis, Name, Names, Number, Script, Text};
use crate::column::{Cell, Column, words};
use crate::schedule::Schedule;
use crate::table::{self, Record, Table};
use crate::vocabulary::{DayOff, Dialect, Misfire, Overlap, RunIf};
use crate::{Time, check};

/// A job's identity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JobId {
    pub line: String,
    pub name: String,
}

impl JobId {
    pub fn new(line: &str, name: &str) -> Self {
        Self { line: line.to_owned(), name: name.to_owned() }
    }

    /// Reads `name` or `line/name` as a job of `own_line` writes it. A name with a slash needs its line in front.
    pub fn parse_in(own_line: &str, text: &str) -> Self {
        match text.split_once('/') {
            Some((line, name)) if is_line_name(line) => Self::new(line, name),
            _ => Self::new(own_line, text),
        }
    }

    /// The key of this job's occurrence at `fire_at`.
    pub fn key(&self, fire_at: Time) -> String {
        key::occurrence(&self.line, &self.name, fire_at)
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.line, self.name)
    }
}

/// Each entry reads `name: type = Shape, "help", further(…), …;`, with any of [`Column`]'s builders at its end.
macro_rules! columns {
    ($($(#[$meta:meta])* $name:ident: $type:ty = $shape:expr, $help:literal $(, $with:ident($($value:expr),*))*;)+) => {
        /// The users' columns of `tickline_jobs`, unchecked. A column at its default is unset.
        ///
        /// Its JSON is stored with each version and feeds the stored hash. So a field keeps its name and its place
        /// among the others. An unset one is left out, which is why a new column changes no hash.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Definition {
            $(#[doc = $help] #[serde(skip_serializing_if = "Field::is_unset")] $(#[$meta])* pub $name: $type,)+
        }

        pub(crate) const KEY_AND_COLUMNS: &[Column] = &[
            table::LINE,
            // A URL cannot hold such a segment, so the API could never reach the job.
            table::NAME.refusing(|name| matches!(name, Cell::Text(name) if name == "." || name == ".."), "cannot be . or .."),
            $(Column { help: $help, ..Column::new(stringify!($name), $shape) }$(.$with($($value),*))*,)+
        ];

        impl Definition {
            /// `None` at the default.
            pub fn get(&self, column: &Column) -> Option<Cell> {
                match column.name {
                    $(stringify!($name) => self.$name.cell(),)+
                    _ => None,
                }
            }

            pub fn set(&mut self, column: &Column, cell: Option<Cell>) {
                let cell = cell.filter(|cell| Some(cell) != column.default_cell().as_ref());
                match column.name {
                    $(stringify!($name) => self.$name = cell.map(Field::of).unwrap_or_default(),)+
                    _ => {}
                }
            }
        }
    };
}

columns! {
    handler: String = Name, "What a worker runs; a new job needs one", required();
    /// Stored beside the JSON, so that it stays as it was written and can be left unread.
    #[serde(skip)]
    payload: Option<String> = Json, "JSON for the handler", flag_help("JSON, or @FILE");
    schedule: Option<String> = Text(255), "Cron, @daily, @every 90s, @fixed_delay 90s or an RRULE",
        timing(),
        placeholder("EXPR"),
        flag_help("Cron, '@daily', '@every 90s', '@fixed_delay 90s' or 'RRULE:FREQ=WEEKLY;INTERVAL=2'"),
        api_help("Cron, `@daily`, `@every 90s`, `@fixed_delay 90s`, or a rule such as `RRULE:FREQ=WEEKLY;INTERVAL=2`.");
    run_at: Option<Time> = Instant, "One shot",
        flag_help("One shot: RFC 3339, now, or +30m"),
        api_help("One shot; not with `schedule`."),
        refusing(
            |at| matches!(at, Cell::Instant(at) if at.timestamp() > check::last_timestamp().timestamp()),
            "is after 2038-01-19, which it cannot hold; use run_at_ms"
        );
    run_at_ms: Option<i64> = Millis, "One shot, up to the year 9999",
        flag_help("One shot, up to the year 9999: Unix milliseconds, or a time as for --run-at"),
        api_help("One shot, in Unix milliseconds, up to the year 9999; not with `run_at` or `schedule`.");
    timezone: Option<String> = Text(100), "The IANA zone of the schedule and the calendar",
        or("UTC"),
        timing(),
        placeholder("ZONE"),
        api_help("An IANA name, UTC by default.");
    dialect: Option<String> = Choice(words::<Dialect>), "How to read cron; inferred when empty",
        timing(),
        flag_help("How to read cron [default: inferred from the expression]"),
        api_help("`unix`, `quartz` or `spring`; inferred by default.");
    starts_at: Option<Time> = Instant, "When the schedule starts to apply", timing();
    ends_at: Option<Time> = Instant, "When it stops", timing();
    calendar: Option<String> = Name, "Fire only on this calendar's working days", timing(), placeholder("NAME");
    day_off: Option<String> = Choice(words::<DayOff>), "For an occurrence on a day that the calendar has off",
        or("skip"),
        timing(),
        api_help("`skip` (the default) drops it; `next` and `previous` move it to that working day.");
    working_day: Option<i64> = Number(-31, 31), "Fire only on the month's nth working day; -1 is the last",
        timing(),
        refusing(|day| *day == Cell::Number(0), "is 0; the first working day is 1, and the last is -1");
    jitter: Option<String> = Duration, "Start up to this much later, to spread load",
        api_help("A duration such as `500ms`, `30s` or `1h30m`, as are `timeout`, `backoff` and `expires_after`.");
    timeout: Option<String> = Duration, "The longest that one attempt may take";
    max_attempts: Option<i64> = Number(1, i32::MAX), "Attempts in all, the first included", or("1");
    backoff: Option<String> = Duration, "The wait before the first retry; it doubles";
    expires_after: Option<String> = Duration, "Do not start a run that is later than this";
    misfire: Option<String> = Choice(words::<Misfire>), "For occurrences over a minute late",
        or("fire_once"),
        api_help("`fire_once` (the default), `skip` or `catch_up`.");
    overlap: Option<String> = Choice(words::<Overlap>), "For an occurrence while an earlier one has not ended",
        or("allow"),
        api_help("`allow` (the default), `skip`, `queue` or `replace`.");
    routing_key: Option<String> = Text(255), "Runs with one key go one at a time, in order", placeholder("KEY");
    priority: Option<i64> = Number(i32::MIN, i32::MAX), "Among runs that wait, higher starts first", or("0");
    tenant: Option<String> = Text(191), "Whom it is for; waiting runs are served tenant by tenant", placeholder("NAME");
    shards: Option<i64> = Number(1, limits::SHARDS.cast_signed()), "This many runs for each occurrence";
    broadcast: bool = Flag, "One run on each worker";
    depends_on: Option<String> = Names, "Its parents, each as name or line/name",
        placeholder("JOB"),
        flag_help("A parent, as NAME or LINE/NAME; may be repeated"),
        api_help("Each as `name` or `line/name`.");
    run_if: Option<String> = Choice(words::<RunIf>), "What its parents must have done",
        or("all_succeeded"),
        api_help("`all_succeeded` (the default), `all_ended`, `any_failed` or `any_succeeded`.");
    script: Option<String> = Script, "For a worker that runs scripts",
        flag_help("Text, or @FILE, for a worker that runs scripts"),
        api_help("Only an admin may change it.");
    paused: bool = Flag, "Plan no runs";
    description: Option<String> = Long, "What it is for";
    owner: Option<String> = Text(255), "Who looks after it";
    tags: Option<String> = Names, "Labels for search, bulk actions and alert routes",
        placeholder("TAG"),
        flag_help("A label for search, bulk actions and alert routes; may be repeated");
    deadline: Option<String> = Duration, "Alert if an occurrence has not succeeded this long after its fire time";
    alert_after: Option<i64> = Number(1, 1000), "Alert only from this many failed runs in a row", or("1");
    metrics: bool = Flag, "Export its last success and its last duration as metrics";
    managed_by: Option<String> = Text(255), "The job file that it comes from";
}

/// A type that a field of [`Definition`] can have. Its default stands for the column's.
trait Field: Default + PartialEq {
    fn of(cell: Cell) -> Self;

    fn cell(&self) -> Option<Cell>;

    fn is_unset(&self) -> bool {
        *self == Self::default()
    }
}

macro_rules! fields {
    ($($type:ty: $variant:ident),+) => {
        $(impl Field for $type {
            fn of(cell: Cell) -> Self {
                if let Cell::$variant(value) = cell { value.into() } else { Self::default() }
            }

            fn cell(&self) -> Option<Cell> {
                Option::from(self.to_owned()).filter(|_| !self.is_unset()).map(Cell::$variant)
            }
        })+
    };
}
fields!(String: Text, Option<String>: Text, Option<i64>: Number, Option<Time>: Instant, bool: Flag);

impl Definition {
    /// In the order of the fields.
    pub const COLUMNS: &[Column] = KEY_AND_COLUMNS.split_at(2).1;

    pub fn of(job: &Record) -> Self {
        let mut definition = Self::default();
        Self::COLUMNS.iter().for_each(|column| definition.set(column, job.cells.get(column.name).cloned()));
        definition
    }

    /// The row of a job with this definition.
    pub fn record(&self, id: &JobId) -> Record {
        let cells = Self::COLUMNS.iter().filter_map(|column| Some((column.name, self.get(column)?)));
        let key = [("line", Cell::Text(id.line.clone())), ("name", Cell::Text(id.name.clone()))];
        Record { table: Table::Jobs, cells: cells.chain(key).collect() }
    }

    /// A one-shot's fire time, whichever column has it.
    pub fn once_at(&self) -> Option<Time> {
        self.run_at.or_else(|| Time::from_timestamp_millis(self.run_at_ms?))
    }

    /// None if the column is not a list of strings, which makes the job invalid.
    pub fn tag_list(&self) -> Vec<String> {
        self.tags.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// Everything but the payload.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Changes with any column, and with a renaming.
    pub fn hash(&self, id: &JobId) -> u64 {
        let mut hasher = Xxh3::new();
        for part in [&id.line, &id.name, &self.to_json(), self.payload.as_deref().unwrap_or_default()] {
            hasher.update(part.as_bytes());
            hasher.update(&[0]);
        }
        hasher.digest()
    }

    /// The size of what travels with each run.
    pub fn bytes(&self) -> usize {
        [&self.payload, &self.script].into_iter().flatten().map(String::len).sum()
    }

    /// Whether the job runs a fixed time after its last run has ended.
    pub fn is_fixed_delay(&self) -> bool {
        let named = self.schedule.as_deref().filter(|text| text.contains('@'));
        named.is_some_and(|text| matches!(Schedule::parse(text, None), Ok(Schedule::FixedDelay(_))))
    }

    /// Whether both have the same fire times.
    pub fn has_timing_of(&self, other: &Self) -> bool {
        let is_same = |column| self.get(column) == other.get(column);
        std::ptr::eq(self, other)
            || (self.once_at() == other.once_at()
                && Self::COLUMNS.iter().filter(|column| column.is_timing).all(is_same))
    }
}
