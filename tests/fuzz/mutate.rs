//! Small changes to an input, of the kinds that tend to find a parser's edges.

use std::ops::Range;

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

const MAX_BYTES: usize = 16 << 10;
const NUMBERS: &str = "0 00 1 -1 +1 2 5 7 8 12 13 23 24 29 30 31 32 53 59 60 61 127 128 255 256 366 1969 1970 2038 \
                       2199 9999 10000 32767 32768 65535 65536 1000000 2147483647 2147483648 -2147483648 4294967295 \
                       4294967296 9223372036854775807 -9223372036854775808 18446744073709551615 \
                       18446744073709551616 1.5 1e999";
/// Among them are characters whose length changes with their case, and spaces and digits that are not ASCII.
const CHARACTERS: &str = "\0\t\n\r \"'\\%#,-/:;=*\u{7f}\u{85}\u{a0}ßİ\u{212a}٣９订\u{2028}\u{3000}\u{feff}\u{fffd}😀";
const INTEGERS: [i64; 8] = [0, 1, -1, 0x7f, 0x7fff, 0x7fff_ffff, i64::MAX, i64::MIN];

/// Makes one change. `other` is an input to borrow from, and `tokens` are words of the format.
pub(crate) fn mutate(input: &mut Vec<u8>, other: &[u8], tokens: &[Vec<u8>], random: &mut StdRng) {
    let at = random.random_range(0..=input.len());
    let token = tokens.choose(random).unwrap().clone();
    let (range, with) = match random.random_range(0..16) {
        0..=2 => {
            let number = *Vec::from_iter(NUMBERS.split(' ')).choose(random).unwrap();
            (run_from(input, at, |byte| byte.is_ascii_digit()), number.into())
        }
        3 => (run_from(input, at, |byte| byte.is_ascii_digit()), random.random_range(0..64).to_string().into()),
        4 => (run_from(input, at, |byte| byte.is_ascii_alphabetic()), token),
        5 | 6 => (run_from(input, at, |byte| !b" \n\",;".contains(&byte)), token),
        7 => (at..at, token),
        8 => (at..at, Vec::from_iter(CHARACTERS.chars()).choose(random).unwrap().to_string().into()),
        9 => (piece(input, random), Vec::new()),
        10 => (piece(input, random), other[piece(other, random)].to_vec()),
        11 => (at..input.len(), other[random.random_range(0..=other.len())..].to_vec()),
        12 => {
            let range = piece(input, random);
            (range.clone(), input[range].repeat(*[2, 2, 3, 20, 1_000].choose(random).unwrap()))
        }
        13 => {
            let (line, start) = (line_at(other, random.random_range(0..=other.len())), line_at(input, at).start);
            (start..start, other[line].repeat(*[1, 1, 1, 2, 50].choose(random).unwrap()))
        }
        14 => (at..input.len().min(at + 1), vec![random.random()]),
        _ => {
            let width = *[1, 2, 4, 8].choose(random).unwrap();
            (at..input.len().min(at + width), INTEGERS.choose(random).unwrap().to_be_bytes()[8 - width..].to_vec())
        }
    };
    input.splice(range, with);
    input.truncate(MAX_BYTES);
}

/// The whole run of wanted bytes that is at `at`, or comes next.
fn run_from(input: &[u8], at: usize, is_wanted: fn(u8) -> bool) -> Range<usize> {
    let Some(inside) = (at..input.len()).chain(0..at).find(|at| is_wanted(input[*at])) else { return at..at };
    let start = (0..inside).rfind(|at| !is_wanted(input[*at])).map_or(0, |before| before + 1);
    start..(inside..input.len()).find(|at| !is_wanted(input[*at])).unwrap_or(input.len())
}

/// With its line end.
fn line_at(input: &[u8], at: usize) -> Range<usize> {
    let line = run_from(input, at, |byte| byte != b'\n');
    line.start..input.len().min(line.end + 1)
}

/// Most are short.
fn piece(input: &[u8], random: &mut StdRng) -> Range<usize> {
    let (start, longest) = (random.random_range(0..=input.len()), 1_usize << random.random_range(0..7));
    start..input.len().min(start + random.random_range(1..=longest))
}
