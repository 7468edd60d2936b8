//! The tokens that `tickline login` was given, each under the server that it came from.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use reqwest::Url;
use serde::{Deserialize, Serialize};

const FILE: &str = "logins.toml";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Logins {
    last: Option<String>,
    tokens: BTreeMap<String, String>,
}

/// Keeps a token for `url`, which becomes the server of commands that name neither a server nor a database.
pub(crate) fn keep(url: &Url, token: &str) -> Result<()> {
    let mut logins = Logins::read()?;
    logins.tokens.insert(url.to_string(), token.to_owned());
    logins.last = Some(url.to_string());
    logins.write()
}

/// The token that came from exactly this scheme, host, port and path.
pub(crate) fn kept(url: &Url) -> Result<Option<String>> {
    Ok(Logins::read()?.tokens.remove(url.as_str()))
}

/// No other login takes its place as the last, since commands would then reach a server that nobody chose.
pub(crate) fn forget(url: &Url) -> Result<()> {
    let mut logins = Logins::read()?;
    logins.last.take_if(|last| last == url.as_str());
    logins.tokens.remove(url.as_str()).map_or(Ok(()), |_| logins.write())
}

/// The server of the last login.
pub(super) fn last() -> Result<Option<String>> {
    Ok(Logins::read()?.last)
}

fn folder() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("tickline"))
}

impl Logins {
    fn read() -> Result<Self> {
        let Some(path) = folder().map(|folder| folder.join(FILE)) else { return Ok(Self::default()) };
        match std::fs::read(&path) {
            // The parser's own error quotes the line, which holds a token.
            Ok(bytes) => toml::from_slice(&bytes)
                .map_err(|_| anyhow!("{} is damaged; delete it, and run `tickline login` again", path.display())),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Self::default()),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// A temporary file has mode 0600 from its start, and replaces the old one whole.
    fn write(&self) -> Result<()> {
        let folder = folder().context("there is no home folder to keep the login in; set XDG_CONFIG_HOME")?;
        let write = || -> Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(toml::to_string(self)?.as_bytes())?;
            file.persist(folder.join(FILE))?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", folder.join(FILE).display()))
    }
}
