//! Copying an execution's log from its executor, which hands it out by line number.

use std::time::Duration;

use tickline_worker::Context;
use tokio::time::{sleep, timeout};

use super::client::{Client, TooLarge};
use super::state::Execution;
use super::wire::LogPage;

const PULL_EVERY: Duration = Duration::from_secs(1);
/// How long the last lines may hold up a run's end.
const LAST_PULL: Duration = Duration::from_secs(3);
const FIRST_SKIP: i32 = 1000;
/// What `pyxxl` gives as the first line of a log that does not exist yet.
const NO_LOG: &str = "No such logid logs.";

pub(super) struct Log<'a> {
    client: &'a Client,
    run: &'a Context,
    execution: &'a Execution,
    next_line: i32,
}

impl<'a> Log<'a> {
    pub(super) fn new(client: &'a Client, run: &'a Context, execution: &'a Execution) -> Self {
        Self { client, run, execution, next_line: 1 }
    }

    /// Never ends, and can be dropped at any time.
    pub(super) async fn follow<T>(&mut self) -> T {
        loop {
            sleep(PULL_EVERY).await;
            self.pull_page().await;
        }
    }

    pub(super) async fn finish(mut self) {
        let _ = timeout(LAST_PULL, async { while self.pull_page().await {} }).await;
    }

    /// Returns whether there may be more.
    async fn pull_page(&mut self) -> bool {
        let mut skip = FIRST_SKIP;
        loop {
            match self.client.log(self.execution, self.next_line).await {
                Ok(page) => {
                    let Some((text, next_line)) = read(page, self.next_line) else { return false };
                    self.run.log(text);
                    self.next_line = next_line;
                    return true;
                }
                // An executor gives all the rest at once, and does not say how many lines that is.
                Err(error) if error.is::<TooLarge>() && self.next_line < i32::MAX => {
                    self.run.log(format_args!("[the log grows too fast: up to {skip} lines are skipped]"));
                    (self.next_line, skip) = (self.next_line.saturating_add(skip), skip.saturating_mul(2));
                }
                Err(error) => {
                    tracing::debug!(error = format!("{error:#}"), "cannot read the log");
                    return false;
                }
            }
        }
    }
}

/// The page's text and the line after it, unless it has no line of the log.
fn read(page: LogPage, from_line: i32) -> Option<(String, i32)> {
    let content = page.log_content.filter(|text| !text.is_empty() && text != NO_LOG)?;
    let last = i32::try_from(page.to_line_num).ok().filter(|last| *last >= from_line)?;
    // Executors write `<br>` for XXL-JOB's web page, and escape nothing, so all else is text already.
    Some((content.replace("\r\n", "\n").replace("<br>", "\n"), last.checked_add(1)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(to_line_num: i64, text: &str) -> LogPage {
        LogPage { to_line_num, log_content: Some(text.into()) }
    }

    #[test]
    fn only_line_breaks_are_taken_for_markup() {
        assert_eq!(read(page(4, "a<br>List<b> &lt; 2\r\nc\n"), 3), Some(("a\nList<b> &lt; 2\nc\n".into(), 5)));
    }

    #[test]
    fn each_executors_way_of_saying_that_there_is_nothing_skips_no_line() {
        let nothing = [page(0, "readLog fail, logFile not exists"), page(0, ""), page(1, ""), page(1, NO_LOG)];
        assert_eq!(nothing.map(|page| read(page, 1)), [const { None }; 4]);
    }
}
