//! Running a command, or a job's script, for one run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use chrono::SecondsFormat;
use serde_json::value::RawValue;
use tempfile::TempDir;
use tickline_worker::{Context, Failure, Handler};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use crate::checkpoint::{self, CheckpointFile};
use crate::keeper::{Exit, KILL_AFTER, Keeper, Order, Task};
use crate::output::{self, Output, RESULT_BYTES, Tail};
use crate::progress::{self, ProgressFile};
use crate::script::{self, SHELL};

/// `EX_DATAERR` of sysexits.h: the input is wrong, so another attempt would fail too.
const EXIT_PERMANENT: i32 = 65;
/// A run that was shut down with its worker comes again after this long, when that worker has left the group.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(1);
/// How long output is still read after the command has ended, if a background child holds the pipe.
const LINGER: Duration = Duration::from_millis(500);

/// A program and its arguments.
type CommandLine = (OsString, Vec<OsString>);

/// Makes the handlers that start processes.
#[derive(Clone)]
pub struct Runner {
    environment: Arc<[(OsString, OsString)]>,
}

impl Runner {
    /// Processes get the worker's variables, but for Tickline's own and those named in `secrets`.
    ///
    /// The program's `main` must call [`keep_if_asked`](crate::keep_if_asked).
    pub fn new(secrets: &[String]) -> Result<Self> {
        scratch()?;
        // Otherwise a command could read the worker's variables from /proc.
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_dumpable(false).context("cannot hide the worker's memory from its commands")?;
        let inherited = std::env::vars_os().filter(|(name, _)| !is_private(&name.to_string_lossy(), secrets));
        Ok(Self { environment: inherited.collect() })
    }

    pub fn command(&self, text: String) -> Handler {
        self.handler(move |_, _| Ok((SHELL.into(), vec!["-c".into(), text.clone().into()])))
    }

    pub fn scripts(&self) -> Handler {
        self.handler(|run, scratch| {
            let (script, path) = (script::as_saved_on_unix(run.script().unwrap_or_default()), scratch.join("script"));
            fs::write(&path, &script).context("cannot write the script to a temporary file")?;
            // The file is not executed itself: its folder may forbid that, or another run's fork still hold it open.
            let (program, argument) = script::interpreter(&script);
            Ok((program.into(), argument.map(OsString::from).into_iter().chain([path.into()]).collect()))
        })
    }

    fn handler(&self, build: impl Fn(&Context, &Path) -> Result<CommandLine> + Send + Sync + 'static) -> Handler {
        let (runner, build) = (self.clone(), Arc::new(build));
        let handler = Handler::raw(move |run: Context| {
            let (runner, build) = (runner.clone(), build.clone());
            async move {
                let scratch = scratch()?;
                let command = build(&run, scratch.path())?;
                runner.execute(command, &run, scratch.path()).await
            }
        });
        handler.cleanup_time(KILL_AFTER + Duration::from_secs(2))
    }

