//! What the operator has asked each handler to be, by flags or in a file.

use std::collections::BTreeMap;
use std::fmt;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use reqwest::Url;
use serde::Deserialize;
use tickline_core::webhook::Signer;
use tickline_worker::Handler;
use toml::Spanned;

use crate::http::parse_url;

pub struct Definition {
    pub name: String,
    pub action: Action,
    pub limits: Limits,
    /// The variables that it takes secrets from.
    pub secret_variables: Vec<String>,
}

pub enum Action {
    Command(String),
    /// With the secret that it has in place of the worker's.
    Http(Url, Option<Signer>),
}

#[derive(Default)]
pub struct Limits {
    concurrency: Option<NonZeroUsize>,
    rate: Option<(NonZeroU32, Duration)>,
    burst: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    handlers: BTreeMap<Spanned<String>, Entry>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `command` or `http`")]
struct Entry {
    command: Option<String>,
    http: Option<String>,
    http_env: Option<String>,
    secret_env: Option<String>,
    concurrency: Option<NonZeroUsize>,
    rate: Option<NonZeroU32>,
    per: Option<String>,
    burst: Option<NonZeroU32>,
}

pub fn from_command_flag(flag: &str) -> Result<Definition> {
    let (name, command) = split(flag).context("--command takes HANDLER=CMD, such as --command 'report=./report.sh'")?;
    Entry { command: Some(command.into()), ..Entry::default() }.define(name)
}

pub fn from_http_flag(flag: &str) -> Result<Definition> {
    // A bare URL with a query has an `=` too, and is not to be quoted as a handler's name.
    let parts = split(flag).filter(|(name, _)| !name.contains(['/', '?', '@']));
    let (name, url) = parts.context("--http takes HANDLER=URL, such as --http close=https://shop.example/jobs")?;
    Entry { http: Some(url.into()), ..Entry::default() }.define(name)
}

fn split(flag: &str) -> Option<(&str, &str)> {
    flag.split_once('=').map(|(name, value)| (name.trim(), value)).filter(|(name, _)| !name.is_empty())
}

pub fn from_file(path: &Path) -> Result<Vec<Definition>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.with_context(|| format!("{} is not UTF-8 text; save it as UTF-8", path.display()))?;
    // A carriage return would otherwise reach the shell, inside a command of several lines.
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let line_index = |offset: usize| text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    let place = |offset: usize| format!("{}:{}", path.display(), line_index(offset) + 1);
    // The error's own display quotes the line, and its message a misplaced string: either may hold a secret.
    let file: File = toml::from_str(&text).map_err(|error| {
        let message = match error.message().rsplit_once("\", expected ") {
            Some((_, expected)) => format!("found a string, expected {expected}"),
            None => error.message().to_owned(),
        };
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.lines().nth(line_index(offset)).unwrap_or_default();
        let pasted = line.contains(['\u{a0}', '\u{3000}', '“', '”', '‘', '’']);
        let hint = if pasted { "; the line has a no-break or wide space, or a curly quote: retype it" } else { "" };
        anyhow!("{}: {message}{hint}", place(offset))
    })?;
    ensure!(!file.handlers.is_empty(), "{} has no handler; add a [handlers.NAME] table", path.display());
    let entries = file.handlers.into_iter();
    entries.map(|(name, entry)| entry.define(name.get_ref()).with_context(|| place(name.span().start))).collect()
}

impl Entry {
    fn define(self, name: &str) -> Result<Definition> {
        let parts = self.action().and_then(|action| Ok((action, self.limits()?)));
        let (action, limits) = parts.with_context(|| format!("handler {name:?}"))?;
        let secret_variables = self.http_env.into_iter().chain(self.secret_env).collect();
        Ok(Definition { name: name.into(), action, limits, secret_variables })
    }

    fn action(&self) -> Result<Action> {
        let url = match (&self.command, &self.http, &self.http_env) {
            (Some(command), None, None) => {
                ensure!(!command.trim().is_empty(), "its command is empty");
                ensure!(!command.contains('\0'), "its command holds a NUL character");
                ensure!(self.secret_env.is_none(), "`secret_env` signs HTTP calls, so a command takes none");
                return Ok(Action::Command(command.clone()));
            }
            (None, Some(url), None) => parse_url(url)?,
            (None, None, Some(name)) => parse_url(&variable("http_env", name)?)?,
            _ => bail!("give it exactly one of `command`, `http` and `http_env`"),
        };
        let signer = self.secret_env.as_ref().map(|name| anyhow::Ok(Signer::new(&variable("secret_env", name)?)?));
        Ok(Action::Http(url, signer.transpose()?))
    }

    fn limits(&self) -> Result<Limits> {
        ensure!(self.rate.is_some() || (self.per.is_none() && self.burst.is_none()), "`per` and `burst` need a `rate`");
        let per = tickline_core::duration::parse(self.per.as_deref().unwrap_or("1s")).context("`per`")?.to_std()?;
        Ok(Limits { concurrency: self.concurrency, rate: self.rate.map(|rate| (rate, per)), burst: self.burst })
    }
}

/// The name is not quoted back: the secret itself may have been put in its place.
fn variable(key: &str, name: &str) -> Result<String> {
    std::env::var(name).ok().with_context(|| format!("`{key}` must name a variable that is set for the worker"))
}

/// Shows no more of a URL than its origin.
impl fmt::Display for Definition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.action {
            Action::Command(text) => write!(formatter, "{}: runs {text:?}", self.name)?,
            Action::Http(url, _) => {
                write!(formatter, "{}: posts to {}", self.name, url.origin().ascii_serialization())?
            }
        }
        if let Some(runs) = self.limits.concurrency {
            write!(formatter, ", {runs} at once")?;
        }
        if let Some((runs, per)) = self.limits.rate {
            write!(formatter, ", {runs} in {per:?} with a burst of {}", self.limits.burst.map_or(1, NonZeroU32::get))?;
        }
        Ok(())
    }
}

impl Limits {
    pub fn apply(&self, mut handler: Handler) -> Handler {
        if let Some(runs) = self.concurrency {
            handler = handler.concurrency(runs.get());
        }
        if let Some((runs, per)) = self.rate {
            handler = handler.rate(runs.get(), per).burst(self.burst.map_or(1, NonZeroU32::get));
        }
        handler
    }
}
