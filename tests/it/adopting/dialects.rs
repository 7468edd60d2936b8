//! The `quartz` and `spring` dialects against those systems' own parsers, on generated expressions.

use std::collections::BTreeSet;
use std::iter::successors;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use tickline_core::Time;
use tickline_core::schedule::{Dialect, Schedule, Zone};

use super::{Outcome, java};

const EXPRESSIONS: usize = 4_000;
const TIMES: usize = 16;
/// The last second of 2026.
const AFTER: i64 = 1_798_761_599;
/// Quartz stops a hundred years from today.
const YEAR_2100: i64 = 4_102_444_800;
const MONTHS: [&str; 9] = ["JAN", "feb", "Mar", "APRIL", "JUNE", "JUL", "SEPT", "OCT", "DEC"];
const WEEKDAYS: [&str; 9] = ["SUN", "mon", "Tue", "TUES", "WED", "THUR", "FRI", "FRIDAY", "SAT"];

struct Writer(StdRng);

impl Writer {
    fn pick(&mut self, choices: &[&str]) -> String {
        (*choices.choose(&mut self.0).unwrap()).to_owned()
    }

    /// Mostly within the bounds of the field at `index`, and at times just outside them.
    fn value(&mut self, index: usize) -> String {
        match (index, self.0.random_range(0..10)) {
            (4, ..5) => self.pick(&MONTHS),
            (5, ..5) => self.pick(&WEEKDAYS),
            (6, 0) => self.pick(&["0", "1900", "2500", "9999"]),
            (6, _) => self.0.random_range(2020..2040).to_string(),
            (_, 9) => self.pick(&["0", "00", "01", "+2"]),
            _ => self.0.random_range(0..=[60, 60, 24, 32, 13, 8][index]).to_string(),
        }
    }

    fn item(&mut self, index: usize) -> String {
        let (a, b) = (self.value(index), self.value(index));
        let step = self.pick(&["0", "1", "2", "3", "5", "7", "10", "12", "30", "60"]);
        // Later days lie outside some months, where Quartz's versions and Spring all differ.
        let day = self.0.random_range(1..=27);
        let item = match (index, self.0.random_range(0..12)) {
            (3, 9..) => self.pick(&["L", "LW", &format!("L-{day}"), &format!("{day}W")]),
            (5, 9..) => self.pick(&["L", &format!("{a}L"), &format!("{a}#{step}"), &format!("{a}#2")]),
            (_, 0) => self.pick(&["*", "*", "?", ""]),
            (_, 1) => self.pick(&["*/", "*/", "/"]) + &step,
            (_, 2 | 3) => format!("{a}/{step}"),
            (_, 4 | 5) => format!("{a}-{b}"),
            (_, 6) => format!("{a}-{b}/{step}"),
            _ => a,
        };
        if self.0.random_ratio(1, 15) { item + &self.pick(&["/2", "-", "x", ":30", "*", "."]) } else { item }
    }

    /// One field is drawn at a time, so that a few fire times show all of its values.
    fn expression(&mut self, dialect: Dialect) -> String {
        let index = self.0.random_range(0..if dialect == Dialect::Quartz { 7 } else { 6 });
        let mut fields = ["0", "0", "0", "1", "1", "?", ""].map(str::to_owned);
        fields[(index + 1).min(5)..5].fill("*".into());
        if index == 5 {
            (fields[3], fields[4]) = ("?".into(), "*".into());
        }
        let items = *[1, 1, 1, 2, 3].choose(&mut self.0).unwrap();
        fields[index] = (0..items).map(|_| self.item(index)).collect::<Vec<_>>().join(",");
        fields.join(" ").trim_end().to_owned()
    }
}

