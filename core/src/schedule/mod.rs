//! When a recurring job fires: cron in three dialects, recurrence rules, `@every` and `@fixed_delay`.
//!
//! A cron text goes through `expression` (which uses `field` and `days`, and `lenient` for what they refuse) to a
//! pattern of wall-clock times, `wall_clock` searches that pattern with no zone, and `placing` puts the result in a zone.
//! A `rule` is another such pattern.

mod cron;
mod days;
mod error;
mod expression;
mod field;
mod interval;
mod lenient;
mod placing;
mod rule;
mod wall_clock;
mod zone;
mod zone_data;

use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};

pub use self::cron::Cron;
use self::error::Problem;
pub use self::error::ScheduleError;
pub use self::rule::Rule;
pub use self::zone::{Zone, parse_timezone};
pub use self::zone_data::ZoneData;
use crate::Time;
pub use crate::vocabulary::Dialect;
use crate::vocabulary::Word;

const MAX_CHARS: usize = 255;
/// 9999-12-31T23:59:59Z: neither RFC 3339 nor MySQL can write a later second.
const LAST_SECOND: i64 = 253_402_300_799;
pub(crate) const NANOSECOND: TimeDelta = TimeDelta::nanoseconds(1);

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
    Rule(Rule),
    /// A fixed rate, counted from the job's `starts_at` or the Unix epoch.
    Every(TimeDelta),
    /// A pause after the end of the last run.
    FixedDelay(TimeDelta),
}

impl Schedule {
    /// Reads a schedule; with no `dialect`, a cron expression's is inferred.
    ///
    /// Cron that is well formed but never fires, such as 30 February, is accepted: [`Self::next_after`] tells.
    pub fn parse(text: &str, dialect: Option<Dialect>) -> Result<Self, ScheduleError> {
        Self::parse_from(text, dialect, &Zone::utc(), None)
    }

    /// As [`Self::parse`], with the zone and the start that a recurrence rule counts from.
    pub fn parse_from(
        text: &str,
        dialect: Option<Dialect>,
        zone: &Zone,
        starts_at: Option<Time>,
    ) -> Result<Self, ScheduleError> {
        let length = text.chars().count();
        if length > MAX_CHARS {
            return Err(Problem::TooLong(length).into());
        }
        let text = text.trim();
        if let Some((_, rule)) = text.split_once(':').filter(|(name, _)| name.eq_ignore_ascii_case("RRULE")) {
            return Ok(Self::Rule(Rule::parse(rule, zone, starts_at)?));
        } else if text.contains('=') && text.to_ascii_uppercase().contains("FREQ=") {
            return Err(Problem::RuleLayout.into());
        } else if !text.starts_with('@') {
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
            Self::Cron(_) | Self::Rule(_) => {
                let after = DateTime::from_timestamp(after.timestamp().clamp(-1, LAST_SECOND), 0)?;
                let next = self.place(|from| self.wall_time_from(from, zone, anchor), after, zone);
                next.filter(|next| !matches!(self, Self::Rule(rule) if rule.until.is_some_and(|until| *next > until)))
            }
            Self::Every(period) => interval::next_after(*period, anchor, after),
            Self::FixedDelay(delay) => after.checked_add_signed(*delay),
        };
        next.filter(|next| next.timestamp() <= LAST_SECOND)
    }

    /// The latest fire time in `floor..=at`; always `None` for `@fixed_delay`.
    ///
    /// It does not step through the occurrences between the two.
    pub fn latest_between(
        &self,
        floor: DateTime<Utc>,
        at: DateTime<Utc>,
        zone: &Zone,
        anchor: Option<DateTime<Utc>>,
    ) -> Option<DateTime<Utc>> {
        let at = at.min(DateTime::from_timestamp(LAST_SECOND, 999_999_999)?);
        match self {
            Self::Cron(_) | Self::Rule(_) => {
                latest_by(floor.max(Time::UNIX_EPOCH), at, |from| self.next_after(from - NANOSECOND, zone, anchor))
            }
            Self::Every(period) => interval::latest_at(*period, anchor, at).filter(|latest| *latest >= floor),
            Self::FixedDelay(_) => None,
        }
    }

    /// The first wall-clock time at or after `from` that the schedule names, even if the zone's clock skips it.
    pub(crate) fn wall_time_from(
        &self,
        from: NaiveDateTime,
        zone: &Zone,
        anchor: Option<Time>,
    ) -> Option<NaiveDateTime> {
        let found = match self {
            Self::Cron(cron) => cron.wall_time_from(from),
            Self::Rule(rule) => rule.wall_time_from(from),
            Self::Every(period) => interval::wall_time_from(*period, anchor, from, zone),
            Self::FixedDelay(_) => None,
        };
        found.filter(|found| found.and_utc().timestamp() <= LAST_SECOND)
    }

    /// The first instant after `after` of the wall-clock times that `search` finds, by this schedule's rule for
    /// daylight saving.
    pub(crate) fn place(
        &self,
        search: impl Fn(NaiveDateTime) -> Option<NaiveDateTime>,
        after: Time,
        zone: &Zone,
    ) -> Option<Time> {
        let follows_elapsed_time = match self {
            Self::Cron(cron) => cron.follows_elapsed_time,
            Self::Rule(rule) => rule.follows_elapsed_time,
            Self::Every(_) | Self::FixedDelay(_) => false,
        };
        placing::next_after(search, follows_elapsed_time, after, zone)
    }
}

/// The last time in `floor..=at`. It bisects with the forward search `first_from`, so the two cannot disagree.
pub(crate) fn latest_by(floor: Time, at: Time, first_from: impl Fn(Time) -> Option<Time>) -> Option<Time> {
    let first_from = |from| (from <= at).then(|| first_from(from))?.filter(|found| *found <= at);
    // No time lies after `clear`.
    let (mut latest, mut clear) = (first_from(floor)?, at);
    while let Some(later) = first_from(latest + NANOSECOND) {
        let middle = later + (clear - later) / 2;
        (latest, clear) = first_from(middle).map_or((later, middle), |found| (found, clear));
    }
    Some(latest)
}
