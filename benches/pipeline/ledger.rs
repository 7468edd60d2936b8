//! All of the benchmark's SQL on `tickline_runs`, which is internal and may change.

use std::ops::Range;

use chrono::Utc;
use tickline_core::Time;

use crate::bed::literal;
use crate::worker::HANDLER;

const OUT: &str = "'released', 'queued', 'running', 'retrying'";
/// When the retention of a loaded history begins.
const KEPT: &str = "9000-01-01";

/// Counts the runs due before `until` that have no result yet. One that was released in bulk still says `sent`.
pub(crate) fn count_out(line: &str, until: Time) -> String {
    // A run that was planned late has a `due_at` of a few seconds after that.
    let near = format!("due_at < {} + INTERVAL 3 SECOND", literal(until.max(Utc::now())));
    format!("{} AND {near}", count(line, &format!("'sent', {OUT}"), &(Time::UNIX_EPOCH..until)))
}

/// Selects since when the oldest run has been without a result. A count would add to the backlog that it measures.
pub(crate) fn oldest_out(line: &str) -> String {
    let oldest =
        |state| format!("SELECT MIN(due_at) AS at FROM tickline_runs WHERE state = {state} AND line = '{line}'");
    let rows = OUT.split(", ").map(oldest).collect::<Vec<_>>().join(" UNION ALL ");
    let sent = format!(
        "SELECT release_at FROM tickline_runs FORCE INDEX (by_state) WHERE state = 'sent' AND line = '{line}' \
         ORDER BY due_at LIMIT 1"
    );
    format!("SELECT MIN(at) FROM ({rows} UNION ALL ({sent})) oldest")
}

/// Counts the successes that were recorded in a time.
pub(crate) fn count_recorded(line: &str, when: &Range<Time>) -> String {
    let (from, until) = (literal(when.start), literal(when.end));
    format!(
        "SELECT COUNT(*) FROM tickline_runs FORCE INDEX (by_state) WHERE state = 'succeeded' AND line = '{line}' \
         AND due_at >= {from} AND due_at < {until}"
    )
}

/// Inserts a success with a result of 1,000 bytes for each `name` and `at` of the query `runs`. Retention leaves them.
pub(crate) fn insert_history(line: &str, runs: &str) -> String {
    format!(
        "INSERT INTO tickline_runs (run_key, line, name, fire_at, release_at, version, handler, state, is_open, due_at, \
         committed, worker, released_at, started_at, finished_at, result, spare) \
         SELECT CONCAT('{line}/', name, DATE_FORMAT(at, '@%Y-%m-%dT%H:%i:%s.000Z')), '{line}', name, at, at, 1, \
         '{HANDLER}', 'succeeded', FALSE, '{KEPT}', TRUE, 'bench-12345-0123abcd', at, at, at, \
         CONCAT('\"', REPEAT('x', 998), '\"'), '' FROM ({runs}) runs"
    )
}

/// Leaves the history, and nothing else of what was measured on it.
pub(crate) fn keep_only_history(line: &str) -> String {
    let emptied = ["jobs", "versions", "passes", "lines", "heartbeats", "progress", "line_status"];
    format!(
        "DELETE r FROM tickline_runs r FORCE INDEX (by_state) WHERE state IN ('sent', 'succeeded', {OUT}) \
         AND line = '{line}' AND due_at < '{KEPT}'{}",
        emptied.map(|table| format!("; TRUNCATE tickline_{table}")).concat()
    )
}

/// Counts the runs of the jobs with this name that wait for a worker, on any line.
pub(crate) fn count_released(name: &str) -> String {
    format!("SELECT COUNT(*) FROM tickline_runs WHERE state = 'released' AND name = '{name}'")
}

pub(crate) fn count_succeeded(line: &str, fired: &Range<Time>) -> String {
    count(line, "'succeeded'", fired)
}

pub(crate) fn count_ended_otherwise(line: &str, fired: &Range<Time>) -> String {
    count(line, "'failed', 'skipped', 'cancelled'", fired)
}

fn count(line: &str, states: &str, fired: &Range<Time>) -> String {
    let (from, until) = (literal(fired.start), literal(fired.end));
    format!(
        "SELECT COUNT(*) FROM tickline_runs WHERE state IN ({states}) AND line = '{line}' \
         AND fire_at >= {from} AND fire_at < {until}"
    )
}

/// Selects the time from which retention counts for the oldest result.
pub(crate) fn oldest_result(line: &str) -> String {
    format!("SELECT MIN(due_at) FROM tickline_runs WHERE state = 'succeeded' AND line = '{line}'")
}

/// The least that takes one run each of some jobs through its life.
pub(crate) struct Writes {
    pub(crate) insert: String,
    pub(crate) release: String,
    pub(crate) result: String,
    pub(crate) delete: String,
}

impl Writes {
    pub(crate) fn new(line: &str, names: &[String], fire_at: Time) -> Self {
        let (at, suffix) = (literal(fire_at), fire_at.format("@%FT%T%.3fZ").to_string());
        let keys: Vec<String> = names.iter().map(|name| format!("'{line}/{name}{suffix}'")).collect();
        let row = |(key, name)| format!("({key},'{line}','{name}',{at},{at},'schedule',1,1,'{HANDLER}','sent',{at})");
        let rows: Vec<String> = keys.iter().zip(names).map(row).collect();
        let these = format!("WHERE run_key IN ({})", keys.join(","));
        // While the table is small, the optimiser would rather scan it, and run into the other connections' locks.
        let table = "tickline_runs FORCE INDEX (PRIMARY)";
        Self {
            insert: format!(
                "INSERT INTO tickline_runs (run_key, line, name, fire_at, release_at, source, version, \
                 definition_hash, handler, state, due_at) VALUES {}",
                rows.join(",")
            ),
            release: format!(
                "UPDATE {table} SET state = 'released', committed = TRUE, released_at = {at}, \
                 spare = SUBSTRING(spare, 7) {these}"
            ),
            result: format!(
                "UPDATE {table} SET state = 'succeeded', is_open = FALSE, due_at = NOW(3), worker = 'bench-12345-0123abcd', \
                 started_at = NOW(3), finished_at = NOW(3), spare = '' {these}"
            ),
            delete: format!("DELETE tickline_runs FROM {table} {these}"),
        }
    }
}
