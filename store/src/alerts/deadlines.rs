//! Judges deadlines, once for all routes, and keeps the misses for them to read.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chrono::TimeDelta;
use sqlx::FromRow;
use tickline_core::Time;
use tickline_core::deadline::{self, Miss, Verdict, Watch};
use tickline_core::definition::JobId;
use tickline_core::plan::JobRow;
use tickline_core::run::Run;
use tickline_core::workflow::{Graph, Occurrence};

use super::watched::{deadline_of, unedited};
use super::{LockedRoute, Trouble, any};
use crate::config::jobs::Read;
use crate::db::{Builder, Clauses, Named, Raw, Session, sql};
use crate::ops::plan::{ScanCursor, next_due_jobs};
use crate::{BATCH_ROWS, Result, Store};

/// The most jobs of one line that a pass takes for a deadline that is known, and the most that it polls.
const JOBS_AT_ONCE: usize = 200;
const LONGEST_POLL: TimeDelta = TimeDelta::minutes(10);
/// A job that has waited this long to be planned may have a deadline that no scanner has noted.
const UNSCANNED_AFTER: TimeDelta = TimeDelta::seconds(5);
const MISSES_AT_ONCE: usize = 1_000;

/// How far each line's jobs have been looked through while they wait for a scanner.
#[derive(Debug, Default)]
pub struct UnscannedCursors(HashMap<String, ScanCursor>);

#[derive(FromRow)]
struct Watched {
    line: String,
    name: String,
    edits: u64,
    edited_at: Option<Time>,
    judge_from: Option<Time>,
}

/// A watched job that still has a deadline.
struct Case {
    job: JobId,
    deadline: TimeDelta,
    from: Time,
    edited_at: Time,
}

impl Store {
    /// Judges a batch of jobs, unless another process is at it. True if more are due.
    ///
    /// A run that a worker may have finished is not judged while its line's reports are behind, until `patience_until`
    /// has passed its deadline.
    pub async fn judge_deadlines(&self, patience_until: Time, now: Time) -> Result<bool> {
        self.on_duty("", "deadlines", async |session| judge(session, patience_until, now).await).await
    }

    /// Starts to watch the jobs with a deadline that were written while no scanner is at work: a batch for each line.
    pub async fn watch_unscanned_jobs(&self, cursors: &mut UnscannedCursors, now: Time) -> Result<()> {
        let before = now - UNSCANNED_AFTER;
        let mut lines = self.lines_to_plan().await?;
        lines.retain(|(_, due)| due.is_some_and(|at| at <= before));
        cursors.0.retain(|line, _| lines.iter().any(|(behind, _)| behind == line));
        let mut session = self.session().await?;
        for (line, _) in lines {
            let (names, last) = next_due_jobs(&mut session, &line, cursors.0.get(&line), before).await?;
            let select = |names| {
                sql!(
                    "SELECT j.name FROM tickline_jobs j LEFT JOIN tickline_watched_jobs w ON w.line = j.line AND \
                     w.name = j.name WHERE j.line = {} AND j.name IN {} AND j.deadline IS NOT NULL AND w.poll_at IS NULL",
                    line,
                    names
                )
            };
            let unknown: Vec<String> = session.map_in(&names, select, |row| row.named("name")).await?;
            let jobs = session.jobs(&line, &Vec::from_iter(unknown.iter().map(String::as_str)), Read::Timing).await?;
            session.note_watched_jobs(jobs.iter().map(|job| (job, None)).collect(), now).await?;
            cursors.0.extend(last.map(|last| (line, last)));
        }
        Ok(())
    }
}

