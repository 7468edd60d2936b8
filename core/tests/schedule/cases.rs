//! `cron-cases.jsonl`: fire times and refusals recorded from Quartz, Spring, cronsim and croniter.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use tickline_core::schedule::{Schedule, parse_timezone};

use crate::upcoming;

#[derive(Debug, Deserialize)]
struct Case {
    dialect: String,
    expr: String,
    tz: Option<String>,
    after: Option<DateTime<Utc>>,
    /// Up to five instants; fewer when the schedule ends.
    next: Option<Vec<DateTime<Utc>>>,
    #[serde(default)]
    error: bool,
}

impl Case {
    fn outcome(&self, schedule: &Schedule) -> Option<Vec<DateTime<Utc>>> {
        Some(upcoming(schedule, &parse_timezone(self.tz.as_ref()?).unwrap(), self.after?).take(5).collect())
    }
}

fn cases() -> Vec<Case> {
    let cases: Vec<_> = include_str!("../cron-cases.jsonl").lines().map(|l| serde_json::from_str(l).unwrap()).collect();
    assert!(cases.len() >= 386);
    cases
}

#[test]
fn every_recorded_case_gives_the_recorded_answer() {
    for case in cases() {
        match Schedule::parse(&case.expr, Some(case.dialect.parse().unwrap())) {
            Ok(schedule) => {
                assert!(!case.error, "accepted {case:?}");
                assert_eq!(case.outcome(&schedule).as_ref(), Some(case.next.as_ref().unwrap()), "{case:?}");
            }
            Err(error) => assert!(case.error, "{case:?}: {error}"),
        }
    }
}

#[test]
fn without_a_dialect_a_case_gives_the_same_answer_or_is_called_ambiguous() {
    for case in cases().into_iter().filter(|case| !case.error) {
        match Schedule::parse(&case.expr, None) {
            Ok(schedule) => assert_eq!(case.outcome(&schedule), case.next, "{case:?}"),
            Err(error) => assert!(error.to_string().contains("is ambiguous"), "{case:?}: {error}"),
        }
    }
}
