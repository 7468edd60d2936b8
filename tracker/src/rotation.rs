//! Spreads a task over rounds when there are many lines, so that its rate does not grow with their number.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// How often each line gets some task.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// About so many lines at most are served in a round. With no more than that, each is served in every round.
    pub(crate) lines_per_round: usize,
    /// However many lines there are, none waits for more rounds than this, which is a power of two.
    pub(crate) longest_wait: usize,
}

impl Pace {
    /// Those of `lines` that are served in the round of this number.
    pub(crate) fn due(self, lines: &BTreeSet<String>, round: usize) -> impl Iterator<Item = &String> {
        // A power of two, so that a line keeps its rounds when other lines come and go.
        let every = lines.len().div_ceil(self.lines_per_round).next_power_of_two().min(self.longest_wait);
        let phase = |line: &String| BuildHasherDefault::<DefaultHasher>::default().hash_one(line) as usize;
        lines.iter().filter(move |line| phase(line) % every == round % every)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(count: usize) -> BTreeSet<String> {
        (0..count).map(|index| format!("line-{index}")).collect()
    }

    #[test]
    fn a_few_lines_are_served_in_every_round_and_many_at_a_bounded_rate() {
        let (pace, few, many) = (Pace { lines_per_round: 16, longest_wait: 1024 }, lines(16), lines(500));
        assert!((0..32).all(|round| pace.due(&few, round).count() == 16));
        assert!((0..32).all(|round| pace.due(&many, round).count() <= 32));
        assert_eq!((0..32).flat_map(|round| pace.due(&many, round)).cloned().collect::<BTreeSet<_>>(), many);
    }

    #[test]
    fn no_line_waits_longer_than_promised_while_others_come_and_go() {
        let pace = Pace { lines_per_round: 2, longest_wait: 8 };
        for line in lines(3) {
            let is_served = |round: &usize| pace.due(&lines(3 + round * 7 % 40), *round).any(|due| *due == line);
            let served: Vec<usize> = (0..200).filter(is_served).collect();
            assert!(served.len() >= 25 && served.windows(2).all(|pair| pair[1] - pair[0] <= 8), "{served:?}");
        }
    }
}
