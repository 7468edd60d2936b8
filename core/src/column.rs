//! A column that users write: what it holds, its default, its rule and its help.

use chrono::{NaiveDate, NaiveTime};
use serde::de::IgnoredAny;
use tickline_schemas::{is_line_name, limits};

use crate::check::{self, Cause, Fault};
use crate::excerpt::excerpt;
use crate::vocabulary::Word;
use crate::{Time, duration};

/// In the order of the calendars' `SET` column.
pub const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

const SCRIPT_BYTES: usize = 65_536;
/// What a `TEXT` column holds.
const TEXT_BYTES: usize = 65_535;
const DURATION_CHARS: usize = 40;
/// March 1973. Every time up to the year 5138 is less than this in seconds, and so cannot pass for milliseconds.
const FIRST_MILLIS: i64 = 100_000_000_000;
/// The end of the year 9999.
const LAST_MILLIS: i64 = 253_402_300_799_999;

/// A value that is not NULL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Text(String),
    Number(i64),
    Flag(bool),
    Instant(Time),
    Date(NaiveDate),
}

/// What a column holds. The API, the job file, the command line and the console each know how to take every shape.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// A line's name.
    Line,
    /// What a job, a handler or a calendar is called.
    Name,
    /// Text of at most this many characters.
    Text(usize),
    /// Prose.
    Long,
    Script,
    /// Any JSON, kept as it was written.
    Json,
    /// A JSON array of strings.
    Names,
    /// Some of [`WEEKDAYS`], with commas between them.
    Weekdays,
    /// One of these.
    Choice(fn() -> Vec<&'static str>),
    Duration,
    /// From the first to the second.
    Number(i32, i32),
    Flag,
    /// A `TIMESTAMP`.
    Instant,
    /// A time in Unix milliseconds.
    Millis,
    Date,
}

/// For [`Shape::Choice`].
pub fn words<W: Word>() -> Vec<&'static str> {
    W::ALL.iter().map(|word| word.as_str()).collect()
}

