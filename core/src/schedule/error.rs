//! What can be wrong with a schedule, a dialect or a time zone, in words for the job's author.

use super::{Dialect, MAX_CHARS};
use crate::duration::DurationError;
use crate::excerpt::excerpt;

/// A refused schedule, dialect or time zone. Its text names the field, the value and what is allowed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct ScheduleError(#[from] Problem);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Problem {
    #[error("the schedule is empty: write cron such as `0 2 * * *`, or `@daily`, or `@every 90s`")]
    Empty,
    #[error("the schedule has {0} characters, and at most {MAX_CHARS} are allowed")]
    TooLong(usize),
    #[error(
        "the schedule {} is unknown: use @yearly, @annually, @monthly, @weekly, @daily, @midnight or @hourly \
         alone, or @every or @fixed_delay with a duration",
        excerpt(.0)
    )]
    UnknownMacro(String),
    #[error("the schedule `@reboot` has no meaning in a cluster: to run a job once, set run_at")]
    Reboot,
    #[error("the schedule starts with {}: remove that, and give the zone as the timezone", excerpt(.0))]
    ZonePrefix(String),
    #[error("the schedule is in the syntax of AWS EventBridge: {0}")]
    Aws(String),
    #[error("the schedule has Jenkins's `H`: write a number or `*` in its place, and set jitter to spread the load")]
    Jenkins,
    #[error("the schedule has cronie's `~`: write a number in its place, and set jitter to spread the load")]
    RandomValue,
    #[error("{keyword} needs an interval, as in `{keyword} 90s`, and {error}")]
    Interval { keyword: &'static str, error: DurationError },
    #[error("the interval {} is too short: at least 100ms is needed", excerpt(.0))]
    ShortInterval(String),
    #[error("the schedule {} has {found} field{}, but {}", excerpt(.text), if *.found == 1 { "" } else { "s" }, layout(*.dialect))]
    FieldCount { text: String, found: usize, dialect: Option<Dialect> },
    #[error("the {field} field {} is invalid: {reason}", excerpt(.text))]
    Field { field: &'static str, text: String, reason: String },
    #[error(
        "quartz needs `?` in exactly one of day-of-month and day-of-week, but they are {} and {}",
        excerpt(.day_of_month),
        excerpt(.day_of_week)
    )]
    DayPair { day_of_month: String, day_of_week: String },
    #[error(
        "the day-of-week field {} is ambiguous: quartz reads it as {quartz}, and spring as {spring}; \
         set the dialect to quartz or spring, or write names such as MON-FRI",
        excerpt(.text)
    )]
    Ambiguous { text: String, quartz: String, spring: String },
    #[error("neither six-field dialect fits. As quartz, {quartz}. As spring, {spring}")]
    NoDialectFits { quartz: Box<Problem>, spring: Box<Problem> },
    #[error("the schedule's RRULE is invalid: {0}")]
    Rule(String),
    #[error(
        "the schedule must be one rule alone, such as `RRULE:FREQ=WEEKLY;BYDAY=FR`: give its DTSTART as starts_at, \
         and its TZID as the timezone"
    )]
    RuleLayout,
    #[error("the schedule's RRULE needs starts_at, because {0}: set starts_at to its first occurrence")]
    RuleWithoutStart(&'static str),
    #[error(
        "the schedule's RRULE never fires: check that its BY parts have a time in common, that INTERVAL reaches that \
         time from starts_at, and that UNTIL is not before it"
    )]
    RuleNeverFires,
    #[error("the schedule's RRULE is too costly to expand: {0}")]
    RuleTooCostly(String),
    #[error("the dialect {} is unknown: use unix, quartz or spring", excerpt(.0))]
    UnknownDialect(String),
    #[error("the timezone {} is unknown: {advice}", excerpt(.name))]
    UnknownTimezone { name: String, advice: String },
}

fn layout(dialect: Option<Dialect>) -> &'static str {
    match dialect {
        Some(Dialect::Unix) => "unix has 5: minute hour day-of-month month day-of-week",
        Some(Dialect::Quartz) => "quartz has 6 or 7: second minute hour day-of-month month day-of-week [year]",
        Some(Dialect::Spring) => "spring has 6: second minute hour day-of-month month day-of-week",
        None => {
            "cron has 5 (minute hour day-of-month month day-of-week), 6 (second first) or 7 (year last), \
             with spaces between them; an interval is written as `@every 90s`"
        }
    }
}
