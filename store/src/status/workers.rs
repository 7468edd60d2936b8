//! `tickline_heartbeats`: the workers of each line.

use std::collections::HashMap;

use chrono::TimeDelta;
use sqlx::mysql::MySqlRow;
use sqlx::types::Json;
use tickline_core::Time;
use tickline_core::fleet::{Fleet, Member};
use tickline_core::heartbeat::{self, Worker};
use tickline_schemas::{Heartbeat, WorkerState, limits};

use crate::db::{Named, Raw, Session, by_name, sql};
use crate::{Line, Result};

/// A tracker that is at work has set a silent worker offline this long after its grace period.
const NOTICED_WITHIN: TimeDelta = TimeDelta::seconds(10);

impl Session {
    pub(crate) async fn workers(&mut self, line: &str, ids: &[impl AsRef<str>]) -> Result<Vec<Worker>> {
        self.workers_by_id(line, ids, Raw("")).await
    }

    pub(crate) async fn lock_workers(&mut self, line: &str, ids: &[impl AsRef<str>]) -> Result<Vec<Worker>> {
        self.workers_by_id(line, ids, Raw("FOR UPDATE")).await
    }

    async fn workers_by_id(&mut self, line: &str, ids: &[impl AsRef<str>], lock: Raw) -> Result<Vec<Worker>> {
        let select = |ids| {
            sql!(
                "SELECT worker AS id, state <> 'offline' AS is_live, lost, drain_wanted, grace_ms, beat_at, seen_at \
                 FROM tickline_heartbeats FORCE INDEX (PRIMARY) WHERE line = {} AND worker IN {} {}",
                line,
                ids,
                lock
            )
        };
        self.map_in(ids, select, by_name!(Worker { id, is_live, lost, drain_wanted, grace_ms, beat_at, seen_at })).await
    }

    /// The ids of the workers that are not offline.
    pub(crate) async fn live_workers(&mut self, line: &str) -> Result<Vec<String>> {
        self.values(sql!(
            "SELECT worker FROM tickline_heartbeats WHERE state IN ('online', 'draining') AND line = {}",
            line
        ))
        .await
    }

    /// Sets workers offline that went silent.
    pub(crate) async fn mark_lost(&mut self, line: &str, ids: &[String]) -> Result<()> {
        let update = Raw("UPDATE tickline_heartbeats FORCE INDEX (PRIMARY) SET state = 'offline', lost = 1");
        self.execute_in(ids, |ids| sql!("{} WHERE line = {} AND worker IN {}", update, line, ids)).await.map(drop)
    }

    /// The workers that take runs, without their loads.
    ///
    /// A capacity counts only while its worker is heard. So with no tracker, runs are dealt and do not wait for one.
    pub(crate) async fn fleet(&mut self, line: &Line, now: Time) -> Result<Fleet> {
        let select = sql!(
            "SELECT worker, handlers, concurrency, \
               IF(seen_at + INTERVAL (grace_ms * 1000) MICROSECOND > {}, capacity, NULL) AS capacity \
             FROM tickline_heartbeats FORCE INDEX (by_state) WHERE state = 'online' AND line = {} ORDER BY worker",
            now - NOTICED_WITHIN,
            line.name
        );
        let member = |row: &MySqlRow| {
            let capacity = row.named::<Option<&str>>("capacity")?.and_then(|text| serde_json::from_str(text).ok());
            Ok(Member::new(
                row.named("worker")?,
                row.named::<Json<_>>("handlers")?.0,
                row.named("concurrency")?,
                capacity,
            ))
        };
        Ok(Fleet::new(self.map(select, member).await?, line.track_results))
    }

    /// When each live worker made its last heartbeat, by the database's clock as far as the worker knows it.
    pub(crate) async fn heard_at(&mut self, line: &str) -> Result<HashMap<String, Time>> {
        let select = sql!(
            "SELECT worker, beat_at, clock_offset_ms FROM tickline_heartbeats \
             WHERE state IN ('online', 'draining') AND line = {}",
            line
        );
        let beats = self.map(select, by_name!(worker, beat_at, clock_offset_ms)).await?;
        let corrected = |(worker, beat_at, offset_ms): (String, Time, Option<i64>)| {
            Some((worker, beat_at.checked_sub_signed(TimeDelta::try_milliseconds(offset_ms.unwrap_or(0))?)?))
        };
        Ok(beats.into_iter().filter_map(corrected).collect())
    }

    pub(crate) async fn save_heartbeats(
        &mut self,
        line: &str,
        beats: Vec<(&str, &Heartbeat)>,
        now: Time,
    ) -> Result<()> {
        let rows = beats.into_iter().map(|(worker, beat)| {
            let state = match beat.state {
                WorkerState::Online => "online",
                WorkerState::Draining => "draining",
                WorkerState::Offline => "offline",
            };
            sql!(
                "({},{},{},{},{},{},{},{},{},{},{},{},{},{},{})",
                line,
                worker,
                state,
                limits::cut_text(beat.host.clone(), 255),
                limits::cut_text(beat.client.clone(), 255),
                serde_json::to_string(&beat.handlers).unwrap_or_default(),
                beat.concurrency,
                beat.capacity.as_ref().and_then(|capacity| serde_json::to_string(capacity).ok()),
                beat.runs.len(),
                beat.stuck,
                beat.grace_ms.clamp(1_000, 86_400_000),
                beat.clock_offset_ms,
                heartbeat::stored_time(beat),
                now,
                now
            )
        });
        let head = "INSERT INTO tickline_heartbeats (line, worker, state, host, client, handlers, concurrency, capacity, \
                    running, stuck, grace_ms, clock_offset_ms, beat_at, started_at, seen_at)";
        let tail = "ON DUPLICATE KEY UPDATE state = VALUES(state), lost = 0, handlers = VALUES(handlers), \
                    concurrency = VALUES(concurrency), capacity = VALUES(capacity), \
                    running = VALUES(running), stuck = VALUES(stuck), \
                    clock_offset_ms = VALUES(clock_offset_ms), beat_at = VALUES(beat_at), seen_at = VALUES(seen_at)";
        self.insert(Raw(head), rows.collect(), Raw(tail)).await
    }

    /// Counts workers as alive without believing anything else that they said.
    pub(crate) async fn touch_workers(&mut self, line: &str, ids: &[&str], now: Time) -> Result<()> {
        let touch = |ids| {
            sql!(
                "UPDATE tickline_heartbeats FORCE INDEX (PRIMARY) SET seen_at = {} WHERE line = {} AND worker IN {}",
                now,
                line,
                ids
            )
        };
        self.execute_in(ids, touch).await.map(drop)
    }
}
