//! Erases a job's stored payloads, and all that may quote them, in short transactions.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tickline_core::Time;
use tickline_core::definition::JobId;
use utoipa::ToSchema;

use super::change::{ChangeEntry, Writing};
use super::versions::ERASED_HASH;
use crate::db::{FromColumn, Literal, Raw, Sql, by_name, list, sql};
use crate::{BATCH_ROWS, Result, Store};

/// Stands in place of a text that has been erased.
pub(crate) const ERASED_TEXT: &str = "(erased)";
/// Of rows that may each hold a payload of 256 KiB.
const LARGE_ROWS: usize = 25;

/// What erasing a job's history did.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Erasure {
    pub erased: ErasedCounts,
    pub kept: KeptData,
}

/// How many rows of each kind had something to erase.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ErasedCounts {
    /// They lost their payload and script.
    pub versions: u64,
    /// They lost their own payload, result, checkpoint, progress and error; those of other jobs, their copy of a payload.
    pub runs: u64,
    /// They lost their result and error.
    pub attempts: u64,
    pub logs: u64,
    pub subtasks: u64,
    /// They lost their payload.
    pub requests: u64,
    /// Answers that are stored for an `Idempotency-Key`. They lost their payload and script.
    pub replies: u64,
    /// Kafka records that were set aside, and name a run of the job.
    pub undecodable_records: u64,
}

/// What is still needed, and was left as it is. Erase again when that is over.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct KeptData {
    /// The job's present version, if it has a payload or a script.
    pub present_version: Option<u32>,
    /// Earlier versions with a payload or a script, which open runs use.
    pub versions: Vec<u32>,
    /// Runs that have not ended, and the children of those.
    pub open_runs: u64,
    /// Ended runs whose result or payload a later step of a workflow has yet to read, and their children.
    pub awaited_runs: u64,
    /// Requests with a payload that have yet to be carried out.
    pub pending_requests: u64,
    /// Alert routes that have yet to send a message about a run of the job. It may quote the run's error.
    pub unsent_alerts: u64,
}

/// Why a job's history was not erased.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotErased {
    /// There is no such job, and no version or run of one.
    Unknown,
    /// No scanner has stored its last edit, so the version before that may yet be the present one again.
    Unplanned,
}

impl Store {
    /// Erases what the job's definition and its open runs do not need, in the name of `by`.
    ///
    /// Each transaction brings the one record in `tickline_changes` up to date, so it is true also after a failure.
    pub async fn erase(&self, job: &JobId, by: &str, now: Time) -> Result<Result<Erasure, NotErased>> {
        // MySQL finds a row by its name with spaces after it too, but not a run by its key.
        let job = &JobId::new(&job.line, job.name.trim_end_matches(' '));
        if !self.knows(job).await? {
            return Ok(Err(NotErased::Unknown));
        }
        let mut eraser = Eraser { store: self, job, by, now, erasure: Erasure::default(), record: None };
        if !eraser.versions().await? {
            return Ok(Err(NotErased::Unplanned));
        }
        eraser.runs().await?;
        eraser.requests().await?;
        eraser.replies().await?;
        eraser.undecodable_records().await?;
        let unsent = sql!("SELECT COUNT(*) FROM tickline_alert_routes WHERE {}", names_a_run(job, "state"));
        eraser.erasure.kept.unsent_alerts = self.session().await?.value(unsent).await?.unwrap_or(0);
        Ok(Ok(eraser.erasure))
    }

    /// Whether the job exists, or has left a version or a run.
    pub async fn knows(&self, job: &JobId) -> Result<bool> {
        let has_row = |table| sql!("EXISTS (SELECT 1 FROM {} WHERE {})", Raw(table), of_job(job));
        let (jobs, versions, runs) = (has_row("tickline_jobs"), has_row("tickline_versions"), has_row("tickline_runs"));
        Ok(self.session().await?.value(sql!("SELECT {} OR {} OR {}", jobs, versions, runs)).await?.unwrap_or(false))
    }
}

struct Eraser<'a> {
    store: &'a Store,
    job: &'a JobId,
    by: &'a str,
    now: Time,
    erasure: Erasure,
    /// The id of its row in `tickline_changes`, and what that says.
    record: Option<(u64, String)>,
}

