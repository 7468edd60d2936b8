//! `tickline_tokens`. Only hashes come here.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use utoipa::ToSchema;

use crate::admin::Writing;
use crate::db::{Builder, Clauses};
use crate::queries::Slice;
use crate::{Result, Store};

const SELECT: &str =
    "SELECT name, role, only_lines, payloads, created_by, created_at, expires_at FROM tickline_tokens WHERE TRUE";

/// A token, without its secret.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct Token {
    pub name: String,
    /// `viewer`, `operator` or `admin`.
    pub role: String,
    /// Null for all lines.
    #[sqlx(rename = "only_lines", json(nullable))]
    pub lines: Option<Vec<String>>,
    /// False if it is denied payloads, scripts, results, logs and runs' errors.
    pub payloads: bool,
    pub created_by: String,
    pub created_at: DateTime<Utc>,
    pub expires_at: Option<DateTime<Utc>>,
}

impl Store {
    /// The token with this hash, unless it has expired.
    pub async fn token(&self, hash: &str) -> Result<Option<Token>> {
        let mut select = Builder::new(SELECT);
        select.bind(" AND (expires_at IS NULL OR expires_at > UTC_TIMESTAMP(3)) AND hash = ", hash);
        self.session().await?.first(select.build()).await
    }

    /// By name.
    pub async fn list_tokens(&self, after: Option<String>, limit: usize) -> Result<Slice<Token, String>> {
        let mut select = Builder::new(SELECT);
        let all =
            self.session().await?.all(select.bind_some(" AND name > ", after).page("name", limit).build()).await?;
        Ok(Slice::of(all, limit, |token: &Token| token.name.clone()))
    }
}

impl Writing {
    pub async fn insert_token(&mut self, token: &Token, hash: &str) -> Result<()> {
        let mut insert = Builder::new("INSERT INTO tickline_tokens SET");
        insert.bind(" name = ", &token.name).bind(", hash = ", hash).bind(", role = ", &token.role);
        insert.bind(", only_lines = ", token.lines.as_ref().map(sqlx::types::Json)).bind(", created_by = ", &self.by);
        insert.bind(", payloads = ", token.payloads);
        insert.bind(", created_at = ", token.created_at).bind(", expires_at = ", token.expires_at);
        self.session.execute(insert.build()).await.map(drop)
    }

    /// False if there was none.
    pub async fn delete_token(&mut self, name: &str) -> Result<bool> {
        Ok(self.session.execute(sqlx::query("DELETE FROM tickline_tokens WHERE name = ?").bind(name)).await? > 0)
    }
}
