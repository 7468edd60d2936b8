//! The scanner's transaction: lock jobs, plan them, write their runs as `sent`.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use sqlx::mysql::MySqlRow;
use tickline_core::definition::JobId;
use tickline_core::job::Version;
use tickline_core::plan::{self, Facts, JobRow, LastRun, Plan, Previous};
use tickline_core::policy::Policy;
use tickline_core::run::Run;
use tickline_core::timetable::TICK;
use tickline_core::vocabulary::{Overlap, State};
use tickline_core::{Time, policy};

use crate::alerts::is_watched;
use crate::config::jobs::{self, Read};
use crate::config::versions::version_row;
use crate::db::{Named, Session, Sql, by_name, no_zero_date, sql};
use crate::ledger::{Batch, Filter, keys};
use crate::{BATCH_BYTES, BATCH_ROWS, Outbound, Result, Store, keep_a_batch_of};

/// A transaction takes no further job once it has this many runs to write.
const RUNS_AT_ONCE: usize = 2_000;

/// Where a scan of a line's due jobs goes on, so that rows which users hold locked hide none behind them.
#[derive(Clone, Debug)]
pub struct ScanCursor {
    scan_at: Time,
    name: String,
}

/// What one transaction planned.
#[derive(Debug, Default)]
pub struct Planned {
    pub jobs: usize,
    /// To be published to the delay buckets.
    pub outbound: Vec<Outbound>,
    /// Jobs that were found invalid, and why.
    pub invalid: Vec<(JobId, String)>,
    /// Runs that were withdrawn or skipped.
    pub ended: Vec<Run>,
    /// Set when more jobs may be due.
    pub more: Option<ScanCursor>,
}

impl Store {
    /// Plans up to `limit` of a line's new, edited and due jobs. Jobs that someone has locked are left out.
    pub async fn plan_due(
        &self,
        line: &str,
        after: Option<&ScanCursor>,
        limit: usize,
        horizon: TimeDelta,
        now: Time,
    ) -> Result<Planned> {
        let mut session = self.begin().await?;
        let statement = sql!(
            "SELECT name, {} AS at, {} AS bytes {} LIMIT {}",
            no_zero_date("scan_at"),
            *jobs::BYTES,
            due_jobs(line, after, now),
            limit
        );
        let mut due: Vec<(ScanCursor, u32)> =
            session.map(statement, |row| Ok((cursor(row)?, row.named("bytes")?))).await?;
        let found = due.len();
        keep_a_batch_of(&mut due, |(_, bytes)| *bytes as usize);
        let names: Vec<&str> = due.iter().map(|(job, _)| job.name.as_str()).collect();
        let mut rows = session.jobs(line, &names, Read::Locked).await?;
        // Another scanner may have planned a job between the two reads.
        rows.retain(|row| row.status.scan_at.is_some_and(|at| at <= now));
        rows.sort_by(|a, b| (a.status.scan_at, &a.id).cmp(&(b.status.scan_at, &b.id)));
        let mut planned = plan_rows(&mut session, line, &rows, false, horizon, now).await?;
        session.commit().await?;
        let last = match rows.get(planned.jobs.saturating_sub(1)).filter(|_| planned.jobs < rows.len()) {
            Some(row) => due.iter().find(|(job, _)| job.name == row.id.name),
            None => due.last().filter(|_| found == limit || due.len() < found),
        };
        planned.more = last.map(|(job, _)| job.clone());
        Ok(planned)
    }

    /// Where the due jobs go on after the next `count`, if there are that many, to plan two batches at once.
    pub async fn scan_past(
        &self,
        line: &str,
        after: Option<&ScanCursor>,
        count: usize,
        now: Time,
    ) -> Result<Option<ScanCursor>> {
        let statement = sql!(
            "SELECT name, {} AS at {} LIMIT 1 OFFSET {}",
            no_zero_date("scan_at"),
            due_jobs(line, after, now),
            count.saturating_sub(1)
        );
        Ok(self.session().await?.map(statement, cursor).await?.pop())
    }

