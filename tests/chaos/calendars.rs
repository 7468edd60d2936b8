//! The calendars, their jobs, and the edits of one of them.
//!
//! The harness works out beforehand on which days each job fires, so the checker needs no rule of a calendar.

use std::cell::Cell;

use anyhow::{Result, ensure};
use chrono::{DateTime, Datelike, NaiveDate};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::job::{Calendar, DAY, Edit, Job, Millis, Rule, Timing, ZONE, now};
use crate::load::{self, Load};
use crate::rust_line::LINE;
use crate::sdk::MIXED_LINE;

/// The calendar that is edited, and its one job.
const SHIFTING: &str = "shifting";
const EVERY_DAY: &str = "mon,tue,wed,thu,fri,sat,sun";
const POLL: Millis = 500;

/// In days since the epoch, in [`ZONE`].
pub(crate) fn today() -> i64 {
    (now() + ZONE.1).div_euclid(DAY)
}

/// The days that a trial may touch.
fn around(today: i64) -> [i64; 3] {
    [today - 1, today, today + 1]
}

fn date(day: i64) -> NaiveDate {
    DateTime::from_timestamp_millis(day * DAY).unwrap().date_naive()
}

pub(crate) fn statements(today: i64) -> [String; 2] {
    let days = around(today).map(|day| {
        format!("('make-up', '{0}', TRUE), ('holidays', '{0}', FALSE), ('{SHIFTING}', '{0}', TRUE)", date(day))
    });
    [
        format!(
            "REPLACE INTO tickline_calendars (name, weekdays) VALUES \
             ('make-up', 'mon'), ('holidays', DEFAULT), ('{SHIFTING}', DEFAULT), ('after-a-holiday', '{EVERY_DAY}')"
        ),
        format!(
            "REPLACE INTO tickline_calendar_days (calendar, day, working) VALUES {}, ('after-a-holiday', '{}', FALSE)",
            days.join(","),
            date(today - 1)
        ),
    ]
}

pub(crate) fn jobs(today: i64, from: Millis) -> Vec<Job> {
    let on = |calendar, days: &[i64], job| Job {
        calendar: Some(Calendar { name: calendar, working_days: days.iter().copied().collect() }),
        ..job
    };
    let cron = |line, name: &str, seconds| Job::new(line, name, Timing::Cron { seconds, from });
    let nth = |name: &str, nth| Job { working_day: Some(nth), ..cron(LINE, name, 6) };
    // Yesterday's holiday counts only if it is of this month.
    let todays_number = (date(today).day() - 1).max(1);
    let moved = Timing::Moved { seconds: 6, day: date(today - 1).day() };
    vec![
        on("make-up", &around(today), cron(MIXED_LINE, "make-up-day", 2)),
        on("holidays", &[], cron(MIXED_LINE, "holiday", 2)),
        on(SHIFTING, &around(today), Job { misfire: "catch_up", ..cron(LINE, SHIFTING, 1) }),
        on("after-a-holiday", &[today], Job::new(LINE, "moved", moved)),
        on("after-a-holiday", &[today], nth("this-working-day", todays_number)),
        on("after-a-holiday", &[], nth("another-working-day", if todays_number > 10 { 5 } else { 15 })),
    ]
}

/// Turns the trial's days into holidays and back until `over` is set. To the checker, that pauses and resumes the job.
///
/// A calendar does not say when it was edited, so a new working day counts only from when a scanner has seen it.
pub(crate) async fn edit(load: &Load, seed: u64, over: &Cell<bool>) -> Result<()> {
    let rng = &mut StdRng::seed_from_u64(seed);
    let index = load.jobs.borrow().iter().position(|job| job.name == SHIFTING).expect("the load has begun");
    let is_planned_as = async |working: bool| {
        let has_noticed = async || {
            let next = load.ledger.next_fire_at(LINE, SHIFTING).await?;
            Ok(next.filter(|next| (*next < now() + DAY / 2) == working))
        };
        let noticed = load::wait_for(over, POLL, has_noticed).await?;
        ensure!(noticed.is_some(), "no scanner has planned {LINE}/{SHIFTING} by its calendar's last edit");
        Ok(now())
    };
    let mut working = true;
    is_planned_as(working).await?;
    while load::rest(over, rng.random_range(4_000..8_000)).await {
        working = !working;
        let statement = format!("UPDATE tickline_calendar_days SET working = {working} WHERE calendar = '{SHIFTING}'");
        let (sent, committed) = load.ledger.write(&statement).await?;
        let noticed = is_planned_as(working).await?;
        let job = &mut load.jobs.borrow_mut()[index];
        let rule = job.rule().map(|rule| Rule { paused: !working, ..rule });
        job.edits.push(Edit { sent, acked: if working { noticed } else { committed }, rule });
    }
    Ok(())
}
