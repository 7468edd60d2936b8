//! `tickline_processes`: which services are running, and which have died.
//!
//! The server frees a named lock as soon as its connection closes. So a killed process is known at once, and one that
//! is merely slow is not taken for dead, as it would be by a heartbeat.

use crate::db::{Session, by_name, sql};
use crate::{Error, Result, Store};

/// A role of a process that went without leaving.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Death {
    pub id: String,
    pub role: String,
}

/// A process's sign of life, on a connection of its own. Dropping it, or not using it for a minute, looks like a death.
pub struct Presence {
    id: String,
    session: Session,
}

impl Store {
    /// Takes a new lock. `None` if the server refuses named locks, as some Galera clusters do.
    pub async fn presence(&self) -> Result<Option<Presence>> {
        let mut session = self.session_apart().await?;
        // The usual 6 s would make a death of a stall.
        session.execute(sql!("SET SESSION wait_timeout = 60")).await?;
        let id: String = session.value(sql!("SELECT CONCAT('tickline.', UUID())")).await?.unwrap_or_default();
        match session.value::<bool>(sql!("SELECT GET_LOCK({}, 0)", id)).await {
            Ok(is_held) => Ok((is_held == Some(true)).then_some(Presence { id, session })),
            Err(Error::Database(sqlx::Error::Database(_))) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Presence {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// From now on, the others will notice that this role is gone.
    pub async fn announce(&mut self, role: &str) -> Result<()> {
        let insert = sql!("INSERT IGNORE INTO tickline_processes (id, role) VALUES ({}, {})", self.id, role);
        self.session.execute(insert).await.map(drop)
    }

    /// Those that nobody has [forgotten](Self::forget) yet.
    pub async fn deaths(&mut self) -> Result<Vec<Death>> {
        let mut suspects = self.unlocked().await?;
        if !suspects.is_empty() {
            // A process can leave between the reading of its row and the look at its lock.
            let again = self.unlocked().await?;
            suspects.retain(|suspect| again.contains(suspect));
        }
        Ok(suspects)
    }

    async fn unlocked(&mut self) -> Result<Vec<Death>> {
        let select = sql!("SELECT id, role FROM tickline_processes WHERE IS_FREE_LOCK(id)");
        self.session.map(select, by_name!(Death { id, role })).await
    }

    /// Removes a process's rows, whether it is alive or dead.
    pub async fn forget(&mut self, id: &str) -> Result<()> {
        self.session.execute(sql!("DELETE FROM tickline_processes WHERE id = {}", id)).await.map(drop)
    }

    /// Goes without being taken for dead.
    pub async fn leave(mut self) -> Result<()> {
        self.forget(&self.id.clone()).await
    }
}