async fn judge(session: &mut Session, patience_until: Time, now: Time) -> Result<bool> {
    let (watched, has_more) = due_jobs(session, now).await?;
    if watched.is_empty() {
        return Ok(false);
    }
    let first_route: Option<Time> = session.value("SELECT MIN(created_at) FROM tickline_alert_routes").await?.flatten();
    let rows = session.with_ancestors(watched.keys().cloned().collect()).await?;
    let graph = graph_of(session, &rows, now).await?;
    let case = |row: &JobRow| {
        let (watched, deadline) = (watched.get(&row.id)?, deadline_of(&row.definition)?);
        let from = watched.judge_from?.max(first_route.unwrap_or(now) - deadline);
        Some(Case { job: row.id.clone(), deadline, from, edited_at: watched.edited_at? })
    };
    let cases: Vec<Case> = rows.iter().filter_map(case).collect();
    let starts_of = |case| starts(&graph, case);
    let starts = Vec::from_iter(cases.iter().flat_map(starts_of).collect::<BTreeSet<_>>());
    let runs: HashMap<_, _> = starts.iter().copied().zip(session.runs_from(&starts).await?).collect();
    let mut heard = HashMap::new();
    for line in cases.iter().map(|case| case.job.line.as_str()).collect::<BTreeSet<_>>() {
        heard.insert(line, session.progress(line).await?.seen_until.max(patience_until));
    }
    let mut watches = Vec::new();
    for case in &cases {
        let Case { job, deadline, from, edited_at } = case;
        let (heard_until, runs) =
            (heard[job.line.as_str()], starts_of(case).iter().flat_map(|start| &runs[start]).collect());
        watches.push(Watch {
            job,
            graph: &graph,
            deadline: *deadline,
            from: *from,
            edited_at: *edited_at,
            heard_until,
            now,
            runs,
        });
    }
    let steps = watches.iter().filter(|watch| graph.nodes.get(watch.job).is_some_and(|node| node.is_step()));
    let without_runs = steps.flat_map(Watch::without_runs).collect();
    let upstream = upstream_runs(session, &graph, without_runs).await?;
    let verdicts: HashMap<&JobId, (Verdict, TimeDelta)> =
        watches.iter().map(|watch| (watch.job, (watch.judge(&upstream), watch.deadline))).collect();
    let is_behind = |watch: &Watch| {
        let verdict = &verdicts[watch.job].0;
        verdict.from > watch.from && verdict.due_at.is_some_and(|at| at <= now)
    };
    let has_more = has_more || watches.iter().any(is_behind);
    save(session, &watched, &verdicts, now).await.map(|()| has_more)
}

fn starts<'a>(graph: &'a Graph, case: &'a Case) -> Vec<(&'a JobId, Time)> {
    deadline::sources(graph, &case.job).into_iter().map(|source| (source, case.from)).collect()
}

/// Polls have a share of their own, so that no number of them delays a deadline that is known.
async fn due_jobs(session: &mut Session, now: Time) -> Result<(BTreeMap<JobId, Watched>, bool)> {
    let lines: Vec<String> = session.values("SELECT line FROM tickline_watched_jobs GROUP BY line").await?;
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    let (mut watched, mut has_more) = (BTreeMap::new(), false);
    for (index, column) in [("by_due", "due_at"), ("by_poll", "poll_at")] {
        let select = |lines: &[&str]| {
            let mut select = Builder::new("SELECT line, name, edits, edited_at, judge_from FROM tickline_watched_jobs");
            select.push(format!(" FORCE INDEX ({index}) WHERE {column}")).bind(" <= ", now);
            select.bind_list(" AND line IN ", lines).push(format!(" ORDER BY line, {column}"));
            select
        };
        let found = session.in_shares(&lines, JOBS_AT_ONCE, select, |job: &Watched| &job.line).await?;
        has_more |= column == "due_at" && !found.cut_lines.is_empty();
        watched.extend(found.rows.into_iter().map(|job| (JobId::new(&job.line, &job.name), job)));
    }
    Ok((watched, has_more))
}

async fn graph_of(session: &mut Session, rows: &[JobRow], now: Time) -> Result<Graph> {
    let mut graph = session.nodes(&rows.iter().map(|row| row.id.clone()).collect::<Vec<_>>(), now).await?;
    // A schedule that no scanner has seen will be planned from when it was written, and owes nothing before that.
    for row in rows.iter().filter(|row| row.status.version == 0 && row.definition.schedule.is_some()) {
        graph.nodes.entry(row.id.clone()).and_modify(|node| node.unplanned_from = row.status.scan_at);
    }
    Ok(graph)
}

