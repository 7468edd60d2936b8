//! `tickline_sessions`. Only hashes come here.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use utoipa::ToSchema;

use crate::admin::Writing;
use crate::db::{Builder, Clauses};
use crate::queries::Slice;
use crate::{Result, Store};

const SELECT: &str = "SELECT id, name, issuer, subject, member_of, client, created_at, expires_at \
    FROM tickline_sessions WHERE expires_at > UTC_TIMESTAMP(3)";

/// The session of a person who has signed in, without its secret.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct PersonSession {
    pub id: u64,
    /// The person. Their changes are recorded under `user:NAME`.
    pub name: String,
    /// The provider that vouched for them.
    pub issuer: String,
    /// The provider's own id of the person.
    pub subject: String,
    /// Those of their groups that had a grant when they signed in.
    #[sqlx(rename = "member_of", json)]
    pub groups: Vec<String>,
    /// `console` or `cli`.
    pub client: String,
    pub created_at: DateTime<Utc>,
    pub expires_at: DateTime<Utc>,
}

impl Store {
    /// The session with this hash, unless it has expired.
    pub async fn person_session(&self, hash: &str) -> Result<Option<PersonSession>> {
        let mut select = Builder::new(SELECT);
        select.bind(" AND hash = ", hash);
        self.session().await?.first(select.build()).await
    }

    /// Those that have not expired, the latest first.
    pub async fn list_sessions(&self, before: Option<u64>, limit: usize) -> Result<Slice<PersonSession, u64>> {
        let mut select = Builder::new(SELECT);
        select.bind_some(" AND id < ", before).page("id DESC", limit);
        let all = self.session().await?.all(select.build()).await?;
        Ok(Slice::of(all, limit, |session: &PersonSession| session.id))
    }
}

impl Writing {
    /// The database chooses the id.
    pub async fn insert_session(&mut self, new: &PersonSession, hash: &str) -> Result<()> {
        let mut insert = Builder::new("INSERT INTO tickline_sessions SET");
        insert.bind(" hash = ", hash).bind(", name = ", &new.name).bind(", issuer = ", &new.issuer);
        insert.bind(", subject = ", &new.subject).bind(", member_of = ", sqlx::types::Json(&new.groups));
        insert.bind(", client = ", &new.client);
        insert.bind(", created_at = ", new.created_at).bind(", expires_at = ", new.expires_at);
        self.session.execute(insert.build()).await.map(drop)
    }

    /// False if there was none.
    pub async fn delete_session(&mut self, id: u64) -> Result<bool> {
        Ok(self.session.execute(sqlx::query("DELETE FROM tickline_sessions WHERE id = ?").bind(id)).await? > 0)
    }

    /// Returns how many the person had.
    pub async fn delete_sessions_of(&mut self, name: &str) -> Result<u64> {
        let delete = sqlx::query("DELETE FROM tickline_sessions WHERE name = ? AND expires_at > UTC_TIMESTAMP(3)");
        self.session.execute(delete.bind(name)).await
    }
}
