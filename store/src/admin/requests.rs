//! Making requests, and reading their outcomes.

use chrono::{DateTime, Utc};
use tickline_core::Time;
use tickline_core::request::EVERY_LINE;
use tickline_core::vocabulary::{Action, Word};

use super::{Lines, Slice, Writing, among, when};
use crate::sql::{joined, sql};
use crate::{Error, Result, Store};

record! {
    /// A request to run, retry, cancel or backfill. A scanner carries it out.
    Request {
        id: u64,
        line: String,
        name: Option<String>,
        /// `run`, `retry`, `cancel` or `backfill`.
        action: String,
        /// The run that it names; for `run`, the one that it made.
        run_key: Option<String>,
        from_at: Option<DateTime<Utc>>,
        to_at: Option<DateTime<Utc>>,
        requested_by: Option<String>,
        requested_at: DateTime<Utc>,
        /// `pending`, `done` or `refused`.
        state: String,
        /// What was done, or why not.
        outcome: Option<String>,
        /// How many runs it has touched.
        runs: u32,
        finished_at: Option<DateTime<Utc>>,
        /// A retry uses the job's present definition.
        latest: bool,
    }
}

/// The users' columns of `tickline_requests`.
pub struct NewRequest {
    pub action: Action,
    pub line: String,
    pub name: Option<String>,
    pub run_key: Option<String>,
    pub from_at: Option<Time>,
    pub to_at: Option<Time>,
    pub latest: bool,
}

impl Store {
    pub async fn request(&self, id: u64) -> Result<Option<Request>> {
        self.session().await?.row(sql!("SELECT {} FROM tickline_requests WHERE id = {}", Request::columns(), id)).await
    }

    /// The latest first.
    pub async fn list_requests(
        &self,
        lines: Lines<'_>,
        state: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Slice<Request, u64>> {
        let mut session = self.session().await?;
        let select = sql!(
            "SELECT state, line FROM tickline_requests WHERE {} AND {} GROUP BY state, line",
            when(state, |state| sql!("state = {}", state)),
            among(lines)
        );
        let mut requests: Vec<Request> = Vec::new();
        for groups in session.rows::<(String, String)>(select).await?.chunks(100) {
            let selects = groups.iter().map(|(state, line)| {
                sql!(
                    "(SELECT {} FROM tickline_requests FORCE INDEX (by_state) WHERE state = {} AND line = {} AND {} \
                     ORDER BY id DESC LIMIT {})",
                    Request::columns(),
                    state,
                    line,
                    when(before, |id| sql!("id < {}", id)),
                    limit + 1
                )
            });
            requests.append(&mut session.rows(joined(selects, " UNION ALL ")).await?);
            requests.sort_by_key(|request| std::cmp::Reverse(request.id));
            requests.truncate(limit + 1);
        }
        Ok(Slice::of(requests, limit, |request| request.id))
    }
}

impl Writing {
    /// `reach` is the lines whose steps it may cancel or backfill.
    pub async fn insert_request(&mut self, new: &NewRequest, reach: Lines<'_>) -> Result<Request> {
        let insert = sql!(
            "INSERT INTO tickline_requests (action, line, name, run_key, from_at, to_at, latest, also_lines, \
             requested_by) VALUES ({}, {}, {}, {}, {}, {}, {}, {}, {})",
            new.action.as_str(),
            new.line,
            new.name,
            new.run_key,
            new.from_at,
            new.to_at,
            new.latest,
            reach.map_or(EVERY_LINE.to_owned(), |lines| lines.join(",")),
            self.by
        );
        self.session.execute(insert).await?;
        let select = sql!("SELECT {} FROM tickline_requests WHERE id = LAST_INSERT_ID()", Request::columns());
        self.session.row(select).await?.ok_or(Error::Database(sqlx::Error::RowNotFound))
    }
}