/// The generated expressions that the real parser takes and fires for, with their times.
fn taken(dialect: Dialect) -> Vec<(String, Vec<i64>)> {
    let mut writer = Writer(StdRng::seed_from_u64(1));
    let texts: BTreeSet<String> = (0..EXPRESSIONS).map(|_| writer.expression(dialect)).collect();
    let mut oracle = java("FireTimes.java");
    oracle.args([AFTER.to_string(), TIMES.to_string()]);
    let input: String = texts.iter().map(|text| format!("{dialect} {text}\n")).collect();
    let answers = Outcome::of(oracle, input.as_bytes()).ok().out;
    assert_eq!(answers.lines().count(), texts.len());
    let times = |line: &str| line.split(' ').map_while(|at| at.parse().ok()).filter(|at| *at < YEAR_2100).collect();
    let mut taken: Vec<(String, Vec<i64>)> = texts.into_iter().zip(answers.lines().map(times)).collect();
    taken.retain(|(_, times)| !times.is_empty());
    assert!(taken.len() > 500, "only {} are taken", taken.len());
    taken
}

fn ours(text: &str, dialect: Dialect) -> Result<Vec<i64>, String> {
    let schedule = Schedule::parse(text, Some(dialect)).map_err(|error| error.to_string())?;
    let times = successors(Time::from_timestamp(AFTER, 0), |at| schedule.next_after(*at, &Zone::utc(), None));
    Ok(times.skip(1).take(TIMES).map(|at| at.timestamp()).filter(|at| *at < YEAR_2100).collect())
}

fn assert_none(differing: impl Iterator<Item = (String, Vec<i64>)>, dialect: Dialect) {
    let differing: Vec<_> =
        differing.map(|(text, theirs)| format!("{text}: {theirs:?}, {:?}", ours(&text, dialect))).collect();
    assert!(differing.is_empty(), "{} differ:\n{}", differing.len(), differing.join("\n"));
}

fn items(text: &str, field: usize) -> Vec<&str> {
    text.split(' ').nth(field).unwrap().split(',').collect()
}

/// Whether there is a `#` whose weekday and count are like this.
fn has_nth(text: &str, is_like: impl Fn(&str, u32) -> bool) -> bool {
    let mut nths = items(text, 5).into_iter().filter_map(|item| item.split_once('#'));
    nths.any(|(day, nth)| nth.parse().is_ok_and(|nth| is_like(day, nth)))
}

#[test]
fn what_quartz_takes_is_taken_and_fires_as_there_or_has_a_reading_that_does() {
    let agrees = |(text, theirs): &(String, Vec<i64>)| {
        let imported = ours(&Schedule::quartz_reading(text).unwrap_or_else(|| text.clone()), Dialect::Quartz);
        let (Ok(_), Ok(imported)) = (ours(text, Dialect::Quartz), imported) else {
            // Before a `#`, Quartz forgets to check that the weekday exists.
            return has_nth(text, |day, _| matches!(day.parse(), Ok(0 | 8)));
        };
        // Quartz's search passes over some days of a list with `L` or `W`, and an import says so.
        let days = items(text, 3);
        let may_have_gaps = days.len() > 1 && days.concat().contains(['L', 'W']);
        imported == *theirs
            || (may_have_gaps && theirs.iter().all(|at| imported.contains(at) || *at > imported[TIMES - 1]))
    };
    assert_none(taken(Dialect::Quartz).into_iter().filter(|case| !agrees(case)), Dialect::Quartz);
}

#[test]
fn what_spring_takes_is_taken_and_fires_as_there() {
    let agrees = |(text, theirs): &(String, Vec<i64>)| match ours(text, Dialect::Spring) {
        Ok(times) => times == *theirs,
        // Spring lets two slips through: a sixth Friday, and a `?` in a list that has a special day.
        Err(_) => {
            let lists_any = |field| items(text, field).len() > 1 && items(text, field).contains(&"?");
            has_nth(text, |_, nth| nth > 5) || lists_any(3) || lists_any(5)
        }
    };
    assert_none(taken(Dialect::Spring).into_iter().filter(|case| !agrees(case)), Dialect::Spring);
}