impl Eraser<'_> {
    async fn begin(&self) -> Result<Writing> {
        self.store.write_as(self.by).await
    }

    async fn commit(&mut self, mut writing: Writing) -> Result<()> {
        let (session, detail) = (&mut writing.session, format!("erased {}", self.erasure.erased));
        let id = match &self.record {
            Some((id, said)) if *said == detail => *id,
            Some((id, _)) => {
                session.execute(sql!("UPDATE tickline_changes SET detail = {} WHERE id = {}", detail, id)).await?;
                *id
            }
            None => {
                let (line, name) = (Some(self.job.line.clone()), Some(self.job.name.clone()));
                let entry = ChangeEntry { action: "job.erase".to_owned(), line, name, detail: Some(detail.clone()) };
                session.record_changes(&writing.by, [entry]).await?;
                session.value(sql!("SELECT LAST_INSERT_ID()")).await?.unwrap_or_default()
            }
        };
        self.record = Some((id, detail));
        writing.commit(None, None).await
    }

    /// False if the job's last edit is still to be planned. Its row's lock keeps scanners away meanwhile.
    async fn versions(&mut self) -> Result<bool> {
        let (job, mut after) = (self.job, 0_u32);
        loop {
            let mut writing = self.begin().await?;
            let present = match writing.lock_job(job).await? {
                Some(row) if row.status.hash != row.definition.hash(&row.id) => return Ok(false),
                row => row.map(|row| row.status.version),
            };
            let select = sql!(
                "SELECT version FROM tickline_versions FORCE INDEX (PRIMARY) WHERE {} AND version > {} \
                 AND (payload IS NOT NULL OR JSON_CONTAINS_PATH(definition, 'one', '$.script')) \
                 ORDER BY version LIMIT {}",
                of_job(job),
                after,
                LARGE_ROWS
            );
            let found: Vec<u32> = writing.session.values(select).await?;
            let (open, kept) = (writing.session.open_versions(job).await?, &mut self.erasure.kept);
            let mut unneeded = Vec::new();
            for &version in &found {
                match version {
                    _ if present == Some(version) => kept.present_version = present,
                    _ if open.contains(&version) => kept.versions.push(version),
                    _ => unneeded.push(version),
                }
            }
            // With its hash gone, a job that is given the same definition again gets a new version.
            let update = sql!(
                "UPDATE tickline_versions FORCE INDEX (PRIMARY) SET payload = NULL, hash = {}, \
                 definition = JSON_SET(JSON_REMOVE(definition, '$.script'), '$.erased_at', {}) \
                 WHERE {} AND version IN {}",
                ERASED_HASH,
                self.now.to_rfc3339_opts(chrono::SecondsFormat::Secs, true),
                of_job(job),
                list(&unneeded)
            );
            self.erasure.erased.versions += writing.session.execute(update).await?;
            self.commit(writing).await?;
            match found.get(LARGE_ROWS - 1) {
                Some(last) => after = *last,
                None => return Ok(true),
            }
        }
    }

    async fn runs(&mut self) -> Result<()> {
        let mut next = Some(String::new());
        while let Some(after) = next {
            let mut writing = self.begin().await?;
            next = writing.session.erase_runs(self.job, after, &mut self.erasure, self.now).await?;
            self.commit(writing).await?;
        }
        Ok(())
    }

    async fn requests(&mut self) -> Result<()> {
        let job = self.job;
        let is_hit = sql!(
            "payload IS NOT NULL AND COALESCE(name = {}, run_key > {} AND run_key < {})",
            job.name,
            format!("{job}@"),
            format!("{job}A")
        );
        let rows = |state: &str| {
            sql!("tickline_requests FORCE INDEX (by_state) WHERE state = {} AND line = {}", state, job.line)
        };
        // In the order in which a request moves, so that it is seen wherever it is.
        self.erasure.kept.pending_requests = self.sift::<u64>(rows("pending"), &is_hit).await?.len() as u64;
        for state in ["done", "refused"] {
            for ids in self.sift::<u64>(rows(state), &is_hit).await?.chunks(LARGE_ROWS) {
                let mut writing = self.begin().await?;
                let update =
                    sql!("UPDATE tickline_requests FORCE INDEX (PRIMARY) SET payload = NULL WHERE id IN {}", list(ids));
                self.erasure.erased.requests += writing.session.execute(update).await?;
                self.commit(writing).await?;
            }
        }
        Ok(())
    }

    /// A reply stays, less its payload: without it, a repeated call would be carried out again.
    async fn replies(&mut self) -> Result<()> {
        let has = |field, text: &str| sql!("LOCATE({}, body) > 0", format!("\"{field}\":{}", json_string(text)));
        let is_hit = sql!("{} AND {}", has("line", &self.job.line), has("name", &self.job.name));
        for ids in self.sift::<String>(sql!("tickline_replies WHERE TRUE"), &is_hit).await?.chunks(LARGE_ROWS) {
            let mut writing = self.begin().await?;
            let select = sql!("SELECT id, body FROM tickline_replies FORCE INDEX (PRIMARY) WHERE id IN {}", list(ids));
            let replies: Vec<(String, String)> = writing.session.map(select, by_name!(id, body)).await?;
            for (id, body) in replies {
                let Some(body) = without_payload(self.job, &body) else { continue };
                let update = sql!("UPDATE tickline_replies SET body = {} WHERE id = {}", body, id);
                self.erasure.erased.replies += writing.session.execute(update).await?;
            }
            self.commit(writing).await?;
        }
        Ok(())
    }

    async fn undecodable_records(&mut self) -> Result<()> {
        let is_hit = names_a_run(self.job, "value");
        for ids in self.sift::<u64>(sql!("tickline_set_aside WHERE TRUE"), &is_hit).await?.chunks(LARGE_ROWS) {
            let mut writing = self.begin().await?;
            let update = sql!(
                "UPDATE tickline_set_aside FORCE INDEX (PRIMARY) SET value = {}, error = {} WHERE id IN {}",
                ERASED_TEXT,
                ERASED_TEXT,
                list(ids)
            );
            self.erasure.erased.undecodable_records += writing.session.execute(update).await?;
            self.commit(writing).await?;
        }
        Ok(())
    }

    /// The ids of those `rows` that meet `is_hit`. No index serves that, so each statement looks at one batch.
    async fn sift<Id: FromColumn + Literal + Clone>(&self, rows: Sql, is_hit: &Sql) -> Result<Vec<Id>> {
        let (mut session, mut hits, mut after) = (self.store.session().await?, Vec::new(), sql!("TRUE"));
        loop {
            let select = sql!(
                "SELECT id, ({}) IS TRUE AS is_hit FROM {} AND {} ORDER BY id LIMIT {}",
                is_hit,
                rows,
                after,
                BATCH_ROWS
            );
            let batch: Vec<(Id, bool)> = session.map(select, by_name!(id, is_hit)).await?;
            hits.extend(batch.iter().filter(|(_, is_hit)| *is_hit).map(|(id, _)| id.clone()));
            let Some((last, _)) = batch.get(BATCH_ROWS - 1) else { return Ok(hits) };
            after = sql!("id > {}", last);
        }
    }
}

