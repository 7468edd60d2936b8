//! A job as JSON, and the checks that it passes before it is written.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tickline_core::calendar::Calendar;
use tickline_core::definition::{Definition, JobId};
use tickline_core::policy::Policy;
use tickline_core::timetable::Timetable;
use tickline_core::vocabulary::JobState;
use tickline_core::{Time, check};
use tickline_store::admin::{Json, StoredJob};
use utoipa::ToSchema;

use crate::extract::parse;
use crate::problem::{Problem, Result};

/// What a client may send back from an answer, to no effect.
const READ_ONLY: [&str; 5] = ["state", "next_fire_at", "error", "version", "revision"];

/// A JSON object whose values are kept as they were written.
pub(super) type Object = BTreeMap<String, Box<RawValue>>;

/// The users' columns of `tickline_jobs`. One that is absent or null has its default. Only `handler` is required.
#[derive(Serialize, Deserialize, ToSchema)]
pub(super) struct JobFields {
    handler: Option<String>,
    payload: Option<Json>,
    /// Cron, `@daily`, `@every 90s` or `@fixed_delay 90s`.
    schedule: Option<String>,
    /// One shot; not with `schedule`.
    run_at: Option<DateTime<Utc>>,
    /// An IANA name, UTC by default.
    timezone: Option<String>,
    /// `unix`, `quartz` or `spring`; inferred by default.
    dialect: Option<String>,
    starts_at: Option<DateTime<Utc>>,
    ends_at: Option<DateTime<Utc>>,
    calendar: Option<String>,
    /// A duration such as `500ms`, `30s` or `1h30m`, as are `timeout`, `backoff` and `expires_after`.
    jitter: Option<String>,
    timeout: Option<String>,
    max_attempts: Option<i64>,
    backoff: Option<String>,
    expires_after: Option<String>,
    /// `fire_once` (the default), `skip` or `catch_up`.
    misfire: Option<String>,
    /// `allow` (the default), `skip`, `queue` or `replace`.
    overlap: Option<String>,
    routing_key: Option<String>,
    shards: Option<i64>,
    broadcast: Option<bool>,
    /// Each as `name` or `line/name`.
    depends_on: Option<Vec<String>>,
    /// Only an admin may change it.
    script: Option<String>,
    paused: Option<bool>,
    description: Option<String>,
    owner: Option<String>,
    managed_by: Option<String>,
}

/// A job to create.
#[derive(Serialize, ToSchema)]
pub(super) struct NamedJob {
    line: String,
    name: String,
    #[serde(flatten)]
    fields: JobFields,
}

/// A job.
#[derive(Serialize, ToSchema)]
pub(super) struct Job {
    #[serde(flatten)]
    named: NamedJob,
    /// `new` until a scanner has seen this definition; then `scheduled`, `done` or `invalid`.
    state: String,
    next_fire_at: Option<DateTime<Utc>>,
    /// Why it is invalid.
    error: Option<String>,
    /// The last version that a scanner has stored.
    version: u32,
    /// Send it as `If-Match`, and a write fails if someone else has changed the job since.
    revision: String,
}

impl From<StoredJob> for Job {
    fn from(job: StoredJob) -> Self {
        let is_planned = job.status.hash == job.definition.hash(&job.id);
        Self {
            revision: revision(&job),
            state: if is_planned { job.status.state } else { JobState::New }.to_string(),
            next_fire_at: job.status.next_fire_at.filter(|_| is_planned),
            error: job.status.error.filter(|_| is_planned),
            version: job.status.version,
            named: NamedJob { line: job.id.line, name: job.id.name, fields: job.definition.into() },
        }
    }
}

pub(super) fn revision(job: &StoredJob) -> String {
    format!("{:016x}", job.definition.hash(&job.id))
}

impl From<Definition> for JobFields {
    fn from(job: Definition) -> Self {
        let or = |value: Option<String>, default: &str| value.or_else(|| Some(default.to_owned()));
        Self {
            handler: Some(job.handler),
            payload: job.payload.and_then(|text| RawValue::from_string(text).ok()).map(Json),
            schedule: job.schedule,
            run_at: job.run_at,
            timezone: or(job.timezone, "UTC"),
            dialect: job.dialect,
            starts_at: job.starts_at,
            ends_at: job.ends_at,
            calendar: job.calendar,
            jitter: job.jitter,
            timeout: job.timeout,
            max_attempts: job.max_attempts.or(Some(1)),
            backoff: job.backoff,
            expires_after: job.expires_after,
            misfire: or(job.misfire, "fire_once"),
            overlap: or(job.overlap, "allow"),
            routing_key: job.routing_key,
            shards: job.shards,
            broadcast: Some(job.broadcast),
            // What is no list of names stays in sight, and keeps the job invalid until it is mended.
            depends_on: job.depends_on.map(|text| serde_json::from_str(&text).unwrap_or_else(|_| vec![text])),
            script: job.script,
            paused: Some(job.paused),
            description: job.description,
            owner: job.owner,
            managed_by: job.managed_by,
        }
    }
}

