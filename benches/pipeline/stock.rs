//! Bulk loads into Tickline's tables, made while no service runs.

use std::ops::Range;
use std::time::Instant;

use anyhow::{Context, Result};
use chrono::{SubsecRound, TimeDelta, Utc};
use futures_util::future::try_join_all;
use sqlx::{AssertSqlSafe, Executor};
use tickline_core::Time;
use tickline_core::definition::{Definition, JobId};
use tickline_core::plan::{self, Facts, JobRow, Status};
use tickline_core::vocabulary::JobState;

use crate::bed::{Bed, literal};
use crate::ledger;
use crate::load::{Load, batches};
use crate::systems::tickline::insert_statement;
use crate::worker::HANDLER;

const CONNECTIONS: usize = 3;

/// Rows as a user writes them, which the scanner has yet to see.
pub(crate) async fn unplanned(bed: &Bed, line: &str, load: &Load) -> Result<()> {
    write(bed, load.jobs.clone(), |jobs| Ok(insert_statement(line, load, jobs))).await
}

/// One-shots from a month ahead on, a second apart, with the columns and the versions that the scanner would write.
pub(crate) async fn planned(bed: &Bed, line: &str, count: u32, name: impl Fn(u32) -> String) -> Result<()> {
    let now = Utc::now().trunc_subsecs(0);
    write(bed, 0..count, |numbers| {
        let rows = numbers.map(|number| planned_rows(JobId::new(line, &name(number)), number, now));
        let (jobs, versions): (Vec<String>, Vec<String>) = rows.collect::<Result<_>>()?;
        Ok(format!(
            "INSERT INTO tickline_jobs (line, name, handler, run_at, state, next_fire_at, scan_at, plan_from, \
             planned_version, planned_hash) VALUES {}; \
             INSERT INTO tickline_versions (line, name, version, hash, definition, reviewed_at) VALUES {}",
            jobs.join(","),
            versions.join(",")
        ))
    })
    .await
}

/// So many past runs of each job that has a number in `jobs`, ten seconds apart.
pub(crate) async fn history(bed: &Bed, line: &str, jobs: u32, runs: u32, name: impl Fn(u32) -> String) -> Result<()> {
    let table = |values: Vec<String>, column: &str| {
        let values = serde_json::to_string(&values)?;
        anyhow::Ok(format!("JSON_TABLE('{values}', '$[*]' COLUMNS ({column} PATH '$'))"))
    };
    let first = Utc::now() - TimeDelta::days(1);
    let times = (0..runs).map(|run| (first + TimeDelta::seconds(10 * i64::from(run))).format("%F %T").to_string());
    let times = table(times.collect(), "at DATETIME")?;
    write(bed, 0..jobs, |numbers| {
        let names = table(numbers.map(&name).collect(), "name VARCHAR(20)")?;
        Ok(ledger::insert_history(line, &format!("SELECT name, at FROM {names} n, {times} t ORDER BY name, at")))
    })
    .await
}

fn planned_rows(id: JobId, number: u32, now: Time) -> Result<(String, String)> {
    let run_at = now + TimeDelta::days(30) + TimeDelta::seconds(number.into());
    let definition = Definition { handler: HANDLER.into(), run_at: Some(run_at), ..Definition::default() };
    let status = Status {
        state: JobState::New,
        next_fire_at: None,
        error: None,
        scan_at: Some(now),
        plan_from: None,
        version: 0,
        hash: 0,
        calendar_hash: 0,
        graph_hash: 0,
    };
    let row = JobRow { id, definition, status };
    let facts = Facts { now, horizon: TimeDelta::seconds(60), ..Facts::default() };
    let Status { next_fire_at, scan_at, plan_from, version, hash, .. } =
        plan::plan(&row, row.definition.hash(&row.id), facts).status;
    let time = |time: Option<Time>| time.map(literal).context("a job in the future was not planned as one");
    let (at, next, scan, from) = (literal(run_at), time(next_fire_at)?, time(scan_at)?, time(plan_from)?);
    let id = format!("'{}','{}'", row.id.line, row.id.name);
    Ok((
        format!("({id},'{HANDLER}',{at},'scheduled',{next},{scan},{from},{version},{hash})"),
        // Reviewed as of its time, or a line with a short retention would go through the whole stock.
        format!("({id},{version},{hash},'{}',{at})", row.definition.to_json()),
    ))
}

async fn write(bed: &Bed, all: Range<u32>, statement: impl Fn(Range<u32>) -> Result<String>) -> Result<()> {
    let (began, batches) = (Instant::now(), batches(all.clone()).collect::<Vec<_>>());
    // Each connection has a stretch of keys to itself, which it appends to.
    let shares = batches.chunks(batches.len().div_ceil(CONNECTIONS)).map(async |share| {
        let mut connection = bed.loader().await?;
        for batch in share {
            connection.execute(AssertSqlSafe(statement(batch.clone())?)).await?;
        }
        anyhow::Ok(())
    });
    try_join_all(shares).await?;
    bed.flush().await?;
    println!("  loaded the rows of {} jobs in {} s", all.len(), began.elapsed().as_secs());
    Ok(())
}
