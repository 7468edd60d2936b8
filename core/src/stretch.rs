//! How many occurrences a skipped stretch stands for.

use crate::Time;
use crate::timetable::{TICK, Timetable};

/// Counting must not hold up the planning that follows a long outage.
const MAX_STEPS: usize = 1_000;

/// The occurrences from `first` to `last`, which are occurrences themselves.
///
/// Beyond the first thousand it assumes that they go on at the same pace, which is exact where they are evenly spaced.
pub(crate) fn occurrences(timetable: &Timetable, first: Time, last: Time) -> u32 {
    let next = |at: &Time| timetable.first_from(*at + TICK).ok().flatten().filter(|next| *next <= last);
    let counted = std::iter::successors(Some(first), next).take(MAX_STEPS + 1).enumerate().last();
    let (steps, reached) = counted.unwrap_or((0, first));
    let pace = steps as f64 / (reached - first).max(TICK).as_seconds_f64();
    (1.0 + pace * (last - first).as_seconds_f64()).round() as u32
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::definition::Definition;

    fn count(schedule: &str, span: TimeDelta) -> u32 {
        let definition = Definition { schedule: Some(schedule.into()), ..Definition::default() };
        let first: Time = "2030-01-07T00:00:00Z".parse().unwrap();
        occurrences(&Timetable::of(&definition, None).unwrap(), first, first + span)
    }

    #[test]
    fn a_short_stretch_is_counted_and_a_long_even_one_is_exact_too() {
        assert_eq!(count("@daily", TimeDelta::zero()), 1);
        assert_eq!(count("0 0,1 * * 1-5", TimeDelta::days(7)), 11);
        assert_eq!(count("* * * * *", TimeDelta::days(30)), 43_201);
        assert_eq!(count("@every 100ms", TimeDelta::days(7)), 6_048_001);
    }
}
