//! The file in which a command says how far it has come.

use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use tickline_worker::Context;

use crate::watched::{self, LOOK_EVERY};

pub(crate) const VARIABLE: &str = "TICKLINE_PROGRESS_FILE";
/// How far back the start of the last line is looked for.
const TAIL_BYTES: usize = 16 << 10;

/// Done, total and note.
type Progress = (u64, u64, String);

pub(crate) struct ProgressFile {
    pub(crate) path: PathBuf,
    run: Context,
    reported: Option<Progress>,
}

impl ProgressFile {
    pub(crate) fn create(scratch: &Path, run: &Context) -> Result<Self> {
        let path = scratch.join("progress");
        fs::write(&path, "").context("cannot make a temporary file for the command's progress")?;
        Ok(Self { path, run: run.clone(), reported: None })
    }

    /// Reports each change. A fault is passed over, since the command may be in the middle of a write.
    pub(crate) async fn watch(&mut self) -> Infallible {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let _ = self.report();
        }
    }

    /// The last look, once the command has ended.
    pub(crate) fn finish(mut self) {
        if let Err(error) = self.report() {
            watched::complain(&self.run, &format!("{VARIABLE} was ignored: {error:#}"));
        }
    }

    fn report(&mut self) -> Result<()> {
        let end = watched::read_end(&self.path, TAIL_BYTES)?;
        if let Some(progress) = parse(&String::from_utf8_lossy(&end.bytes), end.is_whole)?
            && self.reported.as_ref() != Some(&progress)
        {
            self.run.progress(progress.0, progress.1, progress.2.as_str());
            self.reported = Some(progress);
        }
        Ok(())
    }
}

/// Reads the last line that is not blank. Unless `text` is the whole file, its first line may have lost its start.
fn parse(text: &str, is_whole: bool) -> Result<Option<Progress>> {
    let text = text.trim_start_matches('\u{feff}').trim_end();
    if text.is_empty() {
        return Ok(None);
    }
    let line = text.rsplit_once(['\n', '\r']).map(|(_, last)| last).or(is_whole.then_some(text));
    let line = line.with_context(|| format!("its last line is over {} KiB; shorten the note", TAIL_BYTES >> 10))?;
    let progress = number(line).and_then(|(done, rest)| number(rest).map(|(total, note)| (done, total, note.into())));
    progress.map(Some).context("its last line is not DONE TOTAL [NOTE]; write two whole numbers, as in `9 25 copying`")
}

/// The number that `text` starts with, and the rest.
fn number(text: &str) -> Option<(u64, &str)> {
    let text = text.trim_start();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    Some((word.parse().ok()?, rest.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_line_counts_however_the_file_was_written() {
        for text in ["9 25 订单 a  b", "8 25\n9 25 订单 a  b\n\n", "\u{feff} 9\t25  订单 a  b\r\n", "x\r9 25 订单 a  b"]
        {
            assert_eq!(parse(text, true).unwrap(), Some((9, 25, "订单 a  b".to_owned())), "{text:?}");
        }
        assert_eq!(parse("5 old\n9 25\n", false).unwrap(), Some((9, 25, String::new())));
        assert_eq!(parse(" \n", true).unwrap(), None);
    }

    #[test]
    fn a_line_that_is_no_progress_or_has_lost_its_start_is_refused() {
        for text in ["9", "9/25", "-1 25", "0.5 1", "9 25x", "8 25\nhalf way"] {
            assert!(parse(text, true).unwrap_err().to_string().contains("DONE TOTAL"), "{text:?}");
        }
        assert!(parse("9 25\n", false).unwrap_err().to_string().contains("shorten the note"));
    }
}