async fn upstream_runs(
    session: &mut Session,
    graph: &Graph,
    mut next: Vec<Occurrence>,
) -> Result<HashMap<String, Run>> {
    let (mut runs, mut asked) = (HashMap::new(), HashSet::new());
    while !next.is_empty() {
        next = next.iter().flat_map(|occurrence| graph.needed_for(occurrence, &runs)).collect();
        next.retain(|occurrence| asked.insert(occurrence.key()));
        let keys: Vec<String> = next.iter().map(Occurrence::key).collect();
        runs.extend(session.runs(&keys).await?.into_iter().map(|run| (run.key.clone(), run)));
    }
    Ok(runs)
}

/// The rows are locked only now, and none is waited for, so that a scanner and this hold each other up as little as
/// can be. A job that has been edited meanwhile is judged again.
async fn save(
    session: &mut Session,
    watched: &BTreeMap<JobId, Watched>,
    verdicts: &HashMap<&JobId, (Verdict, TimeDelta)>,
    now: Time,
) -> Result<()> {
    let (mut rows, mut misses) = (Vec::new(), Vec::new());
    for batch in Vec::from_iter(watched).chunks(BATCH_ROWS) {
        let lock = sql!(
            "SELECT line, name FROM tickline_watched_jobs FORCE INDEX (PRIMARY) WHERE {} FOR UPDATE SKIP LOCKED",
            any(batch.iter().map(|(job, row)| unedited(job, row.edits)))
        );
        for job in session.job_ids(lock).await? {
            let Some((verdict, deadline)) = verdicts.get(&job) else {
                rows.push(sql!("({},{},NULL,NULL,NULL)", job.line, job.name));
                continue;
            };
            // A run that is asked for from now on is not due before this.
            let poll_at = now + (*deadline).min(LONGEST_POLL);
            // A job that is far behind goes to the back of its line.
            let due_at = verdict.due_at.map(|at| at.max(now));
            rows.push(sql!("({},{},{},{},{})", job.line, job.name, verdict.from, due_at, poll_at));
            for Miss { key, run_key, fire_at, last_fire_at, occurrences, why } in &verdict.misses {
                let times = sql!("{},{},{},{}", fire_at, last_fire_at, *last_fire_at + *deadline, now);
                misses.push(sql!("({},{},{},{},{},{},{})", job.line, job.name, key, run_key, occurrences, why, times));
            }
        }
    }
    let head = Raw("INSERT INTO tickline_watched_jobs (line, name, judge_from, due_at, poll_at)");
    let tail =
        "ON DUPLICATE KEY UPDATE judge_from = VALUES(judge_from), due_at = VALUES(due_at), poll_at = VALUES(poll_at)";
    session.insert(head, rows, Raw(tail)).await?;
    let head = "INSERT INTO tickline_missed_deadlines \
                (line, name, subject, run_key, occurrences, detail, fire_at, last_fire_at, began_at, noted_at)";
    session.insert(Raw(head), misses, Raw("")).await
}

impl LockedRoute {
    /// A batch of the misses of all lines after `cursor`, which it moves on, and whether more are waiting.
    pub async fn take_misses(&mut self, cursor: &mut u64) -> Result<(Vec<Trouble>, bool)> {
        let select = sql!(
            "SELECT m.*, 'deadline_missed' AS event, TRUE AS raised, FALSE AS told FROM tickline_missed_deadlines m \
             WHERE id > {} ORDER BY id LIMIT {}",
            *cursor,
            MISSES_AT_ONCE
        );
        let mut misses = Vec::new();
        for row in self.session.fetch(select).await? {
            *cursor = row.named("id")?;
            misses.push(Trouble::from_row(&row)?);
        }
        let has_more = misses.len() == MISSES_AT_ONCE;
        Ok((misses, has_more))
    }
}
