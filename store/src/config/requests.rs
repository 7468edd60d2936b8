//! Making requests, and reading their outcomes.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use tickline_core::request::EVERY_LINE;
use utoipa::ToSchema;

use crate::admin::Writing;
use crate::db::{Builder, Clauses, by_name, no_zero_date};
use crate::queries::{Json, Lines, Slice};
use crate::{Result, Store};

/// A request to do something to runs. A scanner carries it out.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct Request {
    pub id: u64,
    pub line: String,
    pub name: Option<String>,
    /// `run`, `retry`, `cancel`, `backfill`, `succeed`, `discard` or `skip`.
    pub action: String,
    /// The run that it names; for `run`, the one that it made.
    pub run_key: Option<String>,
    pub from_at: Option<DateTime<Utc>>,
    pub to_at: Option<DateTime<Utc>>,
    pub requested_by: Option<String>,
    pub requested_at: DateTime<Utc>,
    /// `pending`, `done` or `refused`.
    pub state: String,
    /// What was done, or why not.
    pub outcome: Option<String>,
    /// How many runs it has touched.
    pub runs: u32,
    pub finished_at: Option<DateTime<Utc>>,
    /// A retry uses the job's present definition.
    pub latest: bool,
    /// What was given in place of the job's payload. Lists leave it out.
    #[sqlx(json(nullable))]
    pub payload: Option<Json>,
    /// Why it was made.
    pub note: Option<String>,
    /// The fire time that a `run` is for.
    pub fire_at: Option<DateTime<Utc>>,
    /// A `run` takes every job of the workflow.
    #[serde(default)]
    pub whole_workflow: bool,
}

/// The users' columns of `tickline_requests`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestFields {
    /// `run`, `retry`, `cancel`, `backfill`, `succeed`, `discard` or `skip`.
    pub action: String,
    pub line: String,
    pub name: Option<String>,
    pub run_key: Option<String>,
    /// The first fire time to backfill, retry, cancel, discard or skip.
    pub from_at: Option<DateTime<Utc>>,
    pub to_at: Option<DateTime<Utc>>,
    /// For a retry: use the job's present definition, not the one that the run had.
    #[serde(default)]
    pub latest: bool,
    /// For a `run`, or a `retry` of one run: JSON in place of the job's payload, for that run alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Json>,
    /// Why, in up to 1,000 characters. It is kept with the request and in the audit.
    pub note: Option<String>,
    /// For a `run`: a past fire time. The job and those after it in its workflow run again for that time.
    pub fire_at: Option<DateTime<Utc>>,
    /// For a `run`: every job of the workflow, from its first.
    #[serde(default)]
    pub whole_workflow: bool,
}

fn select(select: &mut Builder, with_payload: bool) -> &mut Builder {
    select.push(
        "SELECT id, line, name, action, run_key, from_at, to_at, requested_by, state, outcome, runs, finished_at, ",
    );
    select.push(if with_payload { "payload, " } else { "NULL AS payload, " });
    select.push(no_zero_date("fire_at").0).push(" AS fire_at, note, whole_workflow, latest, ");
    select.push(no_zero_date("requested_at").0).push(" AS requested_at FROM tickline_requests")
}

impl Store {
    pub async fn request(&self, id: u64) -> Result<Option<Request>> {
        self.session().await?.first(select(&mut Builder::new(""), true).bind(" WHERE id = ", id).build()).await
    }

    /// The latest first.
    pub async fn list_requests(
        &self,
        lines: Lines<'_>,
        state: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Slice<Request, u64>> {
        let (mut session, mut requests) = (self.session().await?, Vec::<Request>::new());
        let mut groups = Builder::new("SELECT state, line FROM tickline_requests WHERE TRUE");
        groups.bind_some(" AND state = ", state).among("line", lines).push(" GROUP BY state, line");
        let groups: Vec<(String, String)> = session.map(groups.build(), by_name!(state, line)).await?;
        for groups in groups.chunks(100) {
            let mut all = Builder::new("");
            all.union(groups, |one, (state, line)| {
                select(one, false).bind(" FORCE INDEX (by_state) WHERE state = ", state).bind(" AND line = ", line);
                one.bind_some(" AND id < ", before).page("id DESC", limit);
            });
            requests.append(&mut session.all(all.build()).await?);
            requests.sort_by_key(|request| std::cmp::Reverse(request.id));
            requests.truncate(limit + 1);
        }
        Ok(Slice::of(requests, limit, |request| request.id))
    }
}

impl Writing {
    /// `reach` is the lines whose steps it may act on.
    pub async fn insert_request(&mut self, new: &RequestFields, reach: Lines<'_>) -> Result<Request> {
        let insert = sqlx::query(
            "INSERT INTO tickline_requests (action, line, name, run_key, from_at, to_at, latest, also_lines, \
             requested_by, payload, note, fire_at, whole_workflow) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        );
        let insert = insert.bind(&new.action).bind(&new.line).bind(&new.name).bind(&new.run_key);
        let reach = reach.map_or(EVERY_LINE.to_owned(), |lines| lines.join(","));
        let insert = insert.bind(new.from_at).bind(new.to_at).bind(new.latest).bind(reach).bind(&self.by);
        let insert = insert.bind(new.payload.as_ref().map(|json| json.0.get())).bind(&new.note);
        self.session.execute(insert.bind(new.fire_at).bind(new.whole_workflow)).await?;
        self.session.one(select(&mut Builder::new(""), true).push(" WHERE id = LAST_INSERT_ID()").build()).await
    }
}
