//! Reads a rule, and refuses what the `rrule` crate would read as something else.

use chrono::{NaiveDate, NaiveDateTime};
use rrule::{Frequency, NWeekday, RRule, RRuleError, Tz, Unvalidated};

use super::{Problem, periods};
use crate::Time;
use crate::excerpt::excerpt;

pub(super) type Given = RRule<Unvalidated>;

#[derive(Clone, Copy)]
pub(super) enum Until {
    Instant(Time),
    Local(NaiveDateTime),
}

pub(super) struct Parts {
    /// Without UNTIL, which the crate would read in this machine's zone.
    pub(super) rule: Given,
    pub(super) until: Option<Until>,
}

impl Parts {
    pub(super) fn read(text: &str) -> Result<Self, Problem> {
        let (text, mut kept, mut until) = (text.to_ascii_uppercase(), Vec::new(), None);
        for part in text.split(';').map(str::trim).filter(|part| !part.is_empty()) {
            let invalid = |reason: &str| Problem::Rule(format!("{} {reason}", excerpt(part)));
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "=,+-".contains(c);
            match part.split_once('=').filter(|(_, value)| !value.is_empty() && part.chars().all(is_plain)) {
                None => return Err(invalid("is not a part such as BYDAY=MO,FR; parts have `;` between them")),
                Some(("DTSTART" | "TZID", _)) => return Err(Problem::RuleLayout),
                Some(("UNTIL", _)) if until.is_some() => return Err(invalid("is the second UNTIL; keep one")),
                Some(("UNTIL", value)) => {
                    let advice = "is no date or time such as 20271231, 20271231T180000 or 20271231T170000Z";
                    until = Some(read_until(value).ok_or_else(|| invalid(advice))?);
                }
                Some(("INTERVAL" | "COUNT" | "BYMONTHDAY" | "BYSETPOS", value)) if value.split(',').any(is_zero) => {
                    return Err(invalid("has a 0, but counting starts at 1"));
                }
                Some(("BYDAY" | "BYWEEKDAY", value)) if !value.split(',').all(is_weekday) => {
                    return Err(invalid("needs weekdays such as MO, 2FR or -1SU"));
                }
                Some(_) => kept.push(part),
            }
        }
        let rule: Given = kept.join(";").parse().map_err(refusal)?;
        // The crate's ranges for these two leave out valid values, such as -5FR.
        let rest = rule.clone().by_weekday(Vec::new()).by_set_pos(Vec::new());
        rest.validate(Time::UNIX_EPOCH.with_timezone(&Tz::UTC)).map_err(refusal)?;
        let has_nth = rule.get_by_weekday().iter().any(|day| matches!(day, NWeekday::Nth(..)));
        if has_nth && rule.get_freq() > Frequency::Monthly {
            return Err(Problem::Rule("a number in BYDAY needs FREQ=MONTHLY or FREQ=YEARLY".to_owned()));
        } else if until.is_some() && rule.get_count().is_some() {
            return Err(Problem::Rule("it has both COUNT and UNTIL; keep one".to_owned()));
        }
        Ok(Self { rule, until })
    }

    /// What the rule takes from its start, apart from a time of day.
    pub(super) fn need_for_a_start(&self) -> Option<&'static str> {
        let rule = &self.rule;
        let repeats_daily = periods::step_seconds(rule).is_some_and(|step| periods::DAY % step == 0);
        if rule.get_count().is_some() {
            Some("COUNT counts from it")
        } else if rule.get_interval() > 1 && !repeats_daily {
            Some("INTERVAL counts from it")
        } else {
            (rule.get_freq() < Frequency::Daily && !names_days(rule)).then_some("it names no day of its own")
        }
    }
}

pub(super) fn names_days(rule: &Given) -> bool {
    !(rule.get_by_week_no().is_empty()
        && rule.get_by_year_day().is_empty()
        && rule.get_by_month_day().is_empty()
        && rule.get_by_weekday().is_empty())
}

pub(super) fn refusal(error: RRuleError) -> Problem {
    let text = match error {
        RRuleError::ParserError(error) => error.to_string(),
        RRuleError::ValidationError(error) => error.to_string(),
        RRuleError::IterError(text) => text,
    };
    Problem::Rule(text.trim_end_matches('.').to_owned())
}

fn read_until(text: &str) -> Option<Until> {
    let time = |text| NaiveDateTime::parse_from_str(text, "%Y%m%dT%H%M%S").ok();
    match (text.len(), text.strip_suffix('Z')) {
        (16, Some(utc)) => Some(Until::Instant(time(utc)?.and_utc())),
        (15, None) => time(text).map(Until::Local),
        (8, None) => NaiveDate::parse_from_str(text, "%Y%m%d").ok()?.and_hms_opt(23, 59, 59).map(Until::Local),
        _ => None,
    }
}

fn is_zero(number: &str) -> bool {
    number.parse() == Ok(0)
}

/// Two letters, which the crate checks, after an optional number.
fn is_weekday(item: &str) -> bool {
    let nth = item.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    item.len() == nth.len() + 2 && (nth.is_empty() || nth.parse::<i16>().is_ok_and(|nth| nth != 0))
}
