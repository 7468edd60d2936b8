//! Reads a text file as people save it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

/// Some 300,000 plain jobs.
pub const MAX_BYTES: usize = 32 << 20;

/// A file as it was saved.
pub struct Saved {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Saved {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "<stdin>".to_owned() } else { path.display().to_string() };
        ensure!(is_stdin || !path.is_dir(), "{name} is a folder; name one file, or join several on standard input");
        let bytes = if is_stdin { head(std::io::stdin()) } else { File::open(path).and_then(head) };
        let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
        ensure!(
            bytes.len() <= MAX_BYTES,
            "{name} is larger than {} MiB, the most that is read; split it",
            MAX_BYTES >> 20
        );
        Ok(Self { name, bytes })
    }
}

/// A file's text, with LF for each line end.
pub struct Input {
    pub name: String,
    pub text: String,
    line_ends: Vec<usize>,
}

impl Input {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        Self::of(&Saved::open(path)?)
    }

    /// As [`Self::open`], with U+FFFD for what is not UTF-8.
    pub fn open_lossy(path: &Path) -> Result<Self> {
        Self::read(&Saved::open(path)?, true)
    }

    pub fn of(saved: &Saved) -> Result<Self> {
        Self::read(saved, false)
    }

    fn read(Saved { name, bytes }: &Saved, is_lossy: bool) -> Result<Self> {
        let text = decode(bytes, is_lossy).map_err(|line| {
            anyhow!("{name}:{line}: this is not UTF-8 text; save the file as UTF-8, as with `iconv -f GBK -t UTF-8`")
        })?;
        // Joined files keep their byte-order marks, and DOS ends a file with Ctrl-Z.
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}').to_owned();
        Ok(Self { name: name.clone(), line_ends: text.match_indices('\n').map(|(at, _)| at).collect(), text })
    }

    /// `FILE:LINE` for a byte offset.
    pub fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.name, self.line_number(offset))
    }

    /// From 1.
    pub fn line_number(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset) + 1
    }
}

/// The first character that a word processor or an input method has put in place of a plain one.
pub fn lookalike(line: &str) -> Option<char> {
    line.chars().find(|c| "“”‘’–＝，［］＂＊\u{200b}".contains(*c) || (c.is_whitespace() && !c.is_ascii()))
}

/// Reads one byte past the limit and no further, so that a source without an end is refused too.
fn head(source: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    bytes.iter().take(offset).filter(|byte| **byte == b'\n').count() + 1
}

/// The error is the first line that cannot be read. PowerShell's `>` writes UTF-16.
fn decode(bytes: &[u8], is_lossy: bool) -> Result<String, usize> {
    let utf16 = |unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).map_err(|_| 1_usize),
        _ => Err(1),
    };
    let text = match bytes {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes)?,
        _ if is_lossy => String::from_utf8_lossy(bytes).into_owned(),
        _ => str::from_utf8(bytes).map_err(|error| line_at(bytes, error.valid_up_to()))?.to_owned(),
    };
    match text.find('\0') {
        Some(offset) => Err(line_at(text.as_bytes(), offset)),
        None => Ok(text),
    }
}