    /// Plans a batch of these jobs whether or not they are due, and checks their unreleased runs again.
    pub async fn replan(&self, line: &str, names: &[String], horizon: TimeDelta, now: Time) -> Result<Planned> {
        let mut session = self.begin().await?;
        let sizes = |names| {
            sql!(
                "SELECT name, {} AS bytes FROM tickline_jobs WHERE line = {} AND name IN {}",
                *jobs::BYTES,
                line,
                names
            )
        };
        let mut sized: Vec<(String, u32)> = session.map_in(names, sizes, by_name!(name, bytes)).await?;
        keep_a_batch_of(&mut sized, |(_, bytes)| *bytes as usize);
        let names: Vec<&str> = sized.iter().map(|(name, _)| name.as_str()).collect();
        let rows = session.jobs(line, &names, Read::Locked).await?;
        let planned = plan_rows(&mut session, line, &rows, true, horizon, now).await?;
        session.commit().await?;
        Ok(planned)
    }
}

fn cursor(row: &MySqlRow) -> Result<ScanCursor> {
    Ok(ScanCursor { scan_at: row.named("at")?, name: row.named("name")? })
}

/// The names of the next batch of a line's due jobs, and where to go on from if there are any.
pub(crate) async fn next_due_jobs(
    session: &mut Session,
    line: &str,
    after: Option<&ScanCursor>,
    now: Time,
) -> Result<(Vec<String>, Option<ScanCursor>)> {
    let select =
        sql!("SELECT name, {} AS at {} LIMIT {}", no_zero_date("scan_at"), due_jobs(line, after, now), BATCH_ROWS);
    let due = session.map(select, cursor).await?;
    Ok((due.iter().map(|job| job.name.clone()).collect(), due.last().cloned()))
}

/// A query for a line's due jobs in the order of a scan, from its `FROM` on.
fn due_jobs(line: &str, after: Option<&ScanCursor>, now: Time) -> Sql {
    let after = after.map_or(sql!("TRUE"), |ScanCursor { scan_at, name }| {
        sql!("(scan_at > {} OR (scan_at = {} AND name > {}))", scan_at, scan_at, name)
    });
    sql!(
        "FROM tickline_jobs FORCE INDEX (by_scan) WHERE line = {} AND scan_at <= {} AND {} ORDER BY scan_at, name",
        line,
        now,
        after
    )
}

/// Plans `rows` from the first on, until the transaction is large enough.
async fn plan_rows(
    session: &mut Session,
    line: &str,
    rows: &[JobRow],
    recheck: bool,
    horizon: TimeDelta,
    now: Time,
) -> Result<Planned> {
    let hashes: Vec<u64> = rows.iter().map(|row| row.definition.hash(&row.id)).collect();
    let facts = gather(session, line, rows, &hashes, recheck, Facts { now, horizon, ..Facts::default() }).await?;
    let (mut plans, mut edges, mut count, mut bytes) = (Vec::new(), Vec::new(), 0, 0);
    let mut watched = Vec::new();
    for ((row, hash), facts) in rows.iter().zip(hashes).zip(facts) {
        let had_parents = facts.previous.as_ref().is_some_and(|previous| previous.definition.depends_on.is_some());
        if hash != row.status.hash && (had_parents || row.definition.depends_on.is_some()) {
            edges.push((row.id.name.as_str(), policy::parents(line, &row.definition).unwrap_or_default()));
        }
        let was_watched = facts.previous.as_ref().is_some_and(|previous| is_watched(&previous.definition));
        let plan = plan::plan(row, hash, facts);
        if hash != row.status.hash && (was_watched || is_watched(&row.definition)) {
            watched.push((row, plan.fresh.iter().map(|run| run.fire_at).chain(plan.status.plan_from).min()));
        }
        let runs = plan.fresh.len() + plan.changed.len();
        (count, bytes) = (count + runs, bytes + runs * row.definition.bytes());
        plans.push((row, plan));
        if count >= RUNS_AT_ONCE || bytes >= BATCH_BYTES {
            break;
        }
    }
    session.replace_edges(line, &edges).await?;
    session.note_watched_jobs(watched, now).await?;
    let since = plans.iter().filter_map(|(_, plan)| plan.new_version_at).min().unwrap_or(now);
    watch_parents(session, edges.iter().flat_map(|(_, parents)| parents).collect(), since).await?;
    write(session, line, plans).await
}

