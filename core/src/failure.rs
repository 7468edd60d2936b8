//! Finds the cause in a run's error.

/// How `tickline worker` begins the error of a command, which it follows with a colon and some of its output.
const OF_A_COMMAND: &str = "the command ";
/// A quoted line this long has been cut.
const LONG_LINE_BYTES: usize = 1_000;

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

#[cfg(test)]
mod tests {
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
