//! The next few occurrences of many jobs, which are offered in any order.

use std::collections::{BTreeSet, HashMap};

use crate::Time;
use crate::definition::JobId;
use crate::plan::JobRow;
use crate::timetable::{TICK, Timetable, Trigger};

/// A schedule with its zone and its dialect. With no calendar and no `starts_at`, they alone give a job's fire times.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PlainSchedule {
    pub schedule: String,
    pub timezone: Option<String>,
    pub dialect: Option<String>,
}

/// Keeps the earliest occurrences that it is offered: by time, then by line and name.
pub struct Agenda {
    from: Time,
    until: Time,
    after: Option<(Time, JobId)>,
    room: usize,
    entries: BTreeSet<(Time, JobId)>,
    /// The first fire time of each, and how many jobs have had it.
    schedules: HashMap<PlainSchedule, (Option<Time>, usize)>,
}

impl Agenda {
    /// For up to `room` occurrences in `from..=until` that sort behind `after`.
    pub fn new(from: Time, until: Time, after: Option<(Time, JobId)>, room: usize) -> Self {
        let from = after.as_ref().map_or(from, |(at, _)| from.max(*at));
        Self { from, until, after, room, entries: BTreeSet::new(), schedules: HashMap::new() }
    }

    /// The earliest fire time that it takes.
    pub fn start(&self) -> Time {
        self.from
    }

    /// The latest fire time that it would still take of `job`, or of a job that sorts after that.
    pub fn end_for(&self, job: &JobId) -> Time {
        match self.entries.last().filter(|_| self.entries.len() >= self.room) {
            Some((at, last)) if last <= job => *at - TICK,
            Some((at, _)) => *at,
            None => self.until,
        }
    }

    /// Takes the job's occurrences, but for those that `has_ended` already.
    pub fn offer(&mut self, job: &JobRow, timetable: &Timetable, has_ended: impl Fn(Time) -> bool) {
        let first_from = |from| match timetable.trigger {
            // Later ones count from the end of this one.
            Trigger::FixedDelay(_) => job.status.next_fire_at.filter(|at| *at >= from),
            _ => timetable.first_from(from).ok().flatten(),
        };
        let mut next = first_from(self.from);
        if matches!(timetable.trigger, Trigger::Recurring(_)) {
            self.note_schedule(job, next);
        }
        while let Some(at) = next.filter(|at| *at <= self.end_for(&job.id)) {
            let entry = (at, job.id.clone());
            if self.after.as_ref().is_none_or(|after| *after < entry) && !has_ended(at) {
                self.entries.insert(entry);
            }
            if self.entries.len() > self.room {
                self.entries.pop_last();
            }
            next = first_from(at + TICK);
        }
    }

    fn note_schedule(&mut self, job: &JobRow, first: Option<Time>) {
        let job = &job.definition;
        let is_plain = job.calendar.is_none() && job.starts_at.is_none() && job.ends_at.is_none();
        if let Some(schedule) = job.schedule.clone().filter(|_| is_plain) {
            let plain = PlainSchedule { schedule, timezone: job.timezone.clone(), dialect: job.dialect.clone() };
            self.schedules.entry(plain).or_insert((first, 0)).1 += 1;
        }
    }

    /// Up to `most` schedules that many jobs have had, and that do not fire by `end`. Their jobs need no offering.
    pub fn schedules_after(&self, end: Time, most: usize) -> Vec<&PlainSchedule> {
        let later = self.schedules.iter().filter(|(_, (first, jobs))| *jobs > 1 && first.is_none_or(|at| at > end));
        let mut later: Vec<_> = later.collect();
        later.sort_unstable_by_key(|(_, (_, jobs))| std::cmp::Reverse(*jobs));
        later.into_iter().take(most).map(|(schedule, _)| schedule).collect()
    }

    /// In order.
    pub fn into_entries(self) -> Vec<(Time, JobId)> {
        self.entries.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::definition::Definition;
    use crate::plan::Status;
    use crate::vocabulary::JobState;

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    fn every(seconds: i64, name: usize) -> JobRow {
        let schedule = Some(format!("@every {seconds}s"));
        let status = Status {
            state: JobState::New,
            next_fire_at: None,
            error: None,
            scan_at: None,
            plan_from: None,
            version: 0,
            hash: 0,
            calendar_hash: 0,
            graph_hash: 0,
        };
        let definition = Definition { schedule, starts_at: Some(at(0)), ..Definition::default() };
        JobRow { id: JobId::new("a", &name.to_string()), definition, status }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), failure_persistence: None, cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn pages_of_any_size_give_each_occurrence_once_and_in_order(
            periods in prop::collection::vec(1..20_i64, 1..14),
            room in 1..9_usize,
        ) {
            let jobs: Vec<JobRow> = periods.iter().enumerate().map(|(name, period)| every(*period, name)).collect();
            let times = |period: i64| (10..=40).filter(move |second| second % period == 0 && *second != 24).map(at);
            let of_job = |(job, period): (&JobRow, &i64)| Vec::from_iter(times(*period).map(|at| (at, job.id.clone())));
            let expected: BTreeSet<_> = jobs.iter().zip(&periods).flat_map(of_job).collect();
            let mut listed: Vec<(Time, JobId)> = Vec::new();
            loop {
                let mut agenda = Agenda::new(at(10), at(40), listed.last().cloned(), room);
                // Twice, as a job is when two reads find it.
                for job in jobs.iter().rev().chain(&jobs) {
                    agenda.offer(job, &Timetable::of(&job.definition, None).unwrap(), |time| time == at(24));
                }
                match agenda.into_entries() {
                    page if page.is_empty() => break,
                    page => listed.extend(page),
                }
            }
            prop_assert_eq!(listed, Vec::from_iter(expected));
        }
    }
}