/// Reads what each job's planning needs beside its row. A job that is merely due needs nothing.
async fn gather(
    session: &mut Session,
    line: &str,
    rows: &[JobRow],
    hashes: &[u64],
    recheck: bool,
    base: Facts,
) -> Result<Vec<Facts>> {
    let calendars = session.calendars_of(rows).await?;
    let dependents: Vec<JobId> =
        rows.iter().filter(|row| row.definition.depends_on.is_some()).map(|row| row.id.clone()).collect();
    let mut graph_errors = session.graph(dependents.clone(), base.now).await?.faults(&dependents, base.now);
    let edited = rows.iter().zip(hashes).filter(|(row, hash)| row.status.hash != **hash);
    let edited: Vec<&str> = edited.map(|(row, _)| row.id.name.as_str()).collect();
    let mut previous = session.last_versions(line, &edited, false).await?;
    let planned_until = if previous.is_empty() { None } else { session.planned_until(line).await? };

    let with_runs = rows.iter().filter(|row| {
        let has_context = row.definition.depends_on.is_some() || row.definition.calendar.is_some();
        let has_moved = || tickline_core::zone_change::has_moved(row, None, base.now);
        recheck || has_context || has_moved() || previous.contains_key(&row.id.name) || row.definition.is_fixed_delay()
    });
    let with_runs: Vec<&str> = with_runs.map(|row| row.id.name.as_str()).collect();
    let mut wanted = session.open_keys(line, &with_runs, Filter::Unreleased).await?;
    let one_shots =
        rows.iter().filter_map(|row| plan::may_have_ended(row, previous.contains_key(&row.id.name), base.now));
    let one_shots = session.runs(&one_shots.collect::<Vec<_>>()).await?;
    let ended: HashSet<&str> = keys(one_shots.iter().filter(|run| run.state.is_final())).into_iter().collect();
    let (mut unreleased, mut ended_one_shots) = (HashMap::<String, Vec<Run>>::new(), HashMap::new());
    wanted.extend(ended.iter().map(|key| (*key).to_owned()));
    for run in session.lock_unreleased(&wanted).await? {
        if run.state.is_final() && ended.contains(run.key.as_str()) {
            ended_one_shots.insert(run.job.name.clone(), run);
        } else if run.follows_job() && !run.state.is_final() {
            unreleased.entry(run.job.name.clone()).or_default().push(run);
        }
    }
    let queuing = rows.iter().filter(|row| previous.contains_key(&row.id.name) && has_overlap_policy(row));
    let queuing: Vec<&str> = queuing.map(|row| row.id.name.as_str()).collect();
    // Runs from before the policy would end without waking those that wait for them.
    let earlier = session.open_keys(line, &queuing, Filter::Unwatched).await?;
    have_settled(session, &earlier).await?;

    // After the runs are locked, so that a gate which has just found the row gone has committed.
    let replaced = rows.iter().filter_map(|row| {
        let old = previous.get(&row.id.name).filter(|old| is_replacement(row, old))?;
        Some((&row.id, old.number))
    });
    let deleted = session.seen_deleted(&replaced.collect::<Vec<_>>()).await?;

    let mut all = Vec::new();
    for row in rows {
        let previous = previous.remove(&row.id.name);
        let was_replaced = previous.as_ref().is_some_and(|old| is_replacement(row, old));
        // Runs are planned ahead of the line's mark, and must not become part of a skipped stretch as well.
        let planned_until = match planned_until {
            Some(until) if was_replaced && until + policy::MISFIRE_AFTER < base.now => {
                last_planned(session, &row.id).await?.map(|last| last + TICK).max(planned_until)
            }
            _ => planned_until,
        };
        all.push(Facts {
            calendar: calendars.of(&row.definition),
            graph_error: graph_errors.remove(&row.id),
            previous,
            was_deleted: deleted.contains(&row.id.name),
            planned_until,
            unreleased: unreleased.remove(&row.id.name).unwrap_or_default(),
            ended_one_shot: ended_one_shots.remove(&row.id.name),
            last_run: if row.definition.is_fixed_delay() {
                last_run(session, &row.id).await?
            } else {
                LastRun::default()
            },
            ..base.clone()
        });
    }
    Ok(all)
}

/// Whether a new row stands in the place of a recurring job: after a `REPLACE`, or a delete and an insert.
fn is_replacement(row: &JobRow, old: &Previous) -> bool {
    row.status.version == 0 && old.definition.schedule.is_some()
}

fn has_overlap_policy(row: &JobRow) -> bool {
    Policy::of(&row.id.line, &row.definition).is_ok_and(|policy| policy.overlap != Overlap::Allow)
}

/// The last fire time that a job's schedule has a row for.
async fn last_planned(session: &mut Session, job: &JobId) -> Result<Option<Time>> {
    let found = session.recent_runs(job, Filter::Scheduled).await?;
    Ok(found.iter().map(|run| run.skipped_until.unwrap_or(run.fire_at)).max())
}

