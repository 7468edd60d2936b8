//! Rules and working days against python-dateutil and NumPy. `core/tests/oracle/cases.py` makes the cases.

use std::collections::BTreeMap;
use std::process::Command;

use chrono::{Datelike, NaiveDate};
use serde::Deserialize;
use tickline_core::Time;
use tickline_core::calendar::Calendar;
use tickline_core::definition::Definition;
use tickline_core::timetable::{TICK, Timetable};

use crate::named;

const CASES: usize = 4_000;

#[derive(Debug, Deserialize)]
struct Case {
    job: Definition,
    weekdays: Option<u8>,
    #[serde(default)]
    days: BTreeMap<NaiveDate, bool>,
    from: Time,
    until: Time,
    times: Vec<Time>,
}

impl Case {
    /// False if the rule is refused as too costly, and so cannot be compared.
    fn check(&self) -> bool {
        let Self { job, weekdays, days, from, until, times } = self;
        let calendar = |weekdays| Calendar { name: "c".into(), weekdays, valid_until: None, days: days.clone() }.into();
        let timetable = match Timetable::of(job, weekdays.map(calendar)) {
            Ok(timetable) => timetable,
            Err(fault) if fault.text.contains("takes over 400 years") => return false,
            Err(fault) => {
                assert!(fault.text.contains("never fire") && times.is_empty(), "{fault:?}: {self:?}");
                return true;
            }
        };
        let first_from = |from| timetable.first_from(from).unwrap().filter(|at| at <= until);
        let ours = Vec::from_iter(std::iter::successors(first_from(*from), |last| first_from(*last + TICK)));
        assert_eq!(&ours, times, "{self:?}");
        assert_eq!(timetable.latest_between(*from, *until), times.last().copied(), "{self:?}");
        for pair in times.windows(2).step_by(7) {
            assert!(timetable.occurs_at(pair[1]) && timetable.is_working_at(pair[1]), "{}: {self:?}", pair[1]);
            assert_eq!(timetable.latest_between(*from, pair[1] - TICK), Some(pair[0]), "{self:?}");
        }
        true
    }

    /// Whether `of` its first and its last time differ on the zone's clock.
    fn spans<T: PartialEq>(&self, of: impl Fn(chrono::DateTime<chrono::FixedOffset>) -> T) -> bool {
        let zone = named(self.job.timezone.as_deref().unwrap());
        self.times.iter().any(|at| of(zone.clock_at(*at)) != of(zone.clock_at(self.times[0])))
    }
}

fn agree_on(kind: &str) {
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oracle/run");
    let output = Command::new(program).args([kind, &CASES.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let cases = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Case>();
    let cases = Vec::from_iter(cases.map(Result::unwrap).filter(Case::check));

    let count = |has: fn(&Case) -> bool| cases.iter().filter(|case| has(case)).count();
    let firing = count(|case| !case.times.is_empty());
    let clock_changes = count(|case| case.spans(|at| *at.offset()));
    let year_ends = count(|case| case.spans(|at| at.year()));
    let times: usize = cases.iter().map(|case| case.times.len()).sum();
    let compared = cases.len();
    println!(
        "{kind}: {compared} compared, {times} times, {clock_changes} over a clock change, {year_ends} a year's end"
    );
    assert!(compared > CASES * 99 / 100);
    assert!(firing > CASES * 2 / 3 && clock_changes > CASES / 5 && year_ends > CASES / 5);
}

#[test]
fn rules_fire_when_dateutil_says() {
    agree_on("rules");
}

#[test]
fn working_days_are_those_that_numpy_finds() {
    agree_on("working-days");
}
