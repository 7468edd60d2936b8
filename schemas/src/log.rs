//! An attempt's log in bounded space. A worker holds it like this between reports, and so does the ledger.

/// The longest [mark](Log::text_from) of a gap.
const MARK_BYTES: usize = 48;

/// The start and the end of a text, with at most one gap between them. Offsets count the bytes of the whole text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Log {
    head: String,
    left_out: u64,
    /// Empty while nothing is left out.
    tail: String,
}

impl Log {
    /// The log whose whole [text](Self::text_from) and [gap](Self::gap) these are.
    pub fn restore(mut text: String, (gap_at, left_out): (u64, u64)) -> Self {
        let gap_at = gap_at as usize;
        match text.get(gap_at..).and_then(|rest| rest.strip_prefix(&mark(left_out))).map(str::to_owned) {
            Some(tail) if left_out > 0 => {
                text.truncate(gap_at);
                Self { head: text, left_out, tail }
            }
            _ => Self { head: text, ..Self::default() },
        }
    }

    /// How many bytes have been logged, kept or not.
    pub fn end(&self) -> u64 {
        self.left_out + self.kept() as u64
    }

    /// How many bytes it holds.
    pub fn kept(&self) -> usize {
        self.head.len() + self.tail.len()
    }

    /// Where the gap is, and how many bytes it leaves out.
    pub fn gap(&self) -> (u64, u64) {
        (self.head.len() as u64, self.left_out)
    }

    /// Adds the piece that starts at `offset`, but for what is there already. A piece beyond the end leaves a gap, which
    /// swallows the text since an earlier one.
    pub fn add(&mut self, offset: u64, text: &str) {
        let (offset, text) = from(offset, text, self.end());
        if text.is_empty() {
            return;
        }
        if offset > self.end() {
            self.left_out = offset - self.head.len() as u64;
            self.tail.clear();
        }
        if self.left_out == 0 { &mut self.head } else { &mut self.tail }.push_str(text);
    }

    /// Leaves the middle out, if that is needed for the text to fit `max_bytes`.
    pub fn trim(&mut self, max_bytes: usize) {
        if self.kept() + if self.left_out == 0 { 0 } else { MARK_BYTES } <= max_bytes {
            return;
        }
        let (end, half) = (self.end(), self.head.floor_char_boundary(max_bytes / 2));
        let rest = if self.left_out == 0 { &self.head[half..] } else { &self.tail };
        let excess = (half + MARK_BYTES + rest.len()).saturating_sub(max_bytes);
        self.tail = rest[rest.ceil_char_boundary(excess)..].to_owned();
        self.head.truncate(half);
        self.head.shrink_to_fit();
        self.left_out = end - self.kept() as u64;
    }

    /// What it holds from `offset` on, before the gap and after it, each with its own offset. Either may be empty.
    pub fn pieces_from(&self, offset: u64) -> [(u64, &str); 2] {
        [from(0, &self.head, offset), from(self.end() - self.tail.len() as u64, &self.tail, offset)]
    }

    /// The text from `offset` on, with a line that says how much of that is left out.
    pub fn text_from(&self, offset: u64) -> String {
        let [(_, head), (tail_at, tail)] = self.pieces_from(offset);
        match tail_at.saturating_sub(offset.max(self.head.len() as u64)) {
            0 => [head, tail].concat(),
            missed => [head, &mark(missed), tail].concat(),
        }
    }
}

fn mark(left_out: u64) -> String {
    format!("\n… [{left_out} bytes left out]\n")
}

/// The part from `wanted` on of the piece at `offset`, and where that starts.
fn from(offset: u64, text: &str, wanted: u64) -> (u64, &str) {
    let skipped = text.ceil_char_boundary(wanted.saturating_sub(offset).min(text.len() as u64) as usize);
    (offset + skipped as u64, &text[skipped..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_reader_who_keeps_up_misses_nothing_and_a_slow_one_is_told_how_much() {
        let (mut log, mut followed) = (Log::default(), String::new());
        for line in 0..100 {
            let offset = log.end();
            log.add(offset, &format!("{line:09}\n"));
            log.trim(136);
            followed += &log.text_from(offset);
        }
        assert_eq!(followed, (0..100).map(|line| format!("{line:09}\n")).collect::<String>());
        assert_eq!(log.text_from(60), "00000000\n… [912 bytes left out]\n000000098\n000000099\n");
        assert_eq!(log.text_from(900), "\n… [80 bytes left out]\n000000098\n000000099\n");
        assert_eq!(log.text_from(2000), "");
        assert!(mark(u64::MAX).len() <= MARK_BYTES);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn both_ends_are_kept_and_the_gap_is_counted_whatever_is_repeated_or_lost(
            pieces in prop::collection::vec(("[a订🎉\n]{1,90}", 0..8_u8), 1..30),
            max_bytes in 200..900_usize,
        ) {
            let (mut log, mut whole, mut lossless) = (Log::default(), String::new(), true);
            for (index, (piece, fate)) in pieces.iter().enumerate() {
                let is_lost = *fate == 0 && index + 1 < pieces.len();
                for _ in 0..if is_lost { 0 } else { 1 + fate % 2 } {
                    log.add(whole.len() as u64, piece);
                    log.trim(max_bytes);
                    prop_assert!(log.text_from(0).len() <= max_bytes);
                    let restored = Log::restore(log.text_from(0), log.gap());
                    prop_assert_eq!(&restored, &log);
                }
                whole += piece;
                lossless &= !is_lost;
            }
            prop_assert!(whole.starts_with(&log.head) && whole.ends_with(&log.tail));
            prop_assert_eq!(log.end(), whole.len() as u64);
            if lossless {
                prop_assert_eq!(log.left_out == 0, whole.len() <= max_bytes);
                let least = max_bytes / 2 - MARK_BYTES - 4;
                prop_assert!(log.left_out == 0 || log.head.len().min(log.tail.len()) >= least);
            }
        }
    }
}
