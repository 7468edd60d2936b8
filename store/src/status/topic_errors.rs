//! Shows that a line lacks a topic: in `tickline_line_status`, and in the `error` of its jobs.
//!
//! Planning gives a job its line's error. The jobs that are not being planned are reached by a walk, which a row in
//! `tickline_turns` asks for until it is done.

use std::collections::HashMap;

use sqlx::query;

use crate::db::{Session, by_name, sql};
use crate::{BATCH_ROWS, Result, Store};

/// Where a walk over a line's jobs has got to.
#[derive(Clone, Debug, Default)]
pub struct TopicErrorWalk {
    error: Option<String>,
    after: String,
    /// The walks begun since a job last differed.
    calm: u8,
}

impl Store {
    /// The lines that lack a topic, and why.
    pub async fn topic_errors(&self) -> Result<HashMap<String, String>> {
        let select = "SELECT line, topic_error FROM tickline_line_status WHERE topic_error IS NOT NULL";
        Ok(self.session().await?.map(select, by_name!(line, topic_error)).await?.into_iter().collect())
    }

    /// Sets or clears a line's error, and asks for a walk.
    pub async fn set_topic_error(&self, line: &str, error: Option<&str>) -> Result<()> {
        let mut session = self.begin().await?;
        let ask =
            "INSERT INTO tickline_turns (line, duty) VALUES (?, 'topic_error') ON DUPLICATE KEY UPDATE duty = duty";
        session.execute(query(ask).bind(line)).await?;
        let set = "INSERT INTO tickline_line_status (line, topic_error) VALUES (?, ?) \
                   ON DUPLICATE KEY UPDATE topic_error = VALUES(topic_error)";
        session.execute(query(set).bind(line).bind(error)).await?;
        session.commit().await
    }

    /// The lines whose jobs may not show the line's present error.
    pub async fn lines_with_topic_news(&self) -> Result<Vec<String>> {
        self.session().await?.values("SELECT line FROM tickline_turns WHERE duty = 'topic_error'").await
    }

    /// Gives the line's error to its next jobs, apart from invalid ones. False at the end of a walk.
    pub async fn spread_topic_error(&self, line: &str, walk: &mut TopicErrorWalk) -> Result<bool> {
        let mut session = self.begin().await?;
        let claim = "SELECT 1 FROM tickline_turns WHERE line = ? AND duty = 'topic_error' FOR UPDATE SKIP LOCKED";
        if session.fetch(query(claim).bind(line)).await?.is_empty() {
            return session.commit().await.map(|()| false);
        }
        let error = session.topic_error(line).await?;
        if error != walk.error {
            *walk = TopicErrorWalk { error, ..TopicErrorWalk::default() };
        }
        let select = "SELECT name, state <> 'invalid' AND NOT (error <=> ?) AS differs FROM tickline_jobs \
                      FORCE INDEX (PRIMARY) WHERE line = ? AND name > ? ORDER BY name LIMIT ?";
        let select = query(select).bind(&walk.error).bind(line).bind(&walk.after).bind(BATCH_ROWS as u64);
        let next: Vec<(String, bool)> = session.map(select, by_name!(name, differs)).await?;
        let stale: Vec<&String> = next.iter().filter_map(|(name, differs)| differs.then_some(name)).collect();
        let locked = session.try_lock_jobs(line, &stale).await?;
        // Naming scan_at keeps this from being taken for a user's edit.
        let update = |names| {
            sql!(
                "UPDATE tickline_jobs FORCE INDEX (PRIMARY) SET error = {}, scan_at = scan_at \
                 WHERE line = {} AND name IN {} AND state <> 'invalid'",
                walk.error,
                line,
                names
            )
        };
        session.execute_in(&locked, update).await?;
        let after = next.get(BATCH_ROWS - 1).map(|(name, _)| name.clone());
        let calm = if stale.is_empty() { walk.calm + u8::from(walk.after.is_empty()) } else { 0 };
        // A scanner that read the old error may commit behind a walk, so it takes three calm ones.
        let is_done = after.is_none() && calm >= 3;
        if is_done {
            session
                .execute(query("DELETE FROM tickline_turns WHERE line = ? AND duty = 'topic_error'").bind(line))
                .await?;
        }
        session.commit().await?;
        (walk.after, walk.calm) = (after.unwrap_or_default(), if is_done { 0 } else { calm });
        Ok(!walk.after.is_empty())
    }
}

impl Session {
    pub(crate) async fn topic_error(&mut self, line: &str) -> Result<Option<String>> {
        Ok(self.value(sql!("SELECT topic_error FROM tickline_line_status WHERE line = {}", line)).await?.flatten())
    }
}