impl From<JobFields> for Definition {
    fn from(job: JobFields) -> Self {
        let unless = |value: Option<String>, default: &str| value.filter(|value| value != default);
        let stored = |time: Option<Time>| time.map(|time| time.trunc_subsecs(3));
        Self {
            handler: job.handler.unwrap_or_default(),
            payload: job.payload.map(|json| json.0.get().to_owned()),
            schedule: job.schedule,
            run_at: stored(job.run_at),
            timezone: unless(job.timezone, "UTC"),
            dialect: job.dialect,
            starts_at: stored(job.starts_at),
            ends_at: stored(job.ends_at),
            calendar: job.calendar,
            jitter: job.jitter,
            timeout: job.timeout,
            max_attempts: job.max_attempts.filter(|attempts| *attempts != 1),
            backoff: job.backoff,
            expires_after: job.expires_after,
            misfire: unless(job.misfire, "fire_once"),
            overlap: unless(job.overlap, "allow"),
            routing_key: job.routing_key,
            shards: job.shards,
            broadcast: job.broadcast.unwrap_or_default(),
            depends_on: job
                .depends_on
                .filter(|names| !names.is_empty())
                .and_then(|names| serde_json::to_string(&names).ok()),
            script: job.script,
            paused: job.paused.unwrap_or_default(),
            description: job.description,
            owner: job.owner,
            managed_by: job.managed_by,
        }
    }
}

/// The text of `line` or `name` in a body.
pub(super) fn identity(body: &Object, field: &str) -> Result<Option<String>> {
    let text = body.get(field).map(|json| serde_json::from_str(json.get()));
    text.transpose().map_err(|_| Problem::invalid(field, format!("{field} must be a string")))
}

/// `base` with the fields of `body` in place of its own.
pub(super) fn merged(id: &JobId, base: Definition, mut body: Object) -> Result<Definition> {
    for (field, own) in [("line", &id.line), ("name", &id.name)] {
        if identity(&body, field)?.is_some_and(|given| given != *own) {
            return Err(Problem::invalid(
                field,
                format!("a job's {field} cannot change; create another and delete this one"),
            ));
        }
        body.remove(field);
    }
    body.retain(|field, _| !READ_ONLY.contains(&field.as_str()));
    let mut fields = object(base)?;
    // Not left to serde, whose rule would forbid the fields around these in the OpenAPI document.
    if let Some(unknown) = body.keys().find(|field| !fields.contains_key(*field)) {
        let known = fields.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        return Err(Problem::invalid(unknown, format!("unknown field `{unknown}`; a job has {known}")));
    }
    fields.append(&mut body);
    parse::<JobFields>(&serde_json::to_vec(&fields).map_err(Problem::internal)?).map(Definition::from)
}

/// The names of the fields in which two definitions differ.
pub(super) fn differences(old: &Definition, new: &Definition) -> Result<Vec<String>> {
    let pairs = object(old.clone())?.into_iter().zip(object(new.clone())?.into_values());
    Ok(pairs.filter(|((_, old), new)| old.get() != new.get()).map(|((field, _), _)| field).collect())
}

fn object(definition: Definition) -> Result<Object> {
    parse(&serde_json::to_vec(&JobFields::from(definition)).map_err(Problem::internal)?)
}

pub(super) fn policy(id: &JobId, job: &Definition) -> Result<Policy> {
    if job.handler.is_empty() {
        return Err(Problem::invalid("handler", "handler is required: it names what a worker runs"));
    }
    Ok(check::policy(&id.line, job)?)
}

pub(super) fn timetable(job: &Definition, calendar: Option<Arc<Calendar>>) -> Result<Timetable> {
    for (field, time) in [("run_at", job.run_at), ("starts_at", job.starts_at), ("ends_at", job.ends_at)] {
        check_storable(field, time)?;
    }
    Ok(check::timetable(job, calendar)?)
}

pub(super) fn check_storable(field: &str, time: Option<Time>) -> Result<()> {
    Ok(time.map_or(Ok(()), |time| check::storable(field, time))?)
}
