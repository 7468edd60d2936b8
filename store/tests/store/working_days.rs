//! Moved occurrences, the nth working day and recurrence rules, from the row to the release.
//!
//! The world's clock starts on Monday 7 January 2030, the month's fifth working day.

use crate::world::{DAY, World, labels};

async fn with_calendar() -> World {
    let mut w = World::new().await;
    w.sql("INSERT INTO tickline_calendars (name) VALUES ('bank')").await;
    w
}

#[tokio::test]
async fn occurrences_on_a_day_off_move_and_fire_once() {
    let mut w = with_calendar().await;
    w.sql("INSERT INTO tickline_calendar_days (calendar, day) VALUES ('bank', '2030-01-09')").await;
    w.job("early", "schedule = '0 2 9 * *', calendar = 'bank', day_off = 'previous'").await;
    w.job("late", "schedule = '0 2 9,10 * *', calendar = 'bank', day_off = 'next'").await;
    w.nothing_at(7_200).await;
    assert_eq!(labels(&w.runs_at(DAY + 7_200).await), ["early@93600"]);
    w.nothing_at(2 * DAY + 7_200).await;
    assert_eq!(labels(&w.runs_at(3 * DAY + 7_200).await), ["late@266400"]);
    assert_eq!(w.history("late").await, ["266400 released"]);
}

#[tokio::test]
async fn an_edit_of_the_calendar_withdraws_a_planned_run_and_plans_the_new_one() {
    let mut w = with_calendar().await;
    w.sql("INSERT INTO tickline_calendar_days (calendar, day) VALUES ('bank', '2030-01-02'), ('bank', '2030-01-08')")
        .await;
    w.job("moved", "schedule = '20 0 0 8 * *', calendar = 'bank', day_off = 'previous'").await;
    w.job("nth", "schedule = '20 0 0 * * *', calendar = 'bank', working_day = 4").await;
    w.nothing_at(0).await;
    w.sql("DELETE FROM tickline_calendar_days WHERE day = '2030-01-08'").await;
    w.sql("INSERT INTO tickline_calendar_days (calendar, day) VALUES ('bank', '2030-01-03')").await;
    // The gate meets the runs before any scanner has seen the edit.
    w.jump_to(20);
    w.gate().await;
    w.nothing_at(25).await;
    assert_eq!(labels(&w.runs_at(DAY + 20).await), ["moved@86420", "nth@86420"]);
    for name in ["moved", "nth"] {
        assert_eq!(w.history(name).await, ["20 cancelled non_working_day", "86420 released"]);
    }
}

#[tokio::test]
async fn a_count_from_the_months_end_waits_for_a_calendar_that_reaches_it() {
    let mut w = with_calendar().await;
    w.sql("UPDATE tickline_calendars SET valid_until = '2030-01-30'").await;
    w.job("j", "schedule = '0 2 * * *', calendar = 'bank', working_day = -1").await;
    w.nothing_at(0).await;
    assert!(w.status("j").await.contains("cannot tell whether 2030-01-31 is a working day"));
    w.sql("UPDATE tickline_calendars SET valid_until = '2030-12-31'").await;
    w.nothing_at(23 * DAY + 7_200).await;
    w.run_at(24 * DAY + 7_200).await;
}

#[tokio::test]
async fn a_counted_rule_fires_and_is_done_and_one_that_never_fires_is_invalid() {
    let mut w = World::new().await;
    w.job("j", "schedule = 'RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR;COUNT=2', starts_at = '2030-01-07 01:00:00'").await;
    w.job("never", "schedule = 'RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30'").await;
    w.nothing_at(0).await;
    w.run_at(4 * DAY + 3_600).await;
    w.nothing_at(11 * DAY + 3_600).await;
    w.run_at(18 * DAY + 3_600).await;
    w.nothing_at(32 * DAY + 3_600).await;
    assert_eq!(w.status("j").await, "done");
    assert!(w.status("never").await.starts_with("invalid the schedule's RRULE never fires"));
}

#[tokio::test]
async fn a_rule_that_an_edit_ends_is_done_and_not_invalid() {
    let mut w = World::new().await;
    w.job("j", "schedule = 'RRULE:FREQ=DAILY;BYHOUR=9', starts_at = '2029-01-01'").await;
    w.nothing_at(0).await;
    w.edit("j", "schedule = 'RRULE:FREQ=DAILY;BYHOUR=9;UNTIL=20300101T000000Z'").await;
    w.nothing_at(1).await;
    assert_eq!(w.status("j").await, "done");
}
