//! Gives one target its inputs, and reports what they did to it.

use std::fmt::Display;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::allocations::measure;
use crate::mutate::mutate;

/// For one input of at most 16 KiB, and the checks on it.
const MAX_ALLOCATED: usize = 256 << 20;
const MAX_FINDINGS: usize = 5;
const MAX_KEPT: usize = 500;

pub(crate) struct Campaign {
    name: &'static str,
    corpus: Vec<Vec<u8>>,
    /// Mutations that the target took, to be mutated further.
    kept: Vec<Vec<u8>>,
    tokens: Vec<Vec<u8>>,
    seed: u64,
    random: StdRng,
    /// With `FUZZ_SECONDS`, in place of a number of cases.
    until: Option<Instant>,
    cases: usize,
    tried: usize,
    taken: usize,
    /// Holds the current input, for when the target hangs or ends the process.
    current: (PathBuf, File),
}

impl Campaign {
    /// `tokens` has `|` between them.
    pub(crate) fn new<T: Into<Vec<u8>>>(
        name: &'static str,
        cases: usize,
        corpus: impl IntoIterator<Item = T>,
        tokens: impl AsRef<[u8]>,
    ) -> Self {
        let number = |name| Some(std::env::var(name).ok()?.parse().unwrap_or_else(|_| panic!("{name} is no number")));
        let seed: u64 = number("FUZZ_SEED").unwrap_or(0);
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{name}.input"));
        std::fs::create_dir_all(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Self {
            name,
            corpus: corpus.into_iter().map(Into::into).collect(),
            kept: Vec::new(),
            tokens: tokens.as_ref().split(|byte| *byte == b'|').map(<[u8]>::to_vec).collect(),
            seed,
            random: StdRng::seed_from_u64(seed),
            until: number("FUZZ_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds)),
            cases,
            tried: 0,
            taken: 0,
            current: (path.clone(), File::create(path).unwrap()),
        }
    }

    /// A mutation, unless the campaign is over. It runs at least its number of cases.
    pub(crate) fn input(&mut self) -> Option<Vec<u8>> {
        if self.tried >= self.cases && self.until.is_none_or(|until| Instant::now() >= until) {
            return None;
        }
        self.tried += 1;
        let source = if self.kept.is_empty() || self.random.random() { &self.corpus } else { &self.kept };
        let mut input = source.choose(&mut self.random).unwrap().clone();
        for _ in 0..*[1, 1, 1, 2, 2, 3, 6].choose(&mut self.random).unwrap() {
            let other = self.corpus.choose(&mut self.random).unwrap();
            mutate(&mut input, other, &self.tokens, &mut self.random);
        }
        self.current.1.write_all_at(&input, 0).unwrap();
        self.current.1.set_len(input.len() as u64).unwrap();
        Some(input)
    }

    /// The target did not refuse this input.
    pub(crate) fn keep(&mut self, input: Vec<u8>) {
        self.taken += 1;
        if self.kept.len() == MAX_KEPT {
            self.kept.swap_remove(self.random.random_range(0..MAX_KEPT));
        }
        self.kept.push(input);
    }

    /// Fails if the mutations were nearly all taken or nearly all refused, since they then prove little.
    pub(crate) fn finish(self, remark: &str) {
        let Self { name, seed, tried, taken, .. } = self;
        println!("{name}: seed {seed}, {tried} inputs, {taken} taken{remark}");
        assert!((tried / 50..tried - tried / 50).contains(&taken), "{name} took {taken} of {tried} inputs");
        let _another_run_may_be_first = std::fs::remove_file(self.current.0);
    }

    /// `check` says whether the input was taken, and panics on a fault. Its generator is for whatever else it varies.
    pub(crate) fn run(mut self, check: impl Fn(&[u8], &mut StdRng) -> bool) {
        let (mut findings, mut most_allocated, mut slowest) = (Vec::new(), 0, Duration::ZERO);
        while findings.len() < MAX_FINDINGS
            && let Some(input) = self.input()
        {
            let started = Instant::now();
            let (outcome, allocated) = measure(|| catch_unwind(AssertUnwindSafe(|| check(&input, &mut self.random))));
            (most_allocated, slowest) = (allocated.max(most_allocated), started.elapsed().max(slowest));
            let fault = match outcome {
                Err(_) => "panics".to_owned(),
                Ok(_) if allocated > MAX_ALLOCATED => format!("allocates {} MiB", allocated >> 20),
                Ok(true) => {
                    self.keep(input);
                    continue;
                }
                Ok(false) => continue,
            };
            let path = self.current.0.with_extension(format!("{}-{}", self.seed, self.tried));
            std::fs::write(&path, &input).unwrap();
            findings.push(format!("{} {fault}: {:.400}", path.display(), input.escape_ascii().to_string()));
        }
        assert!(findings.is_empty(), "with FUZZ_SEED={}:\n{}", self.seed, findings.join("\n"));
        self.finish(&format!("; at most {} KiB and {slowest:.0?} for one", most_allocated >> 10));
    }
}

/// The value, or `None` for an error that a person can read.
#[track_caller]
pub(crate) fn unless_refused<T>(result: Result<T, impl Display>) -> Option<T> {
    let error = match result {
        Ok(value) => return Some(value),
        Err(error) => error.to_string(),
    };
    assert!(error.split_whitespace().count() >= 3 && error.len() <= 2_000, "the error is {error:?}");
    None
}

#[test]
#[should_panic(expected = "panics")]
fn a_parser_that_overflows_is_found() {
    Campaign::new("overflow", 2_000, ["12s"], "s").run(|input, _| {
        let seconds = String::from_utf8_lossy(input).trim_end_matches('s').parse::<u64>();
        seconds.is_ok_and(|seconds| seconds.strict_mul(1_000) > 0)
    });
}

#[test]
#[should_panic(expected = "allocates")]
fn a_parser_that_trusts_a_length_is_found() {
    Campaign::new("length", 2_000, ["12"], "0").run(|input, _| {
        let length = String::from_utf8_lossy(input).parse::<usize>();
        length.is_ok_and(|length| Vec::<u8>::new().try_reserve(length).is_ok())
    });
}
