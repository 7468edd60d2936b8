//! When a recurring job fires: cron in three dialects, `@every` and `@fixed_delay`.
//!
//! A cron text goes through `expression` (which uses `field` and `days`, and `lenient` for what they refuse) to a
//! pattern of wall-clock times, `wall_clock` searches that pattern with no zone, and `cron` places the result in a zone.

mod cron;
mod days;
mod error;
mod expression;
mod field;
mod interval;
mod lenient;
mod wall_clock;
mod zone;
mod zone_data;

use chrono::{DateTime, TimeDelta, Utc};

pub use self::cron::Cron;
use self::error::Problem;
pub use self::error::ScheduleError;
pub use self::zone::{Zone, parse_timezone};
pub use self::zone_data::ZoneData;
pub use crate::vocabulary::Dialect;
use crate::vocabulary::Word;

const MAX_CHARS: usize = 255;
/// 9999-12-31T23:59:59Z: neither RFC 3339 nor MySQL can write a later second.
const LAST_SECOND: i64 = 253_402_300_799;

impl std::str::FromStr for Dialect {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        Self::parse(&text.to_ascii_lowercase()).ok_or_else(|| Problem::UnknownDialect(text.to_owned()).into())
    }
}

/// A parsed `schedule` column.
#[derive(Clone, Debug)]
pub enum Schedule {
    Cron(Cron),
    /// A fixed rate, counted from the job's `starts_at` or the Unix epoch.
    Every(TimeDelta),
    /// A pause after the end of the last run.
    FixedDelay(TimeDelta),
}

impl Schedule {
    /// Reads a schedule; with no `dialect`, a cron expression's is inferred.
    ///
    /// One that is well formed but never fires, such as 30 February, is accepted: [`Self::next_after`] tells.
    pub fn parse(text: &str, dialect: Option<Dialect>) -> Result<Self, ScheduleError> {
        let length = text.chars().count();
        if length > MAX_CHARS {
            return Err(Problem::TooLong(length).into());
        }
        let text = text.trim();
        if !text.starts_with('@') {
            return Ok(Self::Cron(Cron::parse(text, dialect)?));
        }
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let unix = match (word.to_ascii_lowercase().as_str(), rest.trim_start()) {
            ("@every", rest) => return Ok(Self::Every(interval::parse("@every", rest)?)),
            ("@fixed_delay", rest) => return Ok(Self::FixedDelay(interval::parse("@fixed_delay", rest)?)),
            ("@yearly" | "@annually", "") => "0 0 1 1 *",
            ("@monthly", "") => "0 0 1 * *",
            ("@weekly", "") => "0 0 * * 0",
            ("@daily" | "@midnight", "") => "0 0 * * *",
            ("@hourly", "") => "0 * * * *",
            ("@reboot", _) => return Err(Problem::Reboot.into()),
            _ => return Err(Problem::UnknownMacro(text.to_owned()).into()),
        };
        Ok(Self::Cron(Cron::parse(unix, Some(Dialect::Unix))?))
    }

    /// A `quartz` expression in plain syntax, if Quartz reads it otherwise than it looks, or than Tickline does.
    ///
    /// To Quartz `JAN/3` is January alone. Stored jobs have it as every third month, so that stays its meaning here.
    pub fn quartz_reading(text: &str) -> Option<String> {
        let read = |text| expression::Expression::parse(text, Some(Dialect::Quartz)).ok();
        let plain = lenient::quartz(text);
        let theirs = read(&plain.text)?;
        (plain.is_surprising || read(text) != Some(theirs)).then_some(plain.text)
    }

    /// The first fire time strictly after `after`, or `None` when there is none.
    ///
    /// `anchor` is the job's `starts_at`. It is the first occurrence of `@every`, which otherwise counts from the
    /// Unix epoch; the other kinds ignore it. `@fixed_delay` gives `after` plus its delay.
    pub fn next_after(
        &self,
        after: DateTime<Utc>,
        zone: &Zone,
        anchor: Option<DateTime<Utc>>,
    ) -> Option<DateTime<Utc>> {
        let next = match self {
            Self::Cron(cron) => cron.next_after_second(after.timestamp(), zone),
            Self::Every(period) => interval::next_after(*period, anchor, after),
            Self::FixedDelay(delay) => after.checked_add_signed(*delay),
        };
        next.filter(|next| next.timestamp() <= LAST_SECOND)
    }

    /// The latest fire time in `floor..=at`; always `None` for `@fixed_delay`.
    ///
    /// The cost does not depend on how many occurrences lie between the two.
    pub fn latest_between(
        &self,
        floor: DateTime<Utc>,
        at: DateTime<Utc>,
        zone: &Zone,
        anchor: Option<DateTime<Utc>>,
    ) -> Option<DateTime<Utc>> {
        let at = at.min(DateTime::from_timestamp(LAST_SECOND, 999_999_999)?);
        match self {
            Self::Cron(cron) => cron.latest_between(floor, at, zone),
            Self::Every(period) => interval::latest_at(*period, anchor, at).filter(|latest| *latest >= floor),
            Self::FixedDelay(_) => None,
        }
    }
}
