//! Reading a file that a running command writes, whatever the command does to it.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use nix::fcntl::OFlag;
use tickline_worker::Context;

pub(crate) const LOOK_EVERY: Duration = Duration::from_millis(250);

/// The end of a file.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct End {
    pub(crate) bytes: Vec<u8>,
    /// Whether nothing comes before it.
    pub(crate) is_whole: bool,
}

/// The last `most` bytes at most. A file that is gone reads as empty.
pub(crate) fn read_end(path: &Path, most: usize) -> Result<End> {
    let end = read_once(path, most as u64)?;
    // A read that an overwrite interrupts joins the old start to the new end: `9` and `10` give `90`.
    let is_steady = end.bytes.is_empty() || end == read_once(path, most as u64)?;
    ensure!(is_steady, "it is still being written; have the command wait for its children");
    Ok(end)
}

fn read_once(path: &Path, most: u64) -> Result<End> {
    // Opening a FIFO would otherwise wait for ever.
    let flags = OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
    let mut file = match File::options().read(true).custom_flags(flags.bits()).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(End { bytes: Vec::new(), is_whole: true }),
        opened => opened.context("it cannot be opened; leave it a plain file that the worker's user may read")?,
    };
    let metadata = file.metadata()?;
    ensure!(metadata.is_file(), "it is not a plain file; write to it, and put nothing else in its place");
    let (start, mut bytes) = (metadata.len().saturating_sub(most), Vec::new());
    file.seek(SeekFrom::Start(start))?;
    file.take(metadata.len() - start).read_to_end(&mut bytes)?;
    Ok(End { bytes, is_whole: start == 0 })
}

/// Says in the run's log, and in the worker's, what is wrong with a file.
pub(crate) fn complain(run: &Context, fault: &str) {
    tracing::warn!(fault, "the command left a file that cannot be used");
    // The command's output may have stopped in the middle of a line.
    run.log(format_args!("\ntickline: {fault}"));
}

#[cfg(test)]
mod tests {
    use nix::sys::stat::Mode;

    use super::*;

    #[test]
    fn only_the_end_of_a_plain_file_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        assert_eq!(read_end(&path, 4).unwrap(), End { bytes: Vec::new(), is_whole: true });
        for (text, end, is_whole) in [("abcd", "abcd", true), ("abcde", "bcde", false)] {
            std::fs::write(&path, text).unwrap();
            assert_eq!(read_end(&path, 4).unwrap(), End { bytes: end.into(), is_whole });
        }
        let fifo = folder.path().join("fifo");
        nix::unistd::mkfifo(fifo.as_path(), Mode::S_IRWXU).unwrap();
        for other in [fifo.as_path(), folder.path()] {
            assert!(read_end(other, 4).unwrap_err().to_string().contains("not a plain file"));
        }
    }
}
