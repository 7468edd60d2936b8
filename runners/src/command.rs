//! Running a command, or a job's script, for one run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use chrono::SecondsFormat;
use nix::sys::signal::Signal;
use serde_json::value::RawValue;
use tempfile::TempDir;
use tickline_worker::{Context, Failure, Handler};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;

use crate::group::{Group, SHELL};
use crate::output::{self, Output, RESULT_BYTES};

/// `EX_DATAERR` of sysexits.h: the input is wrong, so another attempt would fail too.
const EXIT_PERMANENT: i32 = 65;
/// Between TERM and KILL.
const KILL_AFTER: Duration = Duration::from_secs(5);
/// How long output is still read after the command has ended, if a background child holds the pipe.
const LINGER: Duration = Duration::from_millis(500);

/// Makes the handlers that start processes.
#[derive(Clone)]
pub struct Runner {
    environment: Arc<[(OsString, OsString)]>,
}

impl Runner {
    /// Processes get the worker's variables, but for Tickline's own and those named in `secrets`.
    pub fn new(secrets: &[String]) -> Result<Self> {
        scratch()?;
        // Otherwise a command could read the worker's variables from /proc.
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_dumpable(false).context("cannot hide the worker's memory from its commands")?;
        let inherited = std::env::vars_os().filter(|(name, _)| !is_private(&name.to_string_lossy(), secrets));
        Ok(Self { environment: inherited.collect() })
    }

    pub fn command(&self, text: String) -> Handler {
        self.handler(move |_, _| {
            let mut command = Command::new(SHELL);
            command.arg("-c").arg(&text);
            Ok(command)
        })
    }

    pub fn scripts(&self) -> Handler {
        self.handler(|run, scratch| {
            let (script, path) = (as_saved_on_unix(run.script().unwrap_or_default()), scratch.join("script"));
            fs::write(&path, &script).context("cannot write the script to a temporary file")?;
            // The file is not executed itself: its folder may forbid that, or another run's fork still hold it open.
            let (program, argument) = interpreter(&script);
            let mut command = Command::new(program);
            command.args(argument).arg(path);
            Ok(command)
        })
    }

    fn handler(&self, build: impl Fn(&Context, &Path) -> Result<Command> + Send + Sync + 'static) -> Handler {
        let (runner, build) = (self.clone(), Arc::new(build));
        let handler = Handler::raw(move |run: Context| {
            let (runner, build) = (runner.clone(), build.clone());
            async move {
                let scratch = scratch()?;
                let command = build(&run, scratch.path())?;
                runner.execute(command, &run, scratch.path()).await
            }
        });
        handler.cleanup_time(KILL_AFTER + Duration::from_secs(1))
    }

    async fn execute(&self, mut command: Command, run: &Context, scratch: &Path) -> Result<Option<Box<RawValue>>> {
        let stopped = run.cancelled();
        let (parents_file, result_file) = (scratch.join("parents.json"), scratch.join("result"));
        fs::write(&parents_file, parents(run)?).context("cannot write the parents' results to a temporary file")?;
        command.env_clear().envs(self.environment.iter().cloned()).envs(variables(run));
        command.env("TICKLINE_RUN_PARENTS_FILE", parents_file).env("TICKLINE_RUN_RESULT_FILE", &result_file);
        // One pipe for both streams keeps their order.
        let (reader, writer) = std::io::pipe().context("cannot make a pipe for the command's output")?;
        command.stdin(input(run, scratch)?).stdout(writer.try_clone()?).stderr(writer);
        let mut output = Output::new(Receiver::from_owned_fd(reader.into())?, run.clone());

        let program = command.as_std().get_program().to_owned();
        let mut group = Group::spawn(command, scratch).with_context(|| format!("cannot start {program:?}"))?;
        let copy = async {
            output.copy().await;
            std::future::pending().await
        };
        let ended = tokio::select! {
            biased;
            reason = stopped => Err(reason),
            status = group.wait() => Ok(status),
            never = copy => never,
        };
        let status = match ended {
            Ok(status) => status.context("cannot wait for the command")?,
            Err(reason) => {
                tracing::info!(?reason, "stopping the command");
                group.stop(KILL_AFTER, output.copy()).await;
                output.finish();
                return Err(anyhow!("the command was stopped"));
            }
        };
        group.release().await;
        let _ = tokio::time::timeout(LINGER, output.copy()).await;
        let tail = output.finish();
        if !status.success() {
            tracing::warn!(%status, output = tail, "the command failed");
            return Err(failure(status, &tail));
        }
        tracing::info!(output = tail, "the command succeeded");
        // Permanent, as another attempt would repeat work that is done.
        let unreadable = |error| Failure::permanent(format_args!("cannot read TICKLINE_RUN_RESULT_FILE: {error:#}"));
        Ok(read_result(&result_file).await.map_err(unreadable)?)
    }
}

