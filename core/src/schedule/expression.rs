//! Reads a cron expression into a form that no longer depends on its dialect.

use super::days::Days;
use super::field::{Field, Unit};
use super::{Dialect, Problem, lenient};

/// The values that each field selects, ascending.
#[derive(Debug, PartialEq)]
pub(super) struct Expression {
    pub(super) seconds: Vec<u32>,
    pub(super) minutes: Vec<u32>,
    pub(super) hours: Vec<u32>,
    pub(super) days: Days,
    pub(super) months: Vec<u32>,
    /// `None` is every year.
    pub(super) years: Option<Vec<u32>>,
    /// Whether it means "every so often" rather than "at this time of day", which matters when clocks change.
    pub(super) follows_elapsed_time: bool,
}

impl Expression {
    /// Plain syntax comes first, so a dialect's leniency only adds to what is valid.
    pub(super) fn parse(text: &str, dialect: Option<Dialect>) -> Result<Self, Problem> {
        Self::plain(text, dialect).or_else(|problem| {
            let plain = match dialect {
                Some(Dialect::Quartz) => Some(lenient::quartz(text).text),
                Some(Dialect::Spring) => Some(lenient::spring(text)),
                Some(Dialect::Unix) => None,
                None if matches!(problem, Problem::Ambiguous { .. }) => None,
                // Only who asks for quartz gets `MONDAY-FRIDAY` read as Monday.
                None => Some(lenient::quartz(text)).filter(|plain| !plain.is_surprising).map(|plain| plain.text),
            };
            let read = plain.and_then(|plain| Self::plain(&plain, dialect.or(Some(Dialect::Quartz))).ok());
            read.ok_or_else(|| Self::foreign(text).unwrap_or(problem))
        })
    }

    /// The system whose syntax a refused text is in, if that is plain to see.
    fn foreign(text: &str) -> Option<Problem> {
        let lower = text.to_ascii_lowercase();
        let call = |name: &str| lower.strip_prefix(name)?.trim_start().strip_prefix('(')?.strip_suffix(')');
        let as_quartz = format!("0 {}", call("cron").unwrap_or(&lower).trim()).to_ascii_uppercase();
        let mut items = lower.split([' ', '\t', ',']);
        if as_quartz.split_whitespace().count() == 7 && Self::plain(&as_quartz, Some(Dialect::Quartz)).is_ok() {
            Some(Problem::Aws(format!("put the second first, as in `{as_quartz}`, with the dialect quartz")))
        } else if ["cron", "rate", "at"].into_iter().any(|name| call(name).is_some()) {
            Some(Problem::Aws("write quartz cron for cron(), `@every 5m` for rate(), or set run_at for at()".into()))
        } else if items.any(|item| item.split(['/', '(']).next() == Some("h")) {
            Some(Problem::Jenkins)
        } else {
            (lower.split_whitespace().count() == 5 && lower.contains('~')).then_some(Problem::RandomValue)
        }
    }

    fn plain(text: &str, dialect: Option<Dialect>) -> Result<Self, Problem> {
        use Dialect::{Quartz, Spring, Unix};

        let fields: Vec<&str> = text.split_whitespace().collect();
        match (dialect, fields.as_slice()) {
            (_, []) => Err(Problem::Empty),
            (_, [first, ..]) if first.starts_with("TZ=") || first.starts_with("CRON_TZ=") => {
                Err(Problem::ZonePrefix((*first).to_owned()))
            }
            (None | Some(Unix), &[m, h, day, month, weekday]) => {
                Self::read(Unix, ["0", m, h, day, month, weekday, "*"])
            }
            (None | Some(Quartz), &[s, m, h, day, month, weekday, year]) => {
                Self::read(Quartz, [s, m, h, day, month, weekday, year])
            }
            (None | Some(Quartz | Spring), &[s, m, h, day, month, weekday]) => {
                let read = |dialect| Self::read(dialect, [s, m, h, day, month, weekday, "*"]);
                dialect.map_or_else(|| Self::infer(read(Quartz), read(Spring), weekday), read)
            }
            _ => Err(Problem::FieldCount { text: text.to_owned(), found: fields.len(), dialect }),
        }
    }

    /// Takes the one reading of six fields that there is, and never guesses between two.
    fn infer(quartz: Result<Self, Problem>, spring: Result<Self, Problem>, weekday: &str) -> Result<Self, Problem> {
        match (quartz, spring) {
            (Ok(quartz), Ok(spring)) if quartz != spring => Err(Problem::Ambiguous {
                text: weekday.to_owned(),
                quartz: quartz.days.of_week.to_string(),
                spring: spring.days.of_week.to_string(),
            }),
            (Ok(only), _) | (_, Ok(only)) => Ok(only),
            (Err(quartz), Err(spring)) if quartz == spring => Err(quartz),
            (Err(quartz), Err(spring)) => Err(Problem::NoDialectFits { quartz: quartz.into(), spring: spring.into() }),
        }
    }

    fn read(dialect: Dialect, [second, minute, hour, day, month, weekday, year]: [&str; 7]) -> Result<Self, Problem> {
        let field = |unit, text| Field { unit, dialect, text };
        let seconds = field(Unit::Second, second).values()?;
        let minutes = field(Unit::Minute, minute).values()?;
        let hours = field(Unit::Hour, hour).values()?;
        Ok(Self {
            follows_elapsed_time: minute.starts_with('*') || hour.starts_with('*') || hours.len() == 24,
            seconds,
            minutes,
            hours,
            months: field(Unit::Month, month).values()?,
            years: (year != "*").then(|| field(Unit::Year, year).values()).transpose()?,
            days: Days::parse(field(Unit::DayOfMonth, day), field(Unit::DayOfWeek, weekday))?,
        })
    }
}