/// Reads in the order in which a run moves, after the unreleased ones, so that it is seen wherever it is.
async fn last_run(session: &mut Session, job: &JobId) -> Result<LastRun> {
    let runs = session.recent_runs(job, Filter::Scheduled).await?;
    let ends = runs.iter().filter(|run| run.state.is_final()).filter_map(|run| Some(run.finished_at?.max(run.fire_at)));
    Ok(LastRun { is_open: runs.iter().any(|run| run.was_released && !run.state.is_final()), ended_at: ends.max() })
}

/// A parent's run that ends before its child's edges are committed would go unnoticed, so it is settled regardless.
async fn watch_parents(session: &mut Session, mut parents: Vec<&JobId>, since: Time) -> Result<()> {
    parents.sort_unstable();
    parents.dedup();
    let mut keys: Vec<String> = Vec::new();
    for parent in parents {
        keys.append(&mut session.first_open_keys(parent, Filter::All, 100).await?);
        let ended = session.last_ended_runs(parent, Filter::All, 100).await?;
        keys.extend(ended.into_iter().filter(|run| run.finished_at >= Some(since)).map(|run| run.key));
    }
    have_settled(session, &keys).await
}

async fn have_settled(session: &mut Session, keys: &[String]) -> Result<()> {
    session.change_runs(keys, |_| true, |run| run.settles = true).await.map(drop)
}

async fn write(session: &mut Session, line: &str, mut plans: Vec<(&JobRow, Plan)>) -> Result<Planned> {
    let new_versions = plans.iter().filter_map(|(row, Plan { status, new_version_at, .. })| {
        Some(version_row(&row.id, status.version, status.hash, &row.definition, (*new_version_at)?))
    });
    session.insert_versions(new_versions.collect()).await?;
    let statuses: Vec<_> = plans.iter().map(|(row, plan)| (row.id.name.as_str(), &plan.status)).collect();
    session.save_job_statuses(line, &statuses).await?;

    let mut written: Vec<Run> = plans.iter_mut().flat_map(|(_, plan)| std::mem::take(&mut plan.changed)).collect();
    session.save_runs(&written).await?;
    let mut fresh: Vec<Run> = plans.iter_mut().flat_map(|(_, plan)| std::mem::take(&mut plan.fresh)).collect();
    let by_name: HashMap<&str, &Plan> = plans.iter().map(|(row, plan)| (row.id.name.as_str(), plan)).collect();
    while !fresh.is_empty() {
        let batch = fresh.split_off(fresh.len().saturating_sub(BATCH_ROWS));
        written.append(&mut create(session, batch, &by_name).await?);
    }

    let mut planned = Planned { jobs: plans.len(), ..Planned::default() };
    planned.invalid =
        plans.iter().filter_map(|(row, plan)| Some((row.id.clone(), plan.status.error.clone()?))).collect();
    session.note_invalid_jobs(&planned.invalid).await?;
    written.sort_by(|a, b| a.release_order().cmp(&b.release_order()));
    for run in written {
        match by_name.get(run.job.name.as_str()).and_then(|plan| plan.version.as_ref()) {
            Some(version) if run.state == State::Sent => planned.outbound.push(outbound(version, &run)),
            _ if run.state.is_final() => planned.ended.push(run),
            _ => {}
        }
    }
    session.size_logs(line, &mut planned.outbound).await?;
    Ok(planned)
}

/// An upsert by key that tries the usual case first: no key exists. Returns the runs that it wrote.
async fn create(session: &mut Session, fresh: Vec<Run>, plans: &HashMap<&str, &Plan>) -> Result<Vec<Run>> {
    match session.insert_runs(&fresh).await {
        Err(error) if error.is_duplicate() => {}
        outcome => return outcome.map(|()| fresh),
    }
    let mut batch = Batch::default();
    batch.lock(session, &keys(&fresh)).await?;
    for run in fresh {
        let revive_from = plans.get(run.job.name.as_str()).map_or(run.fire_at, |plan| plan.revive_from);
        match batch.runs.get(&run.key).map(|stored| plan::revive(stored, &run, revive_from)) {
            None => batch.put(run),
            Some(Some(revived)) => batch.put(revived),
            Some(None) => {}
        }
    }
    batch.save(session).await
}

pub(crate) fn outbound(version: &Version, run: &Run) -> Outbound {
    Outbound { run: version.message(run), release_at: run.release_at, worker: None, partition: None, is_movable: true }
}
