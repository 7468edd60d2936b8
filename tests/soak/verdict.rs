//! Whether a series of samples has levelled off.

/// How far a figure may rise: this much, and this share of its level.
#[derive(Clone, Copy)]
pub(crate) struct Slack {
    pub(crate) fixed: f64,
    pub(crate) share: f64,
}

pub(crate) struct Verdict {
    /// Of the last four sixths of the samples, each the mean of its middle third by size. The first two are the warm-up.
    pub(crate) levels: [f64; 4],
    pub(crate) is_level: bool,
}

/// A stall can leave a pool, a heap or a file larger for good. So one rise is forgiven, up to this share of the level.
const ONE_STEP: f64 = 0.25;

/// It takes six samples or more.
pub(crate) fn judge(samples: &[f64], slack: Slack) -> Verdict {
    let levels = [2, 3, 4, 5].map(|sixth| {
        let mut window = samples[samples.len() * sixth / 6..samples.len() * (sixth + 1) / 6].to_vec();
        window.sort_by(f64::total_cmp);
        let middle = &window[window.len() / 3..window.len() - window.len() / 3];
        middle.iter().sum::<f64>() / middle.len() as f64
    });
    let [first, .., last] = levels;
    let step = levels.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max).min(first * ONE_STEP);
    Verdict { levels, is_level: last - first - step <= slack.fixed + slack.share * first }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// The verdicts on an hour at 100 plus `shape` of the minute, under noise of up to 5 either way.
    fn verdicts(shape: impl Fn(f64) -> f64) -> Vec<bool> {
        let verdict = |seed| {
            let mut random = StdRng::seed_from_u64(seed);
            let sample = |index| 100.0 + shape(f64::from(index) / 12.0) + random.random_range(-5.0..5.0);
            judge(&Vec::from_iter((0..720).map(sample)), Slack { fixed: 1.0, share: 0.02 }).is_level
        };
        let mut verdicts = Vec::from_iter((0..20).map(verdict));
        verdicts.dedup();
        verdicts
    }

    #[test]
    fn a_noisy_plateau_is_level_after_a_warm_up_and_under_a_sawtooth() {
        assert_eq!(verdicts(|_| 0.0), [true]);
        assert_eq!(verdicts(|minute| minute.min(20.0) * 10.0), [true]);
        assert_eq!(verdicts(|minute| minute.fract() * 50.0), [true]);
    }

    #[test]
    fn one_stall_is_level_even_if_it_leaves_a_step() {
        for at in [25.0, 39.0, 57.0] {
            assert_eq!(verdicts(|minute| if (at..at + 3.0).contains(&minute) { 900.0 } else { 0.0 }), [true]);
        }
        assert_eq!(verdicts(|minute| if minute >= 40.0 { 20.0 } else { 0.0 }), [true]);
    }

    #[test]
    fn a_leak_is_not_level_whether_slow_in_steps_or_late() {
        assert_eq!(verdicts(|minute| minute * 0.3), [false]);
        assert_eq!(verdicts(|minute| (minute / 15.0).floor() * 10.0), [false]);
        assert_eq!(verdicts(|minute| (minute - 48.0).max(0.0) * 10.0), [false]);
    }
}
