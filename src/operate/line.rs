//! `tickline line`.

use anyhow::Result;
use tickline_admin::client::calls;
use tickline_admin::{LimitFields, LineFields};
use tickline_store::admin::{self, LineHealth};

use super::print::columns;
use super::session::{Limit, Session};

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// List lines, and how each is doing
    List,
    /// Show a line
    Show {
        /// The line
        line: String,
    },
    /// Pause a line: scheduled occurrences are skipped, and other runs wait
    Pause {
        /// The line
        line: String,
    },
    /// Resume a line
    Resume {
        /// The line
        line: String,
    },
    /// Change a line's settings, or make the line ahead of its first job
    Update {
        /// The line
        line: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// List limits
    Limits {
        /// Only this line
        line: Option<String>,
    },
    /// Set or remove the limit of a line or of one handler, across the cluster
    Limit {
        /// The line
        line: String,
        /// Limit only this handler
        #[arg(long)]
        handler: Option<String>,
        /// Give each tenant this allowance to itself. A limit that all runs share may stand beside it
        #[arg(long)]
        each_tenant: bool,
        #[command(flatten)]
        allowance: Allowance,
        /// Remove the limit
        #[arg(long, conflicts_with = "Allowance")]
        remove: bool,
    },
}

#[derive(clap::Args)]
pub(crate) struct Settings {
    /// How long ended runs are kept, such as 30d
    #[arg(long, value_name = "DURATION")]
    retention: Option<String>,
    /// The partitions of the line's runs topic; they cannot be lowered
    #[arg(long, value_name = "N")]
    partitions: Option<i32>,
    /// With false, any Kafka consumer is a worker, and runs end as delivered
    #[arg(long, value_name = "BOOL")]
    track_results: Option<bool>,
    /// How much of each attempt's log is kept, from 65536 to 4194304
    #[arg(long, value_name = "N")]
    log_bytes: Option<i32>,
    /// What it is for
    #[arg(long)]
    description: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Allowance {
    /// Starts in each --per
    #[arg(long, value_name = "N")]
    rate: Option<i32>,
    /// The time that --rate counts in [default: 1s]
    #[arg(long, value_name = "DURATION", requires = "rate")]
    per: Option<String>,
    /// Starts at once after a quiet spell
    #[arg(long, value_name = "N", requires = "rate")]
    burst: Option<i32>,
    /// Runs at a time
    #[arg(long, value_name = "N")]
    concurrency: Option<i32>,
}

pub(super) async fn run(session: &Session, verb: Verb) -> Result<()> {
    match verb {
        Verb::List => {
            let columns = columns!(LineHealth: settings.line, settings.paused, planning, workers, running, backlog,
                failed, settings.retention, health);
            session.list(calls::lines(), &Limit::NONE, columns).await
        }
        Verb::Show { line } => session.show(calls::line(&line)).await,
        Verb::Pause { line } => session.change(calls::pause_line(&line), format!("paused line {line}")).await,
        Verb::Resume { line } => session.change(calls::resume_line(&line), format!("resumed line {line}")).await,
        Verb::Update { line, settings } => {
            let Settings { retention, partitions, track_results, log_bytes, description } = settings;
            let fields = LineFields { paused: None, retention, partitions, track_results, log_bytes, description };
            session.change(calls::update_line(&line, fields), format!("updated line {line}")).await
        }
        Verb::Limits { line } => {
            let columns = columns!(admin::Limit: line, handler, rate, per, burst, concurrency, each_tenant);
            session.list(calls::limits(line), &Limit::NONE, columns).await
        }
        Verb::Limit { line, handler, each_tenant, remove: true, .. } => {
            let call = calls::delete_limit(&line, handler, each_tenant);
            session.change(call, format!("removed the {} on line {line}", limit_name(each_tenant))).await
        }
        Verb::Limit { line, handler, each_tenant, allowance: Allowance { rate, per, burst, concurrency }, .. } => {
            let call = calls::put_limit(&line, handler, each_tenant, LimitFields { rate, per, burst, concurrency });
            session.change(call, format!("set the {} on line {line}", limit_name(each_tenant))).await
        }
    }
}

fn limit_name(each_tenant: bool) -> &'static str {
    if each_tenant { "limit for each tenant" } else { "limit" }
}
