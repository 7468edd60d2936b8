//! `tickline worker`: handlers that are commands, HTTP endpoints or scripts.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use tickline_core::webhook::Signer;
use tickline_runners::{self as runners, Action, Definition, Endpoint, Runner};
use tickline_worker::Worker;

use crate::settings::Connection;
use crate::stdout;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The line whose jobs to run
    #[arg(long, env = "TICKLINE_LINE")]
    line: String,
    /// Run CMD under `sh -c` for this handler, with the payload on standard input; may be repeated
    #[arg(long, value_name = "HANDLER=CMD")]
    command: Vec<String>,
    /// Post this handler's runs to URL, as CloudEvents; may be repeated
    #[arg(long, value_name = "HANDLER=URL")]
    http: Vec<String>,
    /// Signs HTTP calls: whsec_ and then base64. Prefer the variable, as commands can see the worker's arguments
    #[arg(long, env = "TICKLINE_HTTP_SECRET", hide_env_values = true, value_name = "SECRET")]
    http_secret: Option<String>,
    /// How long an HTTP call may take, if its job has no timeout
    #[arg(long, env = "TICKLINE_HTTP_TIMEOUT", default_value = "10m", value_name = "DURATION", value_parser = duration)]
    http_timeout: Duration,
    /// A TOML file with a [handlers.NAME] table for each handler
    #[arg(long, env = "TICKLINE_HANDLERS", value_name = "FILE")]
    handlers: Option<PathBuf>,
    /// List the handlers and exit; needs no server
    #[arg(long)]
    check: bool,
    /// Run the scripts that are stored with jobs: whoever can write this line's jobs can then run code here
    #[arg(long)]
    allow_scripts: bool,
    /// How many runs at once
    #[arg(long, env = "TICKLINE_CONCURRENCY", default_value_t = 64, value_name = "RUNS")]
    concurrency: usize,
    /// How long a leaving worker waits for its runs, before it stops them and hands them back
    #[arg(long, env = "TICKLINE_DRAIN_TIMEOUT", default_value = "25s", value_name = "DURATION", value_parser = duration)]
    drain_timeout: Duration,
    /// How long this worker may be silent before its runs go to others
    #[arg(long, env = "TICKLINE_GRACE", default_value = "10s", value_name = "DURATION", value_parser = duration)]
    grace: Duration,
    /// Where to serve /healthz, /readyz and /metrics [default: nowhere]
    #[arg(long, env = "TICKLINE_WORKER_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let definitions = args.definitions()?;
    let secret = args.http_secret.as_deref().filter(|secret| !secret.is_empty());
    let signer = secret.map(Signer::new).transpose().context("TICKLINE_HTTP_SECRET or --http-secret")?;
    let secret_variables: Vec<_> = definitions.iter().flat_map(|handler| handler.secret_variables.clone()).collect();
    if args.check {
        return stdout::write(|out| definitions.iter().try_for_each(|definition| writeln!(out, "{definition}")));
    }

    let kafka = args.connection.kafka()?;
    if let Some(address) = &args.listen {
        crate::telemetry::routes::serve_for_worker(address, &kafka).await?;
    }
    let mut worker = worker_of(&args.line, &kafka);
    worker = worker.concurrency(args.concurrency).drain_timeout(args.drain_timeout).grace(args.grace);
    let mut shared_client = None;
    for Definition { name, action, limits, .. } in definitions {
        let handler = match action {
            Action::Command(text) => Runner::new(&secret_variables)?.command(text),
            Action::Http(url, own_signer) => {
                let signer = own_signer.or_else(|| signer.clone());
                if signer.is_none() {
                    tracing::warn!(handler = name, "its calls are not signed; set TICKLINE_HTTP_SECRET");
                }
                let client = shared_client.take().map_or_else(runners::client, Ok)?;
                shared_client = Some(client.clone());
                Endpoint { client, url, signer, timeout: args.http_timeout }.into_handler()
            }
        };
        worker = worker.handler_with(name, limits.apply(handler));
    }
    if args.allow_scripts {
        worker = worker.script_handler(Runner::new(&secret_variables)?.scripts());
    }
    Ok(worker.run().await?)
}

impl Args {
    fn definitions(&self) -> Result<Vec<Definition>> {
        let mut all = self.handlers.as_deref().map_or_else(|| Ok(Vec::new()), runners::from_file)?;
        let commands = self.command.iter().map(|flag| runners::from_command_flag(flag));
        for definition in commands.chain(self.http.iter().map(|flag| runners::from_http_flag(flag))) {
            let definition = definition?;
            let name = &definition.name;
            ensure!(all.iter().all(|other| other.name != *name), "two handlers are named {name:?}; rename one");
            all.push(definition);
        }
        ensure!(
            self.allow_scripts || !all.is_empty(),
            "the worker has no handler; give --command HANDLER=CMD, --http HANDLER=URL, --handlers FILE or --allow-scripts"
        );
        ensure!(!self.http_timeout.is_zero(), "--http-timeout must be more than zero");
        Ok(all)
    }
}

/// A worker with no handlers yet.
pub(crate) fn worker_of(line: &str, kafka: &tickline_bus::Settings) -> Worker {
    let worker = Worker::new(line, &kafka.brokers).topic_prefix(kafka.topics.prefix());
    kafka.properties.iter().fold(worker, |worker, (name, value)| worker.kafka_property(name, value))
}

pub(crate) fn duration(text: &str) -> Result<Duration> {
    Ok(tickline_core::duration::parse(text)?.to_std()?)
}
