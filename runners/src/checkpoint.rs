//! The file in which a command finds its run's checkpoint, and leaves the next.

use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use serde_json::value::RawValue;
use tickline_schemas::limits::CHECKPOINT_BYTES;
use tickline_worker::Context;

use crate::watched::{self, End, LOOK_EVERY};

pub(crate) const VARIABLE: &str = "TICKLINE_CHECKPOINT_FILE";
/// With room for a byte-order mark and line ends around the largest checkpoint.
const FILE_BYTES: usize = CHECKPOINT_BYTES + 64;

pub(crate) struct CheckpointFile {
    pub(crate) path: PathBuf,
    run: Context,
    /// The JSON that the worker has, or nothing.
    saved: String,
}

impl CheckpointFile {
    pub(crate) fn create(scratch: &Path, run: &Context) -> Result<Self> {
        let path = scratch.join("checkpoint.json");
        let saved = run.checkpoint::<Box<RawValue>>()?.map(|json| json.get().to_owned()).unwrap_or_default();
        // A shell's `read` fails on a line that has no end.
        let text = if saved.is_empty() { String::new() } else { format!("{saved}\n") };
        fs::write(&path, text).context("cannot write the checkpoint to a temporary file")?;
        Ok(Self { path, run: run.clone(), saved })
    }

    /// Saves each change, one at a time. A fault is passed over, since the command may be in the middle of a write.
    pub(crate) async fn watch(&mut self) -> Infallible {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let _ = self.save().await;
        }
    }

    /// The last look, once the command has ended.
    ///
    /// It does not wait for Kafka: the worker has the checkpoint from the first poll, and a stop that came during
    /// the wait would undo the command's success.
    pub(crate) async fn finish(mut self) {
        if let Ok(Err(error)) = tokio::time::timeout(Duration::ZERO, self.save()).await {
            let kept = if self.saved.is_empty() { "the run has no checkpoint" } else { "the last checkpoint stays" };
            watched::complain(&self.run, &format!("{VARIABLE} was not saved, so {kept}: {error:#}"));
        }
    }

    /// Cancel-safe.
    async fn save(&mut self) -> Result<()> {
        let Some(json) = parse(&watched::read_end(&self.path, FILE_BYTES)?)? else {
            ensure!(self.saved.is_empty(), "it is empty or gone; write another file, and rename that to this one");
            return Ok(());
        };
        if json.get() == self.saved {
            return Ok(());
        }
        let before = std::mem::replace(&mut self.saved, json.get().to_owned());
        let outcome = self.run.save_checkpoint(&json).await;
        if outcome.is_err() {
            self.saved = before;
        }
        Ok(outcome?)
    }
}

/// `None` for a blank file.
fn parse(file: &End) -> Result<Option<Box<RawValue>>> {
    let too_large = || format!("it is over {} KiB; keep the data elsewhere, and save where", CHECKPOINT_BYTES >> 10);
    ensure!(file.is_whole, too_large());
    let text = str::from_utf8(&file.bytes).context("it is not UTF-8; write JSON in UTF-8")?;
    let text = text.trim_start_matches('\u{feff}').trim();
    ensure!(text.len() <= CHECKPOINT_BYTES, too_large());
    if text.is_empty() {
        return Ok(None);
    }
    serde_json::from_str(text).map(Some).context("it is not JSON; overwrite it with one value, such as {\"step\": 9}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Option<String>> {
        Ok(parse(&End { bytes: text.into(), is_whole: true })?.map(|json| json.get().to_owned()))
    }

    #[test]
    fn no_part_of_a_checkpoint_passes_for_one() {
        let whole = r#"{"step": 9, "ids": [12345678901234567890123, "a"]}"#;
        assert_eq!(read(&format!("\u{feff}{whole}\r\n")).unwrap().as_deref(), Some(whole));
        assert_eq!(read(" \n").unwrap(), None);
        for end in 1..whole.len() {
            assert!(read(&whole[..end]).unwrap_err().to_string().contains("not JSON"), "{end}");
        }
        assert!(read("8\n9\n").is_err());
    }

    #[test]
    fn the_limit_counts_the_json_and_not_its_line_end() {
        let string = |bytes: usize| format!("\"{}\"\n", "x".repeat(bytes - 2));
        assert_eq!(read(&string(CHECKPOINT_BYTES)).unwrap().unwrap().len(), CHECKPOINT_BYTES);
        assert!(read(&string(CHECKPOINT_BYTES + 1)).unwrap_err().to_string().contains("over 64 KiB"));
        assert!(parse(&End { bytes: "9".into(), is_whole: false }).is_err());
    }
}
