//! `tickline bridge`: runs jobs on the unchanged workers of another scheduler.

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use tickline_runners::xxl_job::{Apps, Bridge, Networks, Options, Token, admin_address};

use crate::settings::Connection;
use crate::worker::{duration, worker_of};
use crate::{listen, shutdown, telemetry};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    kind: Kind,
}

#[derive(clap::Subcommand)]
enum Kind {
    /// Stand in for XXL-JOB's admin, so that its executors run Tickline's jobs
    XxlJob(XxlJob),
}

#[derive(clap::Args)]
struct XxlJob {
    /// Where executors call, as HOST:PORT; it also serves /healthz, /readyz and /metrics
    #[arg(long, env = "TICKLINE_BRIDGE_LISTEN", value_name = "ADDR")]
    listen: String,
    /// The executors' xxl.job.accessToken. Prefer the variable, or a file that its name with _FILE points to, as
    /// others can see a process's arguments
    #[arg(long, env = "TICKLINE_BRIDGE_ACCESS_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    access_token: Option<String>,
    /// Serve only this app; may be repeated [default: any app, in the line that the importer names for it]
    #[arg(long, env = "TICKLINE_BRIDGE_APPS", value_delimiter = ',', value_name = "NAME[=LINE]")]
    app: Vec<String>,
    /// Call only executors in this network, such as 10.0.0.0/8; may be repeated [default: any address]
    #[arg(long, env = "TICKLINE_BRIDGE_ALLOW_NETWORKS", value_delimiter = ',', value_name = "CIDR")]
    allow_network: Vec<String>,
    /// Send GLUE source to executors: whoever can write their lines' jobs can then run code in them
    #[arg(long, env = "TICKLINE_BRIDGE_ALLOW_GLUE", value_parser = clap::builder::BoolishValueParser::new())]
    allow_glue: bool,
    /// XXL-JOB's own admin, which then gets the registrations and its results, and goes on running its jobs
    #[arg(long, env = "TICKLINE_BRIDGE_FORWARD_TO", value_name = "URL")]
    forward_to: Option<String>,
    /// An executor that has not registered for this long gets no new runs
    #[arg(long, env = "TICKLINE_BRIDGE_EXECUTOR_EXPIRY", default_value = "90s", value_name = "DURATION", value_parser = duration)]
    executor_expiry: Duration,
    /// An executor that has not answered for this long loses its runs
    #[arg(long, env = "TICKLINE_BRIDGE_EXECUTOR_GRACE", default_value = "30s", value_name = "DURATION", value_parser = duration)]
    executor_grace: Duration,
    /// How long a result may take, once its executor is no longer at work on it
    #[arg(long, env = "TICKLINE_BRIDGE_RESULT_WAIT", default_value = "75s", value_name = "DURATION", value_parser = duration)]
    result_wait: Duration,
    /// How long a run waits while no executor answers, before its attempt fails
    #[arg(long, env = "TICKLINE_BRIDGE_EXECUTOR_WAIT", default_value = "10m", value_name = "DURATION", value_parser = duration)]
    executor_wait: Duration,
    /// How many runs at once, for each line
    #[arg(long, env = "TICKLINE_CONCURRENCY", default_value_t = 256, value_name = "RUNS")]
    concurrency: usize,
    /// How long a leaving bridge waits for its runs, before it hands them over
    #[arg(long, env = "TICKLINE_DRAIN_TIMEOUT", default_value = "25s", value_name = "DURATION", value_parser = duration)]
    drain_timeout: Duration,
    /// How long this bridge may be silent before its runs go to others
    #[arg(long, env = "TICKLINE_GRACE", default_value = "10s", value_name = "DURATION", value_parser = duration)]
    grace: Duration,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(Args { kind: Kind::XxlJob(args) }: Args) -> Result<()> {
    let (options, kafka) = (args.options()?, args.connection.kafka()?);
    let listener = listen::listen(Some(&args.listen)).await?;
    let leave = shutdown::on_signal()?;
    let Some(bridge) = leave.run_until_cancelled(Bridge::connect(options, &kafka)).await.transpose()? else {
        return Ok(());
    };
    let routes = bridge.routes().merge(telemetry::routes::of_worker(&kafka, &leave)?);
    tracing::info!(listen = %listener.local_addr()?, "serving");
    tokio::spawn(axum::serve(listener, routes).into_future());

    let worker = |line: &str| {
        worker_of(line, &kafka).concurrency(args.concurrency).drain_timeout(args.drain_timeout).grace(args.grace)
    };
    let second_signal = async {
        leave.cancelled().await;
        shutdown::on_signal()?.cancelled().await;
        bail!("stopped before the drain was over; other bridges take its runs after --grace")
    };
    tokio::select! {
        left = bridge.run(worker, leave.clone()) => left,
        hurried = second_signal => hurried,
    }
}

impl XxlJob {
    fn options(&self) -> Result<Options> {
        // A worker would refuse these too, but only when the first executor has come.
        ensure!(self.concurrency > 0, "--concurrency must be 1 or more");
        ensure!(self.grace >= Duration::from_millis(500), "--grace must be 500ms or more");
        // An execution that no bridge holds for two minutes is killed.
        ensure!(self.grace <= Duration::from_secs(60), "--grace must be 1m or less");
        ensure!(!self.executor_expiry.is_zero(), "--executor-expiry must be more than zero");
        let forward_to = self.forward_to.as_deref().filter(|url| !url.is_empty());
        Ok(Options {
            token: self.token()?,
            apps: Apps::new(&self.app)?,
            networks: Networks::new(&self.allow_network)?,
            allows_glue: self.allow_glue,
            forward_to: forward_to.map(admin_address).transpose().context("--forward-to")?,
            executor_expiry: self.executor_expiry,
            executor_grace: self.executor_grace,
            executor_wait: self.executor_wait,
            result_wait: self.result_wait,
        })
    }

    fn token(&self) -> Result<Token> {
        Token::new(self.access_token.as_deref().context(
            "no access token is set, so anyone could register and get runs; set TICKLINE_BRIDGE_ACCESS_TOKEN or \
             --access-token to the executors' xxl.job.accessToken",
        )?)
    }
}
