//! `tickline job trend` and `tickline job erase`.

use anyhow::Result;
use chrono::{SecondsFormat, TimeDelta};
use tickline_admin::client::calls;
use tickline_store::admin::{Erasure, Trend, TrendRun};

use super::job::Named;
use super::session::Session;
use super::{Misuse, print};
use crate::stderr::remark;

/// The length of the longest run's bar.
const BAR: u64 = 30;

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// Show a job's duration and outcome over its last runs
    Trend {
        #[command(flatten)]
        named: Named,
        /// How many of its last ended runs to take, up to 200 [default: 30]
        #[arg(long, value_name = "N")]
        runs: Option<usize>,
    },
    /// Erase a job's stored payloads, scripts, results, errors and logs; its present definition and open runs stay
    Erase {
        #[command(flatten)]
        named: Named,
        /// Confirm it, since it cannot be undone
        #[arg(long)]
        yes: bool,
    },
}

pub(super) async fn run(session: &Session, verb: Verb) -> Result<()> {
    match verb {
        Verb::Trend { named, runs } => {
            let reply = session.api.send(calls::trend(&named.job, runs)).await?;
            if session.json { print::line(&reply.json) } else { show(&reply.value) }
        }
        Verb::Erase { yes: false, .. } => {
            Err(Misuse("erasing cannot be undone, and takes the job's logs and results too; add --yes to do it").into())
        }
        Verb::Erase { named, yes: true } => {
            let reply = session.api.send(calls::erase_job(&named.job)).await?;
            let Erasure { erased, kept } = &reply.value;
            session.say(&reply, &format!("erased: {erased}\nkept:   {kept}"))?;
            remark!("Copies in Kafka, binary logs and backups are out of reach. Change any password that was exposed.");
            Ok(())
        }
    }
}

fn show(trend: &Trend) -> Result<()> {
    let Trend { succeeded, failed, not_run, success_share, median_ms, p95_ms, max_ms, runs } = trend;
    if runs.is_empty() {
        remark!("No run of it has ended yet.");
        return Ok(());
    }
    let longest = runs.iter().filter_map(|run| run.duration_ms).max().unwrap_or(0).unsigned_abs().max(1);
    let row = |run: &TrendRun| {
        let bar = run.duration_ms.map_or(0, |ms| (ms.unsigned_abs() * BAR).div_ceil(longest));
        let (fire_at, reason) = (run.fire_at.to_rfc3339_opts(SecondsFormat::AutoSi, true), run.reason.as_deref());
        vec![
            fire_at,
            run.state.clone(),
            reason.unwrap_or("-").to_owned(),
            took(run.duration_ms),
            "#".repeat(bar as usize),
        ]
    };
    let heading = ["FIRE_AT", "STATE", "REASON", "TOOK", ""].map(str::to_owned).to_vec();
    print::aligned(&[heading].into_iter().chain(runs.iter().map(row)).collect::<Vec<_>>())?;
    // Rounded down, so that only a clean record shows as 100%.
    let share = success_share.map(|_| format!(" ({}%)", succeeded * 100 / (succeeded + failed))).unwrap_or_default();
    print::line(&format!("\n{succeeded} succeeded{share}, {failed} failed, {not_run} skipped or cancelled"))?;
    match median_ms {
        Some(_) => {
            let [median, p95, longest] = [*median_ms, *p95_ms, *max_ms].map(took);
            print::line(&format!("A success took: median {median}, p95 {p95}, longest {longest}"))
        }
        None => Ok(()),
    }
}

fn took(ms: Option<i64>) -> String {
    ms.map_or_else(|| "-".to_owned(), |ms| tickline_core::duration::format(TimeDelta::milliseconds(ms)))
}
