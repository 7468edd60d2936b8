//! `tickline bulk`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tickline_admin::OfJob;
use tickline_admin::client::Reply;
use tickline_admin::client::calls::{self, BulkFields, Matching};
use tickline_store::admin::BulkAction;

use super::job::Filters;
use super::print::{columns, harmless};
use super::run::{FireTimes, Scope};
use super::session::{Limit, Session, Unmet};
use crate::stderr::remark;

/// An action keeps its own pace, so this only needs to be shorter than its rest.
const POLL: Duration = Duration::from_millis(50);
/// For a scanner to carry out a request, or for an application to let go of a row.
const PATIENCE: Duration = Duration::from_secs(15);
const REPORT_EVERY: Duration = Duration::from_secs(5);

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// Pause jobs
    Pause(Chosen),
    /// Resume jobs; they do not catch up
    Resume(Chosen),
    /// Run jobs now, but for those that are paused or invalid
    Run(Chosen),
    /// Cancel jobs' runs that are under way
    Cancel(Chosen),
    /// Retry jobs' dead letters
    Replay {
        #[command(flatten)]
        chosen: Chosen,
        #[command(flatten)]
        times: FireTimes,
        /// Use each job's present definition, not the one that the run had
        #[arg(long)]
        latest: bool,
    },
    /// Take jobs' failed runs off the dead letters; the history keeps them
    Discard {
        #[command(flatten)]
        chosen: Chosen,
        #[command(flatten)]
        times: FireTimes,
    },
    /// List bulk actions, the latest first
    List {
        /// Only those for this line alone
        #[arg(long)]
        line: Option<String>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show how far a bulk action has come
    Show(Numbered),
    /// Go on with a bulk action, and wait until it is done
    Continue(Numbered),
    /// Stop a bulk action; what it has done stays
    Stop(Numbered),
}

#[derive(clap::Args)]
pub(crate) struct Numbered {
    /// The action's number
    id: u64,
}

#[derive(clap::Args)]
pub(crate) struct Chosen {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    filters: Filters,
    /// In place of a filter: every job
    #[arg(long)]
    everything: bool,
    /// Only count, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Why; it is kept in the audit
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Return after the first batch, and leave the rest to the admin role
    #[arg(long)]
    no_wait: bool,
}

pub(super) async fn run(session: &Session, verb: Verb) -> Result<()> {
    let (plain, between) = (BulkFields::default(), |times: FireTimes| BulkFields {
        from_at: times.from,
        to_at: times.to,
        ..BulkFields::default()
    });
    match verb {
        Verb::Pause(chosen) => start(session, "pause", chosen, plain).await,
        Verb::Resume(chosen) => start(session, "resume", chosen, plain).await,
        Verb::Run(chosen) => start(session, "run", chosen, plain).await,
        Verb::Cancel(chosen) => start(session, "cancel", chosen, plain).await,
        Verb::Replay { chosen, times, latest } => {
            start(session, "replay", chosen, BulkFields { latest, ..between(times) }).await
        }
        Verb::Discard { chosen, times } => start(session, "discard", chosen, between(times)).await,
        Verb::List { line, limit } => {
            let columns =
                columns!(BulkAction: id, action, state, jobs, runs, requested_at, requested_by, selection, note);
            session.list(calls::bulk_actions(line), &limit, columns).await
        }
        Verb::Show(Numbered { id }) => session.show(calls::bulk_action(id)).await,
        Verb::Continue(Numbered { id }) => finish(session, session.api.send(calls::bulk_action(id)).await?).await,
        Verb::Stop(Numbered { id }) => {
            let reply = session.api.send(calls::stop_bulk_action(id)).await?;
            let late = format!("bulk action {id} has already reached all its jobs: {}", sentence(&reply.value));
            ensure!(reply.value.state == "stopped", Unmet::Refused(late));
            session.say(&reply, &sentence(&reply.value))
        }
    }
}