    async fn execute(&self, command: CommandLine, run: &Context, scratch: &Path) -> Result<Option<Box<RawValue>>> {
        let stopped = run.cancelled();
        let [input_file, result_file, idle_file] = ["input", "result", "nothing-to-do"].map(|name| scratch.join(name));
        // A file and not a pipe, so that nothing waits for a command that does not read it.
        fs::write(&input_file, input(run.raw_payload())?).context("cannot write the payload to a temporary file")?;
        let (mut progress, mut checkpoint) =
            (ProgressFile::create(scratch, run)?, CheckpointFile::create(scratch, run)?);
        let mut environment = self.environment.to_vec();
        environment.extend(variables(run)?.into_iter().map(|(name, value)| (name.into(), value.into())));
        for (variable, name, text) in workflow_files(run)? {
            let path = scratch.join(name);
            fs::write(&path, text).with_context(|| format!("cannot write the temporary file for {variable}"))?;
            environment.push((variable.into(), path.into()));
        }
        environment.push(("TICKLINE_RUN_NOTHING_TO_DO_FILE".into(), idle_file.clone().into()));
        environment.push(("TICKLINE_RUN_RESULT_FILE".into(), result_file.clone().into()));
        environment.push((progress::VARIABLE.into(), progress.path.clone().into()));
        environment.push((checkpoint::VARIABLE.into(), checkpoint.path.clone().into()));
        // One pipe for both streams keeps their order.
        let (reader, writer) = std::io::pipe().context("cannot make a pipe for the command's output")?;
        let mut output = Output::new(Receiver::from_owned_fd(reader.into())?, run.clone());

        let (program, arguments) = command;
        let task = Task { program, arguments, input: input_file.into(), scratch: scratch.into() };
        let cannot_start = || format!("cannot start {:?}", task.program);
        let mut keeper = Keeper::start(&task, environment, writer.into()).await.with_context(cannot_start)?;
        let supervised = async {
            let ended = async {
                let exit = output.copy_during(keeper.exit()).await;
                let _ = tokio::time::timeout(LINGER, output.copy()).await;
                exit
            };
            let ended = tokio::select! {
                biased;
                reason = stopped => Err(anyhow!("the command was stopped: {reason:?}")),
                exit = ended => exit,
            };
            match ended {
                Ok(Exit::ShutDown) | Err(_) => {
                    tracing::info!(reason = ?run.stop_reason(), "stopping the command");
                    output.copy_during(keeper.order(Order::Stop)).await;
                }
                Ok(_) => keeper.order(Order::Release).await,
            }
            ended
        };
        let ended = tokio::select! {
            biased;
            ended = supervised => ended,
            never = progress.watch() => match never {},
            never = checkpoint.watch() => match never {},
        };
        let tail = output.finish();
        progress.finish();
        checkpoint.finish().await;
        let (how, is_permanent) = match ended? {
            Exit::Code(0) if idle_file.exists() => {
                tracing::info!(output = tail.end(), "the command had nothing to do");
                return Err(Failure::nothing_to_do().into());
            }
            Exit::Code(0) => {
                tracing::info!(output = tail.end(), "the command succeeded");
                // Permanent, as another attempt would repeat work that is done.
                let unreadable =
                    |error| Failure::permanent(format_args!("cannot read TICKLINE_RUN_RESULT_FILE: {error:#}"));
                return Ok(read_result(&result_file).await.map_err(unreadable)?);
            }
            Exit::Code(code) => (format!("exited with code {code}"), code == EXIT_PERMANENT),
            Exit::Signal(signal) => (format!("was killed by {signal}"), false),
            Exit::NotStarted(why) => return Err(anyhow!(why).context(cannot_start())),
            Exit::ShutDown => {
                return Err(
                    anyhow!(Failure::snooze(SHUTDOWN_WAIT)).context("the command was shut down with its worker")
                );
            }
        };
        tracing::warn!(how, output = tail.end(), "the command failed");
        let why = failure(&how, run, &tail);
        Err(if is_permanent { Failure::permanent(why).into() } else { anyhow!(why) })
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

fn variables(run: &Context) -> Result<Vec<(String, String)>> {
    let tenant = run.tenant().unwrap_or_default();
    let unfit = "the job's tenant holds a NUL character, which a command's variable cannot; remove it from the tenant";
    ensure!(!tenant.contains('\0'), Failure::permanent(unfit));
    let both_spellings = [
        ("NAME", run.name().to_owned()),
        ("FIRE_AT", run.fire_at().to_rfc3339_opts(SecondsFormat::Millis, true)),
        ("ATTEMPT", run.attempt().to_string()),
        ("SHARD", run.shard().unwrap_or(0).to_string()),
        ("SHARDS", run.shards().unwrap_or(1).to_string()),
        ("TENANT", tenant.to_owned()),
        ("PRIORITY", run.priority().to_string()),
    ];
    let rest = [("KEY", run.key()), ("LINE", run.line()), ("HANDLER", run.handler())];
    let mut variables = Vec::from(rest.map(|(name, value)| (format!("TICKLINE_RUN_{name}"), value.to_owned())));
    for (name, value) in both_spellings {
        variables.extend([(format!("TICKLINE_RUN_{name}"), value.clone()), (format!("TICKLINE_{name}"), value)]);
    }
    variables.extend(run.traceparent().map(|value| ("TRACEPARENT".into(), value.into())));
    Ok(variables)
}

fn input(payload: &str) -> Result<String> {
    Ok(match payload.trim() {
        "null" => String::new(),
        string if string.starts_with('"') => serde_json::from_str(string)
            .map_err(|error| Failure::bad_payload(format_args!("the payload is a string, but not text: {error}")))?,
        json => json.to_owned(),
    })
}

/// The variable, the name and the text of each file that tells a step of its workflow.
fn workflow_files(run: &Context) -> Result<[(&'static str, &'static str, String); 3]> {
    let results = run.parents().map(|(job, result)| Ok((job, serde_json::from_str(result)?)));
    let results = results.collect::<Result<BTreeMap<&str, &RawValue>>>()?;
    let states = BTreeMap::from_iter(run.parent_states());
    let payload = input(run.raw_workflow_payload().unwrap_or("null"))?;
    Ok([
        ("TICKLINE_RUN_PARENTS_FILE", "parents.json", serde_json::to_string(&results)?),
        ("TICKLINE_RUN_PARENT_STATES_FILE", "parent-states.json", serde_json::to_string(&states)?),
        ("TICKLINE_RUN_WORKFLOW_PAYLOAD_FILE", "workflow-payload", payload),
    ])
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

/// Its first line is the cause. The end of the output follows, if that says more.
fn failure(how: &str, run: &Context, tail: &Tail) -> String {
    let (cause, end) = (tail.last_line(), tail.end());
    let doubt = run.script().map_or("", script::doubt);
    let first_line = format!("the command {how}{}{cause}{doubt}", if cause.is_empty() { "" } else { ": " });
    if cause == end { first_line } else { format!("{first_line}\n\n{end}") }
}
