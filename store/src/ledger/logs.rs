//! Attempts' logs. Each is one row that holds its start and its end, within its line's `log_bytes`.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use sqlx::mysql::MySqlRow;
use tickline_schemas::{LogChunk, key};
use utoipa::ToSchema;

use crate::db::{Named, Raw, Session, joined, sql};
use crate::queries::Slice;
use crate::{Outbound, Result, Store};

const COLUMNS: Raw = Raw("run_key, delivery, log, gap_at, left_out");
/// In a query on logs called `l`. The attempt that is running, or that succeeded, is on the run's own row.
const ATTEMPT: Raw = Raw("CAST(COALESCE(\
    (SELECT MAX(attempt) FROM tickline_attempts a WHERE a.run_key = l.run_key AND a.delivery = l.delivery), \
    (SELECT failures + 1 FROM tickline_runs r WHERE r.run_key = l.run_key AND r.delivery = l.delivery \
       AND r.state IN ('running', 'succeeded'))) AS UNSIGNED)");
/// One statement reads at most about this much of logs.
const READ_BYTES: usize = 16 << 20;

/// What one attempt has logged so far.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Log {
    pub delivery: u32,
    /// The number of its attempt. Null if that delivery is not among the attempts.
    pub attempt: Option<u32>,
    /// How many bytes the attempt has logged, kept or not. To follow the log, pass it as `after_bytes`.
    pub bytes: u64,
    /// How many bytes of its middle are not kept. A line in `text` marks the place.
    pub left_out: u64,
    pub text: String,
}

/// How far a reader has come: the delivery, and the bytes of its log.
pub type LogPosition = (u32, u64);

/// Reads [`COLUMNS`]: the attempt's key and delivery, and its log.
fn read(row: &MySqlRow) -> Result<((String, u32), tickline_schemas::Log)> {
    let log = tickline_schemas::Log::restore(row.named("log")?, (row.named("gap_at")?, row.named("left_out")?));
    Ok(((row.named("run_key")?, row.named("delivery")?), log))
}

impl Store {
    /// What a run has logged beyond `after` in the deliveries below `before`, the latest first.
    pub async fn logs(
        &self,
        key: &str,
        (after_delivery, after_bytes): LogPosition,
        before: Option<u32>,
        limit: usize,
    ) -> Result<Slice<Log, u32>> {
        let mut session = self.session().await?;
        let line = session.line(key::job(key).map_or("", |(line, _)| line)).await?;
        let limit = limit.min(READ_BYTES / line.log_bytes as usize);
        let select = sql!(
            "SELECT {}, {} AS attempt FROM tickline_logs l WHERE run_key = ? AND delivery >= ? AND delivery < ? \
             AND (delivery > ? OR end_offset > ?) ORDER BY delivery DESC LIMIT ?",
            COLUMNS,
            ATTEMPT
        );
        let select = sqlx::query(select).bind(key).bind(after_delivery).bind(before.map_or(u64::MAX, u64::from));
        // `end_offset` stops at the largest value that it can hold.
        let select = select.bind(after_delivery).bind(after_bytes.min(u64::from(u32::MAX) - 1)).bind(limit as u64 + 1);
        let logs = session.map(select, |row| Ok((read(row)?, row.named("attempt")?))).await?;
        let logs = logs.into_iter().map(|(((_, delivery), log), attempt)| {
            let text = log.text_from(if delivery == after_delivery { after_bytes } else { 0 });
            Log { delivery, attempt, text, bytes: log.end(), left_out: log.gap().1 }
        });
        Ok(Slice::of(logs.collect(), limit, |log| log.delivery))
    }
}

impl Session {
    /// A piece that is already there is not added again. The caller has locked the runs.
    pub(crate) async fn append_logs(&mut self, line: &str, chunks: Vec<&LogChunk>) -> Result<()> {
        if chunks.is_empty() {
            return Ok(());
        }
        let max_bytes = self.line(line).await?.log_bytes as usize;
        let mut attempts = BTreeMap::<_, Vec<_>>::new();
        chunks
            .into_iter()
            .for_each(|chunk| attempts.entry((chunk.key.clone(), chunk.delivery)).or_default().push(chunk));
        for batch in Vec::from_iter(attempts).chunks(READ_BYTES / max_bytes) {
            let wanted =
                batch.iter().map(|((key, delivery), _)| sql!("(run_key = {} AND delivery = {})", key, delivery));
            let select =
                sql!("SELECT {} FROM tickline_logs FORCE INDEX (PRIMARY) WHERE {}", COLUMNS, joined(wanted, " OR "));
            let mut stored: HashMap<_, _> = self.map(select, read).await?.into_iter().collect();
            let rows = batch.iter().filter_map(|(attempt @ (key, delivery), chunks)| {
                let mut log = stored.remove(attempt).unwrap_or_default();
                let before = log.end();
                chunks.iter().for_each(|chunk| log.add(chunk.start(), &chunk.text));
                log.trim(max_bytes);
                let ((gap_at, left_out), end) = (log.gap(), log.end().min(u32::MAX.into()));
                let row = || sql!("({},{},{},{},{},{})", key, delivery, log.text_from(0), gap_at, left_out, end);
                (log.end() > before).then(row)
            });
            let tail = "ON DUPLICATE KEY UPDATE log = VALUES(log), gap_at = VALUES(gap_at), \
                        left_out = VALUES(left_out), end_offset = VALUES(end_offset)";
            self.insert(sql!("INSERT INTO tickline_logs ({}, end_offset)", COLUMNS), rows.collect(), Raw(tail)).await?;
        }
        Ok(())
    }

    /// Tells workers how much of these runs' logs is worth sending.
    pub(crate) async fn size_logs(&mut self, line: &str, outbound: &mut [Outbound]) -> Result<()> {
        if !outbound.is_empty() {
            let log_bytes = self.line(line).await?.raised_log_bytes();
            outbound.iter_mut().for_each(|outbound| outbound.run.log_bytes = log_bytes);
        }
        Ok(())
    }
}
