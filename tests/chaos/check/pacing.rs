//! Whether fixed delays, jitter, timeouts and rates kept runs apart.
//!
//! A stall makes things later, never sooner. So each check asks only whether something came too soon after a time that
//! is known not to be late.

use super::occurrences::NOTICE;
use super::{Breach, Case, Seen, Verdict, group};
use crate::evidence::{Ending, Execution, Probe, Row};
use crate::job::{Job, Millis, Rule, Timing};
use crate::rust_line::{RATES, Rate};

/// A fixed delay's next run is overdue once a probe that was written this long after its time is done.
const OVERDUE: Millis = 30_000;
/// A run counts as not jittered if it starts within this part of its job's jitter.
const JITTER_PARTS: Millis = 40;
/// By chance, this many such runs are a third of a job's runs in under one trial of a million.
const UNJITTERED: usize = 8;

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    for job in &case.evidence.jobs {
        if let Some(Rule { timing: Timing::Delay { delay, from }, until, .. }) = job.rule() {
            check_delay(case, job, delay, (from, until.unwrap_or(Millis::MAX)), verdict);
        }
        job.jitter.into_iter().for_each(|jitter| check_jitter(case, job, jitter, verdict));
        job.timeout.into_iter().for_each(|timeout| check_timeout(case, job, timeout, verdict));
    }
    RATES.into_iter().for_each(|rate| check_rate(case, rate, verdict));
}

fn check_delay(case: &Case, job: &Job, delay: Millis, (from, until): (Millis, Millis), verdict: &mut Verdict) {
    let rows = case.occurrences.get(job.id().as_str()).into_iter().flat_map(|rows| rows.values().copied());
    let rows: Vec<&Row> = rows.filter(|row| !row.is_withdrawn()).collect();
    let ended = job.edits.last().map_or(0, |edit| edit.acked);
    for row in rows.iter().filter(|row| row.fire_at < from || row.fire_at > until.max(ended + NOTICE)) {
        verdict.report(Breach::Disobeyed, format!("it is outside its job's start and end: {row:?}"));
    }
    for (last, next) in rows.iter().zip(rows.iter().skip(1)) {
        // A worker that was given up on may still succeed, which gives the run another end.
        let Some(end) = last.finished_at.filter(|_| !case.has_met_its_last_death(last)) else { continue };
        verdict.saw(Seen::FixedDelay, 1);
        let overlaps = |first: &&Execution| {
            let had_succeeded =
                |call: &&Execution| matches!(call.ended, Some((at, Ending::Succeeded)) if at <= first.started);
            last.succeeded() && !case.calls(&last.key).iter().any(had_succeeded)
        };
        let due = end.max(last.fire_at) + delay;
        // An edit does not reach into the past, so it may put the next run off.
        let is_put_off = next.fire_at > due && next.version == 1;
        if next.fire_at < due || is_put_off || case.calls(&next.key).first().is_some_and(overlaps) {
            verdict.report(Breach::Pace, format!("{next:?} is not {delay} ms after the end of {last:?}"));
        }
    }
    let due = rows.last().map_or(Some(from.max(job.edits[0].acked)), |last| last.finished_at.map(|end| end + delay));
    let is_overdue = |due: Millis| {
        let is_witness =
            |probe: &Probe| probe.line == job.line && probe.written > due + OVERDUE && probe.done.is_some();
        due <= until && case.evidence.probes.iter().any(is_witness)
    };
    if due.is_some_and(is_overdue) {
        verdict.report(Breach::Missed, format!("{} has no run after {:?}", job.id(), rows.last()));
    }
}

fn check_jitter(case: &Case, job: &Job, jitter: Millis, verdict: &mut Verdict) {
    let rows = case.occurrences.get(job.id().as_str()).into_iter().flat_map(|rows| rows.values());
    let firsts = rows.filter_map(|row| case.calls(&row.key).first());
    let delays: Vec<Millis> = firsts.map(|call| call.started - call.fire_at).collect();
    verdict.saw(Seen::Jitter, delays.len());
    let prompt = delays.iter().filter(|delay| **delay < jitter / JITTER_PARTS).count();
    if prompt >= UNJITTERED && prompt * 3 > delays.len() {
        verdict.report(Breach::Pace, format!("{} has a jitter of {jitter} ms, and was late by {delays:?}", job.id()));
    }
}

/// The job's failing attempts never return. So a timeout that does not come leaves a run that is not final.
fn check_timeout(case: &Case, job: &Job, timeout: Millis, verdict: &mut Verdict) {
    for call in case.calls_by_job.get(job.id().as_str()).into_iter().flatten().filter(|call| call.attempt > 1) {
        if case.is_near_a_step(call.fire_at, call.started) {
            continue;
        }
        verdict.saw(Seen::Timeout, 1);
        let timeouts = (call.attempt - 1).min(job.task.failures);
        if call.started < call.fire_at + Millis::from(timeouts) * timeout {
            verdict.report(Breach::Pace, format!("its earlier attempts cannot each have had {timeout} ms: {call:?}"));
        }
    }
}

/// A run takes its place under a rate between its release and its start. So a stretch of time must have had room for
/// all runs that have both within it.
fn check_rate(case: &Case, rate: Rate, verdict: &mut Verdict) {
    let runs = case.calls_by_key.values().filter(|calls| calls[0].handler == rate.handler);
    let runs = runs.filter(|calls| !case.is_near_a_step(calls[0].fire_at, calls[calls.len() - 1].started));
    let tenant = |calls: &Vec<&Execution>| Some(calls[0].tenant.clone().filter(|_| rate.each_tenant));
    for runs in group(runs, tenant).into_values() {
        verdict.saw(if rate.each_tenant { Seen::TenantRate } else { Seen::SharedRate }, runs.len());
        let span = |calls: &Vec<&Execution>| {
            let call = calls[calls.len() - 1];
            // The history has the last release alone, and this call may be of an earlier one.
            let released = case.rows.get(call.key.as_str()).and_then(|row| row.released_at);
            (released.filter(|at| *at <= call.started).unwrap_or(call.fire_at), call.started)
        };
        let mut spans: Vec<(Millis, Millis)> = runs.into_iter().map(span).collect();
        spans.sort_by_key(|(_, started)| *started);
        let excess = |&(from, _): &(Millis, Millis)| {
            let within = spans.iter().filter(|(released, _)| *released >= from);
            // One more is allowed for rounding.
            let allowed = |to: Millis| rate.burst + 1 + (to - from) * rate.per_second / 1_000;
            (1..).zip(within).find(|(count, (_, to))| *count > allowed(*to)).map(|(count, (_, to))| (count, from, *to))
        };
        if let Some((count, from, to)) = spans.iter().find_map(excess) {
            let (length, at) = (to - from, crate::report::stamp(from));
            verdict.report(
                Breach::Pace,
                format!("{count} runs were released and started in {length} ms from {at}: {rate:?}"),
            );
        }
    }
}
