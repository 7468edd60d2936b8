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
    /// Whether each tenant has this allowance to itself. Otherwise all runs share it.
    #[serde(default)]
    pub each_tenant: bool,
    /// Starts in each `per`.
    pub rate: Option<i32>,
    pub per: String,
    pub burst: Option<i32>,
    pub concurrency: Option<i32>,
}

/// A place in the list of limits: a line, a handler or nothing, and `each_tenant`.
type Position = (String, String, bool);

impl Store {
    /// By line, then by handler, with a shared limit before one for each tenant.
    pub async fn list_limits(
        &self,
        lines: Lines<'_>,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Slice<Limit, Position>> {
        let mut select = Builder::new("SELECT * FROM tickline_limits WHERE TRUE");
        select.among("line", lines);
        if let Some((line, scope, each_tenant)) = &after {
            select.bind(" AND (line > ", line).bind(" OR line = ", line);
            select.bind(" AND (scope > ", scope).bind(" OR scope = ", scope);
            select.bind(" AND each_tenant > ", *each_tenant).push("))");
        }
        select.page("line, scope, each_tenant", limit);
        let position =
            |limit: &Limit| (limit.line.clone(), limit.handler.clone().unwrap_or_default(), limit.each_tenant);
        Ok(Slice::of(self.session().await?.all(select.build()).await?, limit, position))
    }
}

impl Session {
    /// The limits that apply to a handler: the shared ones, and those for each tenant.
    pub(super) async fn limits_on(&mut self, line: &str, handler: &str) -> Result<Vec<Limit>> {
        let select = sqlx::query(
            "SELECT * FROM tickline_limits WHERE line = ? AND scope IN ('', ?) ORDER BY scope, each_tenant",
        );
        self.all(select.bind(line).bind(handler)).await
    }
}

impl Writing {
    pub async fn put_limit(&mut self, limit: &Limit) -> Result<()> {
        let Limit { line, handler, each_tenant, rate, per, burst, concurrency } = limit;
        let upsert = sqlx::query(
            "INSERT INTO tickline_limits (line, handler, each_tenant, rate, per, burst, concurrency) \
             VALUES (?, ?, ?, ?, ?, ?, ?) \
             ON DUPLICATE KEY UPDATE rate = VALUES(rate), per = VALUES(per), burst = VALUES(burst), \
             concurrency = VALUES(concurrency)",
        );
        let upsert = upsert.bind(line).bind(handler).bind(each_tenant);
        self.session.execute(upsert.bind(rate).bind(per).bind(burst).bind(concurrency)).await?;
        Ok(())
    }

    /// False if there was none.
    pub async fn delete_limit(&mut self, line: &str, handler: Option<&str>, each_tenant: bool) -> Result<bool> {
        let delete = sqlx::query("DELETE FROM tickline_limits WHERE line = ? AND scope = ? AND each_tenant = ?");
        Ok(self.session.execute(delete.bind(line).bind(handler.unwrap_or_default()).bind(each_tenant)).await? > 0)
    }
}