pub(crate) fn of_job(job: &JobId) -> Sql {
    sql!("line = {} AND name = {}", job.line, job.name)
}

fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Holds where the JSON in `column` has the key of one of the job's runs.
fn names_a_run(job: &JobId, column: &'static str) -> Sql {
    sql!("LOCATE({}, {}) > 0", json_string(&format!("{job}@")).trim_end_matches('"'), Raw(column))
}

/// `None` unless `reply` is the job or a request of it, and has a payload or a script.
fn without_payload(job: &JobId, reply: &str) -> Option<String> {
    let mut fields: BTreeMap<&str, &RawValue> = serde_json::from_str(reply).ok()?;
    let is = |field, text: &str| fields.get(field).is_some_and(|value| value.get() == json_string(text));
    if !(is("line", &job.line) && is("name", &job.name)) {
        return None;
    }
    let held =
        fields.iter_mut().filter(|(field, value)| ["payload", "script"].contains(field) && value.get() != "null");
    let erased = held.map(|(_, value)| *value = RawValue::NULL).count();
    serde_json::to_string(&fields).ok().filter(|_| erased > 0)
}

/// Such as `1 version, 12 runs`, or `nothing`.
fn write_list(f: &mut fmt::Formatter<'_>, parts: impl IntoIterator<Item = Option<String>>) -> fmt::Result {
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    if parts.is_empty() { f.write_str("nothing") } else { f.write_str(&parts.join(", ")) }
}

fn counted(count: u64, noun: &str) -> Option<String> {
    (count > 0).then(|| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }))
}

impl fmt::Display for ErasedCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { versions, runs, attempts, logs, subtasks, requests, replies, undecodable_records } = *self;
        let counts = [
            (versions, "version"),
            (runs, "run"),
            (attempts, "attempt"),
            (logs, "log"),
            (subtasks, "subtask"),
            (requests, "request"),
            (replies, "stored answer"),
            (undecodable_records, "undecodable record"),
        ];
        write_list(f, counts.map(|(count, noun)| counted(count, noun)))
    }
}

impl fmt::Display for KeptData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { present_version, versions, open_runs, awaited_runs, pending_requests, unsent_alerts } = self;
        let present = present_version.map(|version| format!("the present version {version}"));
        let earlier = versions.iter().map(|version| Some(format!("version {version} for its open runs")));
        let counts = [
            counted(*open_runs, "open run"),
            counted(*awaited_runs, "run").map(|runs| format!("{runs} that later steps have yet to read")),
            counted(*pending_requests, "pending request"),
            counted(*unsent_alerts, "unsent alert"),
        ];
        write_list(f, [present].into_iter().chain(earlier).chain(counts))
    }
}