/// `more` has what only some actions take.
async fn start(session: &Session, action: &str, chosen: Chosen, more: BulkFields) -> Result<()> {
    let Chosen { scope, filters, everything, dry_run, note, no_wait } = chosen;
    let (OfJob { line, name }, Matching { q, prefix, tag, owner, handler, tenant }) =
        (scope.of_job(), filters.matching());
    let action = action.to_owned();
    let fields =
        BulkFields { action, line, name, q, prefix, tag, owner, handler, tenant, everything, dry_run, note, ..more };
    let reply = session.api.send(calls::start_bulk_action(fields)).await?;
    if no_wait { session.say(&reply, &sentence(&reply.value)) } else { finish(session, reply).await }
}

/// Does the action's batches until it has ended. If this process ends first, the admin role does the rest.
async fn finish(session: &Session, mut reply: Reply<BulkAction>) -> Result<()> {
    let (mut progressed, mut reported) = (Instant::now(), Instant::now());
    let marks = |action: &BulkAction| (action.jobs, action.runs, action.waiting, action.reached.clone());
    while let Some(id) = reply.value.id.filter(|_| reply.value.state == "running") {
        ensure!(progressed.elapsed() <= PATIENCE, Stalled(sentence(&reply.value), id));
        if reported.elapsed() >= REPORT_EVERY {
            remark!("{}", harmless(&sentence(&reply.value)));
            reported = Instant::now();
        }
        tokio::time::sleep(POLL).await;
        let before = marks(&reply.value);
        reply = session.api.send(calls::continue_bulk_action(id)).await?;
        if marks(&reply.value) != before {
            progressed = Instant::now();
        }
    }
    let is_short = reply.value.state == "stopped" || (reply.value.refused > 0 && reply.value.runs == 0);
    ensure!(!is_short, Unmet::Refused(sentence(&reply.value)));
    session.say(&reply, &sentence(&reply.value))
}

/// An action is stored, and has got no further for a while.
#[derive(Debug, thiserror::Error)]
#[error("{}; the admin role goes on with it, and so does `tickline bulk continue {}`", harmless(.0), .1)]
pub(super) struct Stalled(String, u64);

/// What an action has done, or would do.
fn sentence(action: &BulkAction) -> String {
    let count = |count: u64, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    let (jobs, is_on_rows) = (count(action.jobs, "job"), matches!(action.action.as_str(), "pause" | "resume"));
    let (would, did, what) = match action.action.as_str() {
        "pause" => ("pause", "paused", jobs),
        "resume" => ("resume", "resumed", jobs),
        "run" => ("create", "created", format!("{} for {jobs}", count(action.runs, "run"))),
        "cancel" => ("cancel", "cancelled", format!("{} of {jobs}", count(action.runs, "run"))),
        "replay" => ("replay", "replayed", format!("{} of {jobs}", count(action.runs, "dead letter"))),
        _ => ("discard", "discarded", format!("{} of {jobs}", count(action.runs, "dead letter"))),
    };
    let Some(id) = action.id else {
        let sample = action.sample.as_deref().unwrap_or_default();
        let more = action.jobs.saturating_sub(sample.len() as u64);
        let lines = sample.iter().cloned().chain((more > 0).then(|| format!("and {more} more")));
        return lines.fold(format!("would {would} {what}"), |text, line| format!("{text}\n  {line}"));
    };
    let mut text = match action.state.as_str() {
        "done" => format!("{did} {what}"),
        "stopped" => format!("bulk action {id} was stopped, and had {did} {what}"),
        _ => format!("bulk action {id} has {did} {what} so far"),
    };
    text.extend(action.reached.as_ref().map(|job| format!(", up to {job}")));
    match action.waiting {
        0 => {}
        locked if is_on_rows => text += &format!("; left locked by another transaction: {}", count(locked, "job")),
        pending => text += &format!("; waiting for a scanner: {}", count(pending, "request")),
    }
    if let Some(why) = &action.refusal {
        text += &format!("; refused: {}, the first because {why}", count(action.refused, "request"));
    }
    text
}
