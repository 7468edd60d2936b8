//! `tickline import`: prints another scheduler's jobs as a job file. It writes to no database.

use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use tickline_core::schedule::parse_timezone;
use tickline_importers::{crontab, kubernetes, quartz, xxl_job};

use crate::settings::line_name;
use crate::stderr::remark;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    source: Source,

    /// The managed_by of the file that is printed [default: the source's kind and name]
    #[arg(long, value_name = "NAME", global = true)]
    managed_by: Option<String>,
}

#[derive(clap::Subcommand)]
enum Source {
    /// A user's crontab, or a system one such as /etc/crontab
    Crontab {
        /// The crontab; - for standard input, as in `crontab -l | tickline import crontab - ...`
        file: PathBuf,
        /// The line that the jobs go to
        #[arg(long, value_parser = line_name)]
        line: String,
        /// The zone of the machine that ran the crontab; needed unless CRON_TZ covers every entry
        #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
        timezone: Option<String>,
        /// A user's name stands before each command [default: for /etc/crontab, cron.d, and entries that run as root]
        #[arg(long, overrides_with = "no_system")]
        system: bool,
        /// No user's name stands before the commands
        #[arg(long)]
        no_system: bool,
    },
    /// Kubernetes' CronJobs, as YAML or JSON
    Kubernetes {
        /// The manifests; - for standard input, as in `kubectl get cronjobs -A -o yaml | tickline import kubernetes -`
        file: PathBuf,
        /// Where the work is done [default: command for a pod that is only a command, and kubectl for any other]
        #[arg(long, value_name = "WAY")]
        run: Option<Run>,
        /// One line for all jobs [default: one for each namespace, named after it]
        #[arg(long, value_parser = line_name)]
        line: Option<String>,
        /// The namespace of the CronJobs that name none [default: default]
        #[arg(long, value_parser = line_name)]
        namespace: Option<String>,
        /// The zone of kube-controller-manager, for the CronJobs that name none [default: UTC]
        #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
        timezone: Option<String>,
    },
    /// The MySQL tables of XXL-JOB 2.2 to 3.x
    XxlJob {
        /// XXL-JOB's database, as mysql://USER:PASSWORD@HOST:PORT/DATABASE; it is only read
        #[arg(env = "TICKLINE_IMPORT_URL", hide_env_values = true)]
        url: String,
        /// The zone of the JVM that runs xxl-job-admin; needed for cron schedules
        #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
        timezone: Option<String>,
        /// One line for all jobs [default: one for each executor, named after its AppName]
        #[arg(long, value_parser = line_name)]
        line: Option<String>,
        /// Write jobs for your executors behind `tickline bridge xxl-job`, and not for handlers that you rewrite
        #[arg(long)]
        bridge: bool,
    },
    /// The MySQL tables of Quartz's JDBC job store
    Quartz {
        /// Quartz's database, as mysql://USER:PASSWORD@HOST:PORT/DATABASE; it is only read
        #[arg(env = "TICKLINE_IMPORT_URL", hide_env_values = true)]
        url: String,
        /// The zone of Quartz's JVM; needed for the triggers and calendars that store none
        #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
        timezone: Option<String>,
        /// One line for all jobs [default: one for each scheduler, named after it]
        #[arg(long, value_parser = line_name)]
        line: Option<String>,
        /// Quartz's org.quartz.jobStore.tablePrefix
        #[arg(long, value_name = "PREFIX", default_value = "QRTZ_")]
        table_prefix: String,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Run {
    /// The container's command runs on the worker
    Command,
    /// The worker starts a Job from the suspended CronJob, and waits for it
    Kubectl,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    // Not a parser of clap's, which would run before `--zone-files` is in force.
    let zone = |name: Option<String>| {
        let wrong = |error| clap::Error::raw(ErrorKind::ValueValidation, format!("--timezone: {error}\n"));
        name.map(|name| parse_timezone(&name).unwrap_or_else(|error| wrong(error).exit()))
    };
    let draft = match args.source {
        Source::Crontab { file, line, timezone, system, no_system } => {
            crontab::import(&file, &line, zone(timezone), (system || no_system).then_some(system))?
        }
        Source::Kubernetes { file, run, line, namespace, timezone } => {
            let run = run.map(|run| match run {
                Run::Command => kubernetes::Run::Command,
                Run::Kubectl => kubernetes::Run::Kubectl,
            });
            kubernetes::import(&file, &kubernetes::Options { line, namespace, zone: zone(timezone), run })?
        }
        Source::XxlJob { url, timezone, line, bridge } => xxl_job::import(&url, line, zone(timezone), !bridge).await?,
        Source::Quartz { url, timezone, line, table_prefix } => {
            quartz::import(&url, &table_prefix, line, zone(timezone)).await?
        }
    };
    draft.remarks().iter().for_each(|line| remark!("{line}"));
    crate::stdout::print(&draft.file(args.managed_by.as_deref())?)?;
    remark!("{}", draft.summary());
    Ok(())
}
