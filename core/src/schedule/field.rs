//! The syntax that all cron fields share: lists, ranges, steps and names.

use super::{Dialect, Problem};
use crate::excerpt::excerpt;

const MONTHS: [&str; 12] = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
pub(super) const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Second,
    Minute,
    Hour,
    DayOfMonth,
    Month,
    DayOfWeek,
    Year,
}

/// One field of an expression, as written.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub(super) unit: Unit,
    pub(super) dialect: Dialect,
    pub(super) text: &'a str,
}

impl Field<'_> {
    /// Every value of a field that has no special forms, ascending.
    pub(super) fn values(self) -> Result<Vec<u32>, Problem> {
        let mut values = Vec::new();
        for item in self.items() {
            values.extend(self.expand(&item)?);
        }
        values.sort_unstable();
        values.dedup();
        Ok(values)
    }

    /// The items of the list, in upper case.
    pub(super) fn items(self) -> impl Iterator<Item = String> {
        let any_day = self.text == "?" && matches!(self.unit, Unit::DayOfMonth | Unit::DayOfWeek);
        (if any_day { "*" } else { self.text }).split(',').map(str::to_ascii_uppercase)
    }

    /// The values of one item: `*`, `a` or `a-b`, each with an optional `/step`.
    pub(super) fn expand(self, item: &str) -> Result<impl Iterator<Item = u32> + use<>, Problem> {
        let (min, max) = self.bounds();
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(self.step(step, range)?)),
            None => (item, None),
        };
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => self.range(first, last)?,
            // Spring's week starts on Monday, although it also takes 0 for Sunday.
            None if range == "*" && self.is_weekday_of(Dialect::Spring) => (1, max),
            None if range == "*" => (min, max),
            None if range.is_empty() && step.is_some() && self.dialect == Dialect::Quartz => (min, max),
            None => {
                let first = self.value(range)?;
                (first, if step.is_some() { max } else { first })
            }
        };
        let size = max - min + 1;
        let last = if last < first { last + size } else { last };
        Ok((first..=last).step_by(step.unwrap_or(1) as usize).map(move |value| min + (value - min) % size))
    }

    /// One number or name.
    pub(super) fn value(self, text: &str) -> Result<u32, Problem> {
        let (min, max) = self.bounds();
        let names: &[&str] = match self.unit {
            Unit::Month => &MONTHS,
            Unit::DayOfWeek => &WEEKDAYS,
            _ => &[],
        };
        if text == "SUN" && self.is_weekday_of(Dialect::Spring) {
            return Ok(7);
        }
        let named = || (min..).zip(names).find_map(|(value, name)| (*name == text).then_some(value));
        number(text).or_else(named).filter(|value| (min..=max).contains(value)).ok_or_else(|| {
            let fault = match text {
                "" => "a value is missing".to_owned(),
                "?" => "`?` stands alone, in day-of-month or day-of-week".to_owned(),
                _ if !text.is_ascii() => format!("{} has a character that is not ASCII", excerpt(text)),
                _ => format!("{} is not allowed", excerpt(text)),
            };
            self.invalid(format!("{fault}; use {}", self.allowed()))
        })
    }

    pub(super) fn invalid(self, reason: impl Into<String>) -> Problem {
        let field = match self.unit {
            Unit::Second => "second",
            Unit::Minute => "minute",
            Unit::Hour => "hour",
            Unit::DayOfMonth => "day-of-month",
            Unit::Month => "month",
            Unit::DayOfWeek => "day-of-week",
            Unit::Year => "year",
        };
        Problem::Field { field, text: self.text.to_owned(), reason: reason.into() }
    }

    /// The ends of `from-to`. The second is the smaller when the range wraps around.
    fn range(self, from: &str, to: &str) -> Result<(u32, u32), Problem> {
        let (first, last) = (self.value(from)?, self.value(to)?);
        if first == 7 && self.is_weekday_of(Dialect::Spring) {
            Ok((0, last))
        } else if first <= last || (self.dialect == Dialect::Quartz && self.unit != Unit::Year) {
            Ok((first, last))
        } else if to == "SUN" {
            Ok((first, 7))
        } else if self.unit == Unit::Year {
            Err(self.invalid(format!("the range runs backwards; write {last}-{first}")))
        } else {
            let (min, max) = self.bounds();
            Err(self.invalid(format!("only quartz lets a range wrap around; write {first}-{max},{min}-{last}")))
        }
    }

    fn step(self, text: &str, range: &str) -> Result<u32, Problem> {
        let Some(step) = number(text).filter(|step| *step > 0) else {
            return Err(self.invalid(format!("the step {} must be a whole number, 1 or more", excerpt(text))));
        };
        // Quartz checks only the step of an open range. The others take any, and it selects the first value alone.
        let (_, max) = self.bounds();
        if self.dialect == Dialect::Quartz && step > max && !range.contains('-') {
            return Err(self.invalid(format!("quartz allows a step of 1-{max}; for a longer interval use @every")));
        }
        Ok(step)
    }

    pub(super) fn bounds(self) -> (u32, u32) {
        match self.unit {
            Unit::Second | Unit::Minute => (0, 59),
            Unit::Hour => (0, 23),
            Unit::DayOfMonth => (1, 31),
            Unit::Month => (1, 12),
            Unit::DayOfWeek if self.dialect == Dialect::Quartz => (1, 7),
            Unit::DayOfWeek => (0, 7),
            Unit::Year => (1970, 2199),
        }
    }

    fn allowed(self) -> String {
        let (min, max) = self.bounds();
        let more = match self.unit {
            Unit::DayOfMonth => ", or a form like L, L-3, LW or 15W",
            Unit::Month => " or JAN-DEC",
            Unit::DayOfWeek if self.dialect == Dialect::Quartz => {
                " (1 is Sunday), SUN-SAT, or a form like FRIL or FRI#3"
            }
            Unit::DayOfWeek => " (0 and 7 are Sunday), SUN-SAT, or a form like FRIL or FRI#3",
            _ => "",
        };
        format!("{min}-{max}{more}")
    }

    fn is_weekday_of(self, dialect: Dialect) -> bool {
        self.unit == Unit::DayOfWeek && self.dialect == dialect
    }
}

/// Digits only: `str::parse` would take a sign too.
pub(super) fn number(text: &str) -> Option<u32> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok()).flatten()
}
