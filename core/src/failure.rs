//! Finds the cause in a run's error.

/// How `tickline worker` begins the error of a command, which it follows with a colon and some of its output.
const OF_A_COMMAND: &str = "the command ";
/// A quoted line this long has been cut.
const LONG_LINE_BYTES: usize = 1_000;
/// Stands for a number or an id.
const FOLDED: &str = "…";
/// A short number after one of these words says what went wrong, and not to what.
const BEFORE_A_CODE: [&str; 6] = ["code", "status", "answered", "http", "signal", "errno"];
/// What holds the parts of an id, an address or a time together.
const JOINTS: [char; 4] = ['-', '.', ':', '_'];

/// `error` with its cause in its first line. A handler says what went wrong first, and a command last, so the earlier
/// lines of a command's output are left out.
pub fn gist(error: &str) -> String {
    let parts = error.split_once(": ").filter(|(how, _)| how.starts_with(OF_A_COMMAND) && !how.contains('\n'));
    let Some((how, output)) = parts else { return error.to_owned() };
    let last = output.trim_end().rsplit(['\n', '\r']).next().unwrap_or_default().trim_start();
    // Workers after the first release quote the last line themselves, ahead of a blank line.
    let quoted = output.split_once("\n\n").map(|(quoted, _)| quoted);
    format!("{how}: {}", quoted.filter(|line| line.starts_with(last) || line.len() > LONG_LINE_BYTES).unwrap_or(last))
}

/// The cause in one line.
pub fn cause(error: &str) -> String {
    gist(error).trim_start().lines().next().unwrap_or_default().to_owned()
}

/// A cause without its numbers and ids, so that runs which failed in the same way have the same. Exit codes and HTTP
/// statuses stay.
pub fn pattern(cause: &str) -> String {
    let is_in_a_word = |c: char| c.is_ascii_alphanumeric() || JOINTS.contains(&c);
    let (mut pattern, mut before) = (String::new(), "");
    for piece in cause.split_inclusive(|c| !is_in_a_word(c)) {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        let is_code = word.len() <= 3 && BEFORE_A_CODE.iter().any(|known| known.eq_ignore_ascii_case(before));
        pattern += &if is_code || !has_digit(word) { word.to_owned() } else { folded(word) };
        pattern += &piece[word.len()..];
        before = if word.is_empty() { before } else { word };
    }
    pattern
}

fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

/// Keeps the plain words at the start, as in `order-17`. A part of a UUID may by chance have no digit.
fn folded(word: &str) -> String {
    let is_hex = |part: &str| part.len() > 4 && part.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let plain = word.split_inclusive(JOINTS).take_while(|part| !has_digit(part) && !is_hex(part));
    plain.chain([FOLDED]).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::pattern;

    #[test]
    fn a_pattern_keeps_the_words_and_the_codes() {
        for (cause, expected) in [
            ("the command exited with code 137: row 18 of 2000.", "the command exited with code 137: row … of …."),
            ("http://10.0.0.7:80 answered 503 Service Unavailable", "http://… answered 503 Service Unavailable"),
            ("order-17 of abcdefab-e29b-41d4-a716-446655440000", "order-… of …"),
            ("订单42在2026-12-24T18:00:00Z超时", "订单…在…超时"),
            ("no such file", "no such file"),
        ] {
            assert_eq!(pattern(cause), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn causes_that_differ_only_in_a_number_or_an_id_have_one_pattern(
            start in "\\PC{0,12}",
            id in "[0-9]{1,20}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9][0-9a-f]{11}",
            end in "\\PC{0,12}",
        ) {
            prop_assert_eq!(pattern(&format!("{start} row {id} {end}")), pattern(&format!("{start} row 7 {end}")));
        }
    }

    #[test]
    fn a_commands_cause_is_its_last_line_whichever_worker_ran_it() {
        for (output, cause) in [
            ("disk full", "disk full"),
            ("ow 17\n\nrow 18\r\n 10%\rdisk full\r\n", "disk full"),
            ("disk full (a hint)\n\nrow 18\ndisk full", "disk full (a hint)"),
        ] {
            let error = |output| format!("the command exited with code 1: {output}");
            assert_eq!(super::cause(&error(output)), error(cause));
        }
    }
}
