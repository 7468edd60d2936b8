//! The dates that a rule's BYMONTH, BYWEEKNO, BYYEARDAY, BYMONTHDAY and BYDAY let through.

use std::sync::OnceLock;

use chrono::{Datelike, Month, NaiveDate, NaiveTime};
use rrule::{Frequency, NWeekday, RRule, RRuleSet, Tz};

use super::Problem;
use super::text::{self, Given};
use crate::Time;

#[derive(Debug)]
pub(super) struct Dates {
    /// Yearly rules that end after one year. A date that any of them has is let through.
    patterns: Vec<RRule>,
    /// By [`kind_of_year`], and then by the day of the year.
    years: [OnceLock<Box<[bool; 366]>>; 28],
}

impl Dates {
    pub(super) fn new(rule: &Given, start: NaiveDate) -> Result<Self, Problem> {
        let (mut months, mut month_days, mut weekdays) =
            (rule.get_by_month().to_vec(), rule.get_by_month_day().to_vec(), rule.get_by_weekday().to_vec());
        match rule.get_freq() {
            _ if text::names_days(rule) => {}
            Frequency::Yearly | Frequency::Monthly => {
                month_days.push(start.day() as i8);
                months
                    .extend((rule.get_freq() == Frequency::Yearly && months.is_empty()).then_some(start.month() as u8));
            }
            Frequency::Weekly => weekdays.push(NWeekday::Every(start.weekday())),
            _ => month_days.extend(1..=31),
        }
        // With its months named, a yearly rule counts `2FR` within each month, as a monthly rule does.
        if rule.get_freq() == Frequency::Monthly && months.is_empty() {
            months.extend(1..=12);
        }
        let yearly = RRule::new(Frequency::Yearly)
            .interval(u16::MAX)
            .week_start(rule.get_week_start())
            .by_month(&Vec::from_iter(months.into_iter().filter_map(|month| Month::try_from(month).ok())))
            .by_month_day(month_days)
            .by_year_day(rule.get_by_year_day().to_vec())
            .by_week_no(rule.get_by_week_no().to_vec());
        // In `MO,1FR` either suffices, but the crate asks for both.
        let (every, nth): (Vec<_>, Vec<_>) = weekdays.into_iter().partition(|day| matches!(day, NWeekday::Every(_)));
        let groups = if every.is_empty() || nth.is_empty() { vec![[every, nth].concat()] } else { vec![every, nth] };
        let midnight = Time::UNIX_EPOCH.with_timezone(&Tz::UTC);
        let patterns = groups.into_iter().map(|days| yearly.clone().by_weekday(days).validate(midnight));
        Ok(Self { patterns: patterns.collect::<Result<_, _>>().map_err(text::refusal)?, years: Default::default() })
    }

    pub(super) fn include(&self, date: NaiveDate) -> bool {
        self.years[kind_of_year(date)].get_or_init(|| self.expand_year_of(date))[date.ordinal0() as usize]
    }

    fn expand_year_of(&self, date: NaiveDate) -> Box<[bool; 366]> {
        let new_year = date.with_ordinal0(0).unwrap_or(date).and_time(NaiveTime::MIN).and_utc().with_timezone(&Tz::UTC);
        let mut days = Box::new([false; 366]);
        for day in &RRuleSet::new(new_year).set_rrules(self.patterns.clone()) {
            days[day.ordinal0() as usize] = true;
        }
        days
    }
}

/// Years of one kind have the same dates. The year before matters to the week that the two share.
fn kind_of_year(date: NaiveDate) -> usize {
    let is_leap = |year: i32| usize::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    let first_weekday = (date.weekday().num_days_from_monday() + 7 - date.ordinal0() % 7) % 7;
    first_weekday as usize * 4 + is_leap(date.year()) * 2 + is_leap(date.year() - 1)
}
