//! The database's time, as well as this worker knows it.

use std::time::Duration;

use chrono::TimeDelta;
use tickline_schemas::{Claim, ClockAnswer, Run, Time};

use super::messages::{Moment, Now};

const TOLERANCE: TimeDelta = TimeDelta::milliseconds(500);
/// An answer that took longer bounds the offset too loosely to replace what is known.
const PROMPT: TimeDelta = TimeDelta::seconds(2);
const FIRST_ANSWER_WAIT: Duration = Duration::from_secs(2);
const ASK_EVERY: Duration = Duration::from_secs(60);
const ASK_UNANSWERED_EVERY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Clock {
    pub(super) now: Now,
    /// How far this host is ahead of the database.
    offset: Option<TimeDelta>,
    first_asked: Option<Moment>,
    asked: Option<Moment>,
    /// Whether the latest question had a prompt answer.
    answered: bool,
}

impl Clock {
    pub(super) fn has_expired(&self, run: &Run) -> bool {
        run.start_by.is_some_and(|start_by| self.now.wall - self.correction() > start_by)
    }

    /// The time to report for a run. A correction is a few milliseconds out, and must not make the run look early.
    pub(super) fn time_for(&self, run: &Run) -> Time {
        if self.correction().is_zero() { self.now.wall } else { (self.now.wall - self.correction()).max(run.fire_at) }
    }

    pub(super) fn claim(&self, run: &Run) -> Claim {
        Claim { key: run.key.clone(), delivery: run.delivery, at: self.time_for(run) }
    }

    pub(super) fn offset_ms(&self) -> Option<i64> {
        self.offset.map(|offset| offset.num_milliseconds())
    }

    /// Until when `start_by` should not be judged, if the first answer is still awaited.
    pub(super) fn unsure_until(&self) -> Option<Moment> {
        Some(self.first_asked? + FIRST_ANSWER_WAIT).filter(|&until| self.offset.is_none() && self.now.moment < until)
    }

    /// Whether the heartbeat that is sent now should ask.
    pub(super) fn ask(&mut self) -> bool {
        let (now, every) = (self.now.moment, if self.answered { ASK_EVERY } else { ASK_UNANSWERED_EVERY });
        let due = self.asked.is_none_or(|asked| now >= asked + every);
        if due {
            (self.first_asked, self.asked, self.answered) = (self.first_asked.or(Some(now)), Some(now), false);
        }
        due
    }

    /// `arrived` is this host's own time.
    pub(super) fn learn(&mut self, answer: ClockAnswer, arrived: Time) {
        let (least, most) = (answer.asked_at - answer.now, arrived - answer.now);
        if most < least {
            // This host's clock was set back in between.
            return;
        }
        let before = self.correction();
        let (proven, prompt) = (least > TOLERANCE || most < -TOLERANCE, most - least <= PROMPT);
        self.answered |= prompt;
        self.offset = Some(match (prompt, proven) {
            // A question may wait at the tracker, but the answer comes straight back.
            (true, true) => most,
            (true, false) => TimeDelta::zero().clamp(least, most),
            (false, _) => before.clamp(least, most),
        });
        if (self.correction() - before).abs() > TOLERANCE && !self.correction().is_zero() {
            tracing::warn!(
                offset_ms = self.offset_ms(),
                "this host's clock is off the database's, so the worker corrects its times; check the host's NTP"
            );
        }
    }

    fn correction(&self) -> TimeDelta {
        self.offset.filter(|offset| offset.abs() > TOLERANCE).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The offset after each exchange of (asked, the database's time, arrived), in milliseconds.
    fn offsets<const N: usize>(exchanges: [(i64, i64, i64); N]) -> [Option<i64>; N] {
        let (mut clock, at) = (Clock::default(), |ms| Time::UNIX_EPOCH + TimeDelta::milliseconds(ms));
        exchanges.map(|(asked, database, arrived)| {
            clock.learn(ClockAnswer { asked_at: at(asked), now: at(database) }, at(arrived));
            clock.offset_ms()
        })
    }

    #[test]
    fn a_slow_answer_is_never_taken_for_a_wrong_clock() {
        assert_eq!(offsets([(0, 30_000, 30_005), (0, 5, 30_000), (0, 5, 1500)]), [Some(0); 3]);
    }

    #[test]
    fn a_wrong_clock_is_found_kept_through_a_slow_answer_and_forgotten_once_it_is_set() {
        let found = offsets([(120_000, 40, 120_045), (120_000, 20_000, 180_000), (0, 10, 15), (0, 120_040, 45)]);
        assert_eq!(found, [Some(120_005), Some(120_005), Some(0), Some(-119_995)]);
    }
}