fn is_private(name: &str, secrets: &[String]) -> bool {
    name.starts_with("TICKLINE_")
        || (name.starts_with("OTEL_EXPORTER_") && name.ends_with("_HEADERS"))
        || secrets.iter().any(|secret| secret == name)
}

fn scratch() -> Result<TempDir> {
    let made = tempfile::Builder::new().prefix("tickline-run-").permissions(Permissions::from_mode(0o700)).tempdir();
    made.context("cannot make a temporary folder for a command; set TMPDIR to a folder that the worker may write to")
}

fn variables(run: &Context) -> Vec<(String, String)> {
    let both_spellings = [
        ("NAME", run.name().to_owned()),
        ("FIRE_AT", run.fire_at().to_rfc3339_opts(SecondsFormat::Millis, true)),
        ("ATTEMPT", run.attempt().to_string()),
        ("SHARD", run.shard().unwrap_or(0).to_string()),
        ("SHARDS", run.shards().unwrap_or(1).to_string()),
    ];
    let rest = [("KEY", run.key()), ("LINE", run.line()), ("HANDLER", run.handler())];
    let mut variables = Vec::from(rest.map(|(name, value)| (format!("TICKLINE_RUN_{name}"), value.to_owned())));
    for (name, value) in both_spellings {
        variables.extend([(format!("TICKLINE_RUN_{name}"), value.clone()), (format!("TICKLINE_{name}"), value)]);
    }
    variables.extend(run.traceparent().map(|value| ("TRACEPARENT".into(), value.into())));
    variables
}

/// A file and not a pipe, so that nothing waits for a command that does not read it.
fn input(run: &Context, scratch: &Path) -> Result<fs::File> {
    let text = match run.raw_payload().trim() {
        "null" => String::new(),
        string if string.starts_with('"') => serde_json::from_str(string)
            .map_err(|error| Failure::bad_payload(format_args!("the payload is a string, but not text: {error}")))?,
        json => json.to_owned(),
    };
    let write = || {
        let mut file = tempfile::tempfile_in(scratch)?;
        file.write_all(text.as_bytes())?;
        file.rewind().map(|()| file)
    };
    write().context("cannot write the payload to a temporary file")
}

fn parents(run: &Context) -> Result<String> {
    let results = run.parents().map(|(job, result)| Ok((job, serde_json::from_str(result)?)));
    Ok(serde_json::to_string(&results.collect::<Result<BTreeMap<&str, &RawValue>>>()?)?)
}

async fn read_result(path: &Path) -> Result<Option<Box<RawValue>>> {
    if !path.exists() {
        return Ok(None);
    }
    // Opening a FIFO would wait for ever.
    ensure!(path.is_file(), "it is not a plain file");
    let mut bytes = Vec::new();
    tokio::fs::File::open(path).await?.take(RESULT_BYTES as u64).read_to_end(&mut bytes).await?;
    Ok(output::result(&bytes))
}

fn failure(status: ExitStatus, tail: &str) -> anyhow::Error {
    let how = match (status.code(), status.signal().and_then(|signal| Signal::try_from(signal).ok())) {
        (Some(code), _) => format!("exited with code {code}"),
        (None, Some(signal)) => format!("was killed by {signal}"),
        (None, None) => format!("ended with {status}"),
    };
    let why = format!("the command {how}{}{tail}", if tail.is_empty() { "" } else { ": " });
    if status.code() == Some(EXIT_PERMANENT) { Failure::permanent(why).into() } else { anyhow!(why) }
}

/// A shell takes a byte-order mark or a carriage return for part of a word.
fn as_saved_on_unix(script: &str) -> String {
    let script = script.trim_start_matches('\u{feff}');
    let from_windows = script.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    if from_windows { script.replace("\r\n", "\n") } else { script.to_owned() }
}

/// The program of a `#!` line and, as Linux has it, all the rest as one argument. Blank lines may come first, as they
/// do when a script is written between quotes in SQL.
fn interpreter(script: &str) -> (&str, Option<&str>) {
    let line = script.trim_start().lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default().trim();
    match line.split_once([' ', '\t']) {
        Some((program, argument)) => (program, Some(argument.trim())),
        None => (if line.is_empty() { SHELL } else { line }, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_names_its_interpreter_or_gets_the_shell() {
        assert_eq!(interpreter("#!/usr/bin/env python3\nprint(1)"), ("/usr/bin/env", Some("python3")));
        assert_eq!(interpreter("\n  #! /bin/bash \necho"), ("/bin/bash", None));
        assert_eq!(interpreter(&as_saved_on_unix("\u{feff}#!/bin/sh\t-eu\r\necho")), ("/bin/sh", Some("-eu")));
        for script in ["", "#!\necho", "echo\n#!/bin/bash"] {
            assert_eq!(interpreter(script), (SHELL, None));
        }
    }
}
