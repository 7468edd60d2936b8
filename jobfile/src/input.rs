//! Reads a text file as people save it.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow};

/// A file's text, with LF for each line end.
pub struct Input {
    pub name: String,
    pub text: String,
}

impl Input {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path, false)
    }

    /// As [`Self::open`], with U+FFFD for what is not UTF-8.
    pub fn open_lossy(path: &Path) -> Result<Self> {
        Self::read(path, true)
    }

    fn read(path: &Path, is_lossy: bool) -> Result<Self> {
        let (name, bytes) = if path == Path::new("-") {
            let mut bytes = Vec::new();
            ("<stdin>".to_owned(), std::io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), std::fs::read(path))
        };
        let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
        let text = decode(&bytes, is_lossy).map_err(|line| {
            anyhow!("{name}:{line}: this is not UTF-8 text; save the file as UTF-8, as with `iconv -f GBK -t UTF-8`")
        })?;
        // Joined files keep their byte-order marks, and DOS ends a file with Ctrl-Z.
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
        Ok(Self { name, text: text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}').to_owned() })
    }

    /// `FILE:LINE` for a byte offset.
    pub fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.name, line_at(self.text.as_bytes(), offset))
    }
}

/// The first character that a word processor or an input method has put in place of a plain one.
pub fn lookalike(line: &str) -> Option<char> {
    line.chars().find(|c| "“”‘’–＝，［］＂＊\u{200b}".contains(*c) || (c.is_whitespace() && !c.is_ascii()))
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