/// A rule beyond a shape's: which values it refuses, and why, in words that follow the column's name.
pub type Refusal = (fn(&Cell) -> bool, &'static str);

#[derive(Debug)]
pub struct Column {
    pub name: &'static str,
    pub shape: Shape,
    /// As MySQL prints it; `None` is NULL.
    pub default: Option<&'static str>,
    pub is_required: bool,
    pub refuses: Option<Refusal>,
    /// Whether it has a say in when a schedule fires.
    pub is_timing: bool,
    pub help: &'static str,
    /// In place of `help` on the command line, and in the OpenAPI document.
    pub flag_help: Option<&'static str>,
    pub api_help: Option<&'static str>,
    /// What the command line's help calls the value, if not after its shape.
    pub placeholder: Option<&'static str>,
}

impl Column {
    /// A column that is NULL by default, or false if it is a flag.
    pub const fn new(name: &'static str, shape: Shape) -> Self {
        Self {
            name,
            shape,
            default: if matches!(shape, Shape::Flag) { Some("0") } else { None },
            is_required: false,
            refuses: None,
            is_timing: false,
            help: "",
            flag_help: None,
            api_help: None,
            placeholder: None,
        }
    }

    pub const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub const fn refusing(self, is_wrong: fn(&Cell) -> bool, why: &'static str) -> Self {
        Self { refuses: Some((is_wrong, why)), ..self }
    }

    pub const fn timing(self) -> Self {
        Self { is_timing: true, ..self }
    }

    pub const fn flag_help(self, text: &'static str) -> Self {
        Self { flag_help: Some(text), ..self }
    }

    pub const fn api_help(self, text: &'static str) -> Self {
        Self { api_help: Some(text), ..self }
    }

    pub const fn placeholder(self, word: &'static str) -> Self {
        Self { placeholder: Some(word), ..self }
    }

    /// Whether it is worth leaving unread where it is not needed.
    pub fn is_large(&self) -> bool {
        matches!(self.shape, Shape::Long | Shape::Script | Shape::Json)
    }

    pub fn default_cell(&self) -> Option<Cell> {
        self.parse(self.default?)
    }

    /// The value that MySQL printed as `text`, or `None` for the default.
    pub fn read(&self, text: &str) -> Option<Cell> {
        self.parse(Some(text).filter(|text| Some(*text) != self.default)?)
    }

    fn parse(&self, text: &str) -> Option<Cell> {
        Some(match self.shape {
            Shape::Number(..) | Shape::Millis => Cell::Number(text.parse().ok()?),
            Shape::Flag => Cell::Flag(text != "0"),
            Shape::Instant => Cell::Instant(instant(text)),
            Shape::Date => Cell::Date(text.parse().unwrap_or_default()),
            _ => Cell::Text(text.to_owned()),
        })
    }

    /// Refuses a value that is wrong whatever the other columns hold.
    pub fn check(&self, cell: &Cell) -> Result<(), Fault> {
        if let Some((is_wrong, why)) = self.refuses {
            self.refuse_if(is_wrong(cell), || why.to_owned())?;
        }
        match (self.shape, cell) {
            (_, Cell::Text(text)) => self.check_text(text),
            (Shape::Number(least, most), Cell::Number(number)) => {
                self.refuse_if(!(least.into()..=most.into()).contains(number), || format!("is {least} to {most}"))
            }
            (Shape::Millis, Cell::Number(millis)) => {
                let seconds =
                    || format!("is {millis}, which is before 1973; if that is in seconds, multiply it by 1000");
                self.refuse_if(*millis < FIRST_MILLIS, seconds)?;
                self.refuse_if(*millis > LAST_MILLIS, || {
                    format!("is {millis}, which as milliseconds is after the year 9999")
                })
            }
            (_, Cell::Instant(at)) => {
                self.refuse_if(at.timestamp_subsec_nanos() % 1_000_000 != 0, || "is finer than 1 ms".into())?;
                check::storable(self.name, *at)
            }
            _ => Ok(()),
        }
    }

    fn check_text(&self, text: &str) -> Result<(), Fault> {
        let within = |count: usize, unit: &str, most: usize| {
            self.refuse_if(count > most, || format!("has {count} {unit}; at most {most} are allowed"))
        };
        let chars = |most| within(text.chars().count(), "characters", most);
        match self.shape {
            Shape::Line => {
                self.refuse_if(!is_line_name(text), || "must be 1 to 63 lower-case letters, digits or hyphens".into())
            }
            Shape::Name => {
                self.refuse_if(text.is_empty(), || "is empty".into())?;
                let is_odd = text.trim_matches(' ') != text || text.contains(char::is_control);
                self.refuse_if(is_odd, || "has a space at one end, or a control character".into())?;
                chars(limits::NAME_CHARS)
            }
            Shape::Text(most) => chars(most),
            Shape::Long => within(text.len(), "bytes", TEXT_BYTES),
            Shape::Script => within(text.len(), "bytes", SCRIPT_BYTES),
            Shape::Json => json(self.name, text),
            Shape::Names => names(self.name, text).and_then(|_| within(text.len(), "bytes", TEXT_BYTES)),
            Shape::Weekdays => text.split_terminator(',').try_for_each(|day| choice(self.name, day, &WEEKDAYS)),
            Shape::Choice(allowed) => choice(self.name, text, &allowed()),
            Shape::Duration => span(self.name, text).and_then(|_| chars(DURATION_CHARS)),
            Shape::Number(..) | Shape::Flag | Shape::Instant | Shape::Millis | Shape::Date => Ok(()),
        }
    }

    fn refuse_if(&self, is_wrong: bool, why: impl FnOnce() -> String) -> Result<(), Fault> {
        if is_wrong { Err(Fault::new(self.name, format!("{} {}", self.name, why()))) } else { Ok(()) }
    }
}

/// A time as MySQL prints it. The zero date, which a session without strict mode can store and sqlx refuses, reads as
/// 1970-01-01: one user's row must not fail the read of a whole batch.
pub fn instant(text: &str) -> Time {
    let (day, time) = text.split_once(' ').unwrap_or_default();
    day.parse::<NaiveDate>().unwrap_or_default().and_time(time.parse::<NaiveTime>().unwrap_or_default()).and_utc()
}

pub(crate) fn json(column: &'static str, text: &str) -> Result<(), Fault> {
    let fault = |why: String| Fault::new(column, format!("{column} {why}"));
    if text.len() > limits::PAYLOAD_BYTES {
        return Err(fault(format!("has {} bytes; at most 256 KiB are allowed", text.len())));
    }
    serde_json::from_str::<IgnoredAny>(text)
        .map_err(|error| Fault { cause: Cause::NotJson, ..fault(format!("is not JSON: {error}")) })?;
    match limits::json_depth(text) {
        ..=limits::PAYLOAD_DEPTH => Ok(()),
        depth => Err(fault(format!("is {depth} levels deep; at most {} are allowed", limits::PAYLOAD_DEPTH))),
    }
}

pub(crate) fn names(column: &'static str, text: &str) -> Result<Vec<String>, Fault> {
    let wanted = match column {
        "tags" => r#"must be a JSON array of strings, such as ["finance", "nightly"]"#,
        _ => r#"must be a JSON array of job names, such as ["import", "other-line/job"]"#,
    };
    serde_json::from_str(text).map_err(|_| Fault::new(column, format!("{column} {} {wanted}", excerpt(text))))
}

pub(crate) fn span(column: &'static str, text: &str) -> Result<chrono::TimeDelta, Fault> {
    duration::parse(text).map_err(|error| Fault::new(column, format!("{column}: {error}")))
}

/// MySQL ignores trailing spaces when it checks the column.
pub(crate) fn choice(column: &'static str, text: &str, allowed: &[&str]) -> Result<(), Fault> {
    let unknown = || Fault::new(column, format!("{column} is {}; allowed: {}", excerpt(text), allowed.join(", ")));
    allowed.contains(&text.trim_end()).then_some(()).ok_or_else(unknown)
}
