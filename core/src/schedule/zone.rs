//! Time zones: their names, with advice for the usual mistakes, and what their clocks show.

use std::fmt;

use chrono::{DateTime, FixedOffset, NaiveDateTime, TimeDelta};
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::{NANOSECOND, Problem, ScheduleError, ZoneData};
use crate::Time;

const USE_A_NAME: &str = "use an IANA name such as `Asia/Shanghai`, `America/New_York` or `UTC`";

/// A time zone, with its rules as the [`ZoneData`] in use has them.
#[derive(Clone, Debug)]
pub struct Zone {
    name: String,
    rules: TimeZone,
}

/// When a zone's clock shows some time.
pub(super) enum Shown {
    Once(Time),
    /// The clock jumps over it at this instant.
    Never(Time),
    Twice(Fold),
}

/// A stretch that the clock shows twice: at the instant `set_back` it goes from `end` to `start`.
pub(super) struct Fold {
    pub(super) start: NaiveDateTime,
    pub(super) end: NaiveDateTime,
    pub(super) set_back: Time,
}

impl Fold {
    pub(super) fn first(&self, local: NaiveDateTime) -> Time {
        self.set_back - (self.end - local)
    }

    pub(super) fn second(&self, local: NaiveDateTime) -> Time {
        self.set_back + (local - self.start)
    }
}

impl Zone {
    pub fn utc() -> Self {
        Self { name: "UTC".to_owned(), rules: TimeZone::UTC }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the zone's clock shows at an instant.
    pub fn clock_at(&self, at: Time) -> DateTime<FixedOffset> {
        let offset = FixedOffset::east_opt(self.rules.to_offset(timestamp(at)).seconds());
        offset.map_or(at.fixed_offset(), |offset| at.with_timezone(&offset))
    }

    /// When the clock first shows `local` or, if it skips that, a later time.
    pub fn reaches(&self, local: NaiveDateTime) -> Time {
        match self.shows(local) {
            Shown::Once(at) | Shown::Never(at) => at,
            Shown::Twice(fold) => fold.first(local),
        }
    }

    /// The first wall-clock time that the clock passes from `at` on, be it by jumping over it.
    pub(crate) fn passes_from(&self, at: Time) -> NaiveDateTime {
        self.clock_at(at).naive_local().min(self.clock_at(at - NANOSECOND).naive_local() + NANOSECOND)
    }

    pub(super) fn shows(&self, local: NaiveDateTime) -> Shown {
        let delta = |offset: Offset| TimeDelta::seconds(offset.seconds().into());
        let instant = |offset| local.and_utc() - delta(offset);
        // Read with the larger of the two offsets, the time lies shortly before the change.
        let change = |larger, after| {
            let found = self.rules.following(timestamp(instant(larger))).find(|change| change.offset() == after);
            found.and_then(|change| Time::from_timestamp(change.timestamp().as_second(), 0)).unwrap_or(instant(after))
        };
        match self.rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(timestamp(local.and_utc()))).offset() {
            AmbiguousOffset::Unambiguous { offset } => Shown::Once(instant(offset)),
            AmbiguousOffset::Gap { after, .. } => Shown::Never(change(after, after)),
            AmbiguousOffset::Fold { before, after } => {
                let set_back = change(before, after);
                let [start, end] = [after, before].map(|offset| set_back.naive_utc() + delta(offset));
                Shown::Twice(Fold { start, end, set_back })
            }
        }
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

/// To the second. jiff's time ends a day before ours, and no clock changes on that day.
fn timestamp(at: Time) -> Timestamp {
    Timestamp::from_second(at.timestamp()).unwrap_or(if at.timestamp() < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

/// The zone with exactly this IANA name, or a fixed offset as Java writes it: `GMT+05:30`.
///
/// The error suggests the name that was probably meant.
pub fn parse_timezone(name: &str) -> Result<Zone, ScheduleError> {
    match ZoneData::in_use().rules(name).or_else(|| java_offset(name)) {
        Some(rules) => Ok(Zone { name: name.to_owned(), rules }),
        None => Err(Problem::UnknownTimezone { name: name.to_owned(), advice: advice(name) }.into()),
    }
}

/// Only the full form: `GMT+8` is east of Greenwich to Java, and west of it to POSIX.
fn java_offset(name: &str) -> Option<TimeZone> {
    let text = name.strip_prefix("GMT")?;
    let offset = text.parse::<FixedOffset>().ok().filter(|offset| offset.to_string() == text)?;
    Offset::from_seconds(offset.local_minus_utc()).ok().map(TimeZone::fixed)
}

fn advice(name: &str) -> String {
    let name = name.trim().to_ascii_lowercase().replace(' ', "_");
    let offset = name.strip_prefix("utc").or(name.strip_prefix("gmt")).unwrap_or(&name);
    if offset.starts_with(['+', '-']) {
        let advice = format!("an offset knows nothing of daylight saving, so {USE_A_NAME}");
        return match (fixed_zone(offset), offset.parse::<FixedOffset>()) {
            (Some(zone), _) => format!("{advice}; `{zone}` is this offset all year (IANA reverses the sign)"),
            (None, Ok(offset)) => format!("{advice}; `GMT{offset}` is this offset all year"),
            (None, Err(_)) => advice,
        };
    }
    match closest(&name) {
        Some(zone) => format!("did you mean `{zone}`?"),
        None => USE_A_NAME.to_owned(),
    }
}

/// The `Etc` zone for an offset in whole hours: `+8`, `+0800` or `+08:00`.
fn fixed_zone(offset: &str) -> Option<String> {
    let hours = offset.strip_suffix(":00").or(offset.strip_suffix("00").filter(|hours| hours.len() > 1));
    let hours: i8 = hours.unwrap_or(offset).parse().ok()?;
    Some(format!("Etc/GMT{:+}", -i16::from(hours))).filter(|name| ZoneData::in_use().rules(name).is_some())
}

/// The zone with this name in another letter case, or with this city, or a slip of the keyboard away.
fn closest(name: &str) -> Option<&'static str> {
    if name.len() > 64 {
        return None;
    }
    // Abbreviations are all alike: `CST` is no misspelling of `EST`.
    let slips = (name.len() / 5).min(2);
    let distance = |zone: &str| {
        let full = zone.to_ascii_lowercase();
        let whole =
            if full.len().abs_diff(name.len()) <= slips { strsim::osa_distance(&full, name) } else { usize::MAX };
        let same_city = full.rsplit('/').next() == name.rsplit('/').next();
        (if same_city { 0 } else { whole }, whole)
    };
    let (zone, (nearest, _)) =
        ZoneData::in_use().names().map(|zone| (zone, distance(zone))).min_by_key(|(_, far)| *far)?;
    (nearest <= slips).then_some(zone)
}
