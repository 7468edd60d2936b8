//! Limits, for operators.

use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use utoipa::ToSchema;

use super::{Lines, Slice};
use crate::admin::Writing;
use crate::db::{Builder, Clauses, Session};
use crate::{Result, Store};

/// A limit that holds across the cluster.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct Limit {
    pub line: String,
    /// Null for the whole line.
    pub handler: Option<String>,
    /// Starts in each `per`.
    pub rate: Option<i32>,
    pub per: String,
    pub burst: Option<i32>,
    pub concurrency: Option<i32>,
}

impl Store {
    /// By line, then by handler.
    pub async fn list_limits(
        &self,
        lines: Lines<'_>,
        after: Option<(String, String)>,
        limit: usize,
    ) -> Result<Slice<Limit, (String, String)>> {
        let mut select = Builder::new("SELECT * FROM tickline_limits WHERE TRUE");
        select.among("line", lines).after(["line", "scope"], after.as_ref()).page("line, scope", limit);
        let position = |limit: &Limit| (limit.line.clone(), limit.handler.clone().unwrap_or_default());
        Ok(Slice::of(self.session().await?.all(select.build()).await?, limit, position))
    }
}

impl Session {
    /// The limits that apply to a handler.
    pub(super) async fn limits_on(&mut self, line: &str, handler: &str) -> Result<Vec<Limit>> {
        let select = sqlx::query("SELECT * FROM tickline_limits WHERE line = ? AND scope IN ('', ?)");
        self.all(select.bind(line).bind(handler)).await
    }
}

impl Writing {
    pub async fn put_limit(&mut self, limit: &Limit) -> Result<()> {
        let Limit { line, handler, rate, per, burst, concurrency } = limit;
        let upsert = sqlx::query(
            "INSERT INTO tickline_limits (line, handler, rate, per, burst, concurrency) VALUES (?, ?, ?, ?, ?, ?) \
             ON DUPLICATE KEY UPDATE rate = VALUES(rate), per = VALUES(per), burst = VALUES(burst), \
             concurrency = VALUES(concurrency)",
        );
        self.session
            .execute(upsert.bind(line).bind(handler).bind(rate).bind(per).bind(burst).bind(concurrency))
            .await?;
        Ok(())
    }

    /// False if there was none.
    pub async fn delete_limit(&mut self, line: &str, handler: Option<&str>) -> Result<bool> {
        let delete = sqlx::query("DELETE FROM tickline_limits WHERE line = ? AND scope = ?");
        Ok(self.session.execute(delete.bind(line).bind(handler.unwrap_or_default())).await? > 0)
    }
}
