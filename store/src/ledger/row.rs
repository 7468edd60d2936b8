//! How a [`Run`] is read from its row, and written to it.
//!
//! MySQL pays for every value that it parses, so a statement names only the columns that have something to say.

use sqlx::mysql::MySqlRow;
use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::run::Run;
use tickline_core::vocabulary::Source;

use crate::Result;
use crate::db::{Named, Raw, Sql, joined, sql};

/// The length of a new row's `spare`.
const SPARE_BYTES: usize = 60;
/// What a `TIMESTAMP(3)` adds to a row when it stops being NULL.
pub(super) const TIME_BYTES: usize = 6;

struct Column {
    name: &'static str,
    differs: fn(&Run, &Run) -> bool,
    write: fn(&Run, &mut Sql),
}

macro_rules! column {
    ($name:expr, |$run:ident| $value:expr) => {
        Column {
            name: $name,
            differs: |$run, other| {
                $value != {
                    let $run = other;
                    $value
                }
            },
            write: |$run, out| out.push($value),
        }
    };
}

/// Declares the columns that are named as the fields of a [`Run`], once for reading and writing.
macro_rules! run_columns {
    ($($read:ident: $($field:ident),+;)+) => {
        pub(super) const COLUMNS: Raw = Raw(concat!("run_key, line, name, committed" $($(, ", ", stringify!($field))+)+));

        const WRITTEN: &[Column] = &[
            column!("line", |run| &run.job.line),
            column!("name", |run| &run.job.name),
            column!("committed", |run| run.was_released),
            column!("is_open", |run| !run.state.is_final()),
            column!("result", |run| &run.result),
            column!("checkpoint", |run| &run.checkpoint),
            column!("payload", |run| &run.payload),
            column!("workflow_payload", |run| &run.workflow_payload),
            Column {
                name: "spare",
                differs: |one, other| spare(one) != spare(other),
                write: |run, out| out.push(sql!("SPACE({})", spare(run))),
            },
            $($(column!(stringify!($field), |run| &run.$field),)+)+
        ];

        /// Reads [`COLUMNS`].
        pub(super) fn read(row: &MySqlRow) -> Result<Run> {
            let (key, job, was_released) = (row.named("run_key")?, row.job_id()?, row.named("committed")?);
            Ok(Run { key, job, was_released, result: None, checkpoint: None, payload: None, workflow_payload: None, left_route: None, $($($field: row.$read(stringify!($field))?,)+)+ })
        }
    };
}
run_columns! {
    word: source, kind, state;
    word_or_null: stopping, reason, queue;
    named: fire_at, release_at, version, definition_hash, handler, bytes, due_at, stale_at, expires_at, waiting_since,
        replayed, limited, settles, delivery, failures, forgiven, deaths, waits, parent_key, shard, shards, children,
        expanded, reduce, skipped_until, occurrences, worker, released_at, started_at, finished_at, error,
        priority, tenant, route, is_next, progress, checkpoint_bytes, given_bytes, discarded, meant_for;
}

/// How many bytes the row still holds in reserve for its worker and its times.
fn spare(run: &Run) -> usize {
    let times = [run.released_at, run.started_at, run.finished_at].iter().flatten().count();
    let taken = times * TIME_BYTES + run.worker.as_ref().map_or(0, |worker| worker.len() + 1);
    if run.state.is_final() { 0 } else { SPARE_BYTES.saturating_sub(taken) }
}

/// The parts of an `INSERT`.
pub(super) struct Write {
    pub(super) head: Sql,
    pub(super) rows: Vec<Sql>,
    pub(super) tail: Sql,
}

impl Write {
    /// Inserts `runs`. The table's defaults are those of a blank run.
    pub(super) fn new(runs: &[Run]) -> Self {
        let blank = Run::new(JobId::default(), String::new(), Time::MIN_UTC, Source::Schedule);
        let named = WRITTEN.iter().filter(|column| runs.iter().any(|run| (column.differs)(run, &blank)));
        Self::of(runs, &named.collect::<Vec<_>>(), Sql::default())
    }

    /// Overwrites the rows of `runs`, which must be locked, where they differ from `stored`.
    pub(super) fn changes<'a>(runs: &[Run], stored: impl Fn(&Run) -> Option<&'a Run>) -> Self {
        let pairs: Vec<(&Run, Option<&Run>)> = runs.iter().map(|run| (run, stored(run))).collect();
        let changed = WRITTEN.iter().filter(|column| {
            pairs.iter().any(|(run, stored)| stored.is_none_or(|stored| (column.differs)(run, stored)))
        });
        let (mut varying, mut assignments) = (Vec::new(), Vec::new());
        for column in changed {
            let (name, mut value) = (Raw(column.name), Sql::default());
            match runs.split_first() {
                Some((first, rest)) if !rest.iter().any(|run| (column.differs)(run, first)) => {
                    (column.write)(first, &mut value);
                }
                _ => {
                    varying.push(column);
                    value = sql!("VALUES({})", name);
                }
            }
            // These are never read with their run, so their absence is no news.
            assignments.push(match column.name {
                "result" | "checkpoint" | "payload" | "workflow_payload" => {
                    sql!("{} = COALESCE({}, {})", name, value, name)
                }
                _ => sql!("{} = {}", name, value),
            });
        }
        Self::of(runs, &varying, sql!("ON DUPLICATE KEY UPDATE {}", joined(assignments, ", ")))
    }

    fn of(runs: &[Run], columns: &[&Column], tail: Sql) -> Self {
        let row = |run: &Run| {
            let mut row = sql!("({}", run.key);
            for column in columns {
                row.push(Raw(","));
                (column.write)(run, &mut row);
            }
            row.push(Raw(")"));
            row
        };
        let names = std::iter::once("run_key").chain(columns.iter().map(|column| column.name)).map(Raw);
        let head = sql!("INSERT INTO tickline_runs ({})", joined(names, ", "));
        Self { head, rows: runs.iter().map(row).collect(), tail }
    }
}
