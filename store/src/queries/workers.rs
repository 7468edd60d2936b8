//! Workers, for operators.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use utoipa::ToSchema;

use super::{Lines, Slice};
use crate::admin::Writing;
use crate::db::{Builder, Clauses, Session};
use crate::{Result, Store};

const SELECT: &str = "SELECT line, worker AS id, IF(lost, 'lost', state) AS state, drain_wanted, host, client, handlers, \
    concurrency, running, stuck, clock_offset_ms, started_at, seen_at FROM tickline_heartbeats WHERE TRUE";
/// It takes runs, and has been heard within its grace period. The tracker needs longer to be sure that it is lost.
pub(super) const LIVE: &str = "state = 'online' AND seen_at + INTERVAL (grace_ms * 1000) MICROSECOND > NOW(3)";

/// A worker, as its last heartbeat showed it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct Worker {
    pub line: String,
    pub id: String,
    /// `online`, `draining`, `offline` (it said goodbye) or `lost` (it went silent).
    pub state: String,
    /// It has been asked to drain.
    pub drain_wanted: bool,
    pub host: String,
    pub client: String,
    #[sqlx(json)]
    pub handlers: Vec<String>,
    pub concurrency: u32,
    pub running: u32,
    /// Handlers that were told to stop, and have not.
    pub stuck: u32,
    pub clock_offset_ms: Option<i64>,
    pub started_at: DateTime<Utc>,
    pub seen_at: DateTime<Utc>,
}

impl Store {
    /// By line, then by id. With `all`, also those that are gone.
    pub async fn list_workers(
        &self,
        lines: Lines<'_>,
        all: bool,
        state: Option<&str>,
        after: Option<(String, String)>,
        limit: usize,
    ) -> Result<Slice<Worker, (String, String)>> {
        let mut select = Builder::new(SELECT);
        select.push(if all { "" } else { " AND state IN ('online', 'draining')" });
        select.among("line", lines).bind_some(" AND state = ", state);
        select.after(["line", "worker"], after.as_ref()).page("line, worker", limit);
        let workers = self.session().await?.all(select.build()).await?;
        Ok(Slice::of(workers, limit, |worker: &Worker| (worker.line.clone(), worker.id.clone())))
    }

    /// Those that are `lost`, or else those that said goodbye. The one that was heard last is first.
    pub async fn list_gone_workers(
        &self,
        lines: Lines<'_>,
        lost: bool,
        before: Option<(DateTime<Utc>, String, String)>,
        limit: usize,
    ) -> Result<Slice<Worker, (DateTime<Utc>, String, String)>> {
        let mut select = Builder::new(SELECT);
        select.bind(" AND state = 'offline' AND lost = ", lost).among("line", lines);
        if let Some((at, line, id)) = &before {
            select.bind(" AND (seen_at, line, worker) < (", at).bind(", ", line).bind(", ", id).push(")");
        }
        let workers =
            self.session().await?.all(select.page("seen_at DESC, line DESC, worker DESC", limit).build()).await?;
        Ok(Slice::of(workers, limit, |worker: &Worker| (worker.seen_at, worker.line.clone(), worker.id.clone())))
    }
}

impl Writing {
    /// Asks a worker to drain, unless it is gone, and returns it.
    pub async fn want_drain(&mut self, line: &str, id: &str) -> Result<Option<Worker>> {
        let update =
            "UPDATE tickline_heartbeats SET drain_wanted = 1 WHERE line = ? AND worker = ? AND state <> 'offline'";
        self.session.execute(sqlx::query(update).bind(line).bind(id)).await?;
        self.session.first(Builder::new(SELECT).bind(" AND line = ", line).bind(" AND worker = ", id).build()).await
    }
}

impl Session {
    /// The handlers of a line's live workers.
    pub(super) async fn live_handlers(&mut self, line: &str) -> Result<Vec<String>> {
        let mut select = Builder::new(format!("SELECT DISTINCT handlers FROM tickline_heartbeats WHERE {LIVE}"));
        let lists: Vec<sqlx::types::Json<Vec<String>>> = self.values(select.bind(" AND line = ", line).build()).await?;
        Ok(lists.into_iter().flat_map(|list| list.0).collect())
    }
}
