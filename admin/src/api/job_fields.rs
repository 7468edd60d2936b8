//! A job as JSON. Its fields are the columns that `tickline_core::definition` declares.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use tickline_core::definition::{Definition, JobId};
use tickline_core::table::Table;
use tickline_core::vocabulary::JobState;
use tickline_core::{Time, check};
use tickline_store::admin::{Json, StoredJob};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use super::cells;
use super::invalidated::Invalidated;
use super::preview::Preview;
use crate::problem::{Problem, Result};

/// What a client may send back from an answer, to no effect.
const READ_ONLY: [&str; 7] = ["state", "next_fire_at", "error", "version", "revision", "invalidated", "preview"];
/// A `payload` of null is no payload, so the JSON value `null` needs a field of its own.
const NULL_PAYLOAD: &str = "null_payload";

/// Some of a job's fields by name, each as the JSON that it was written in. In a request, null resets one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct JobFields(pub BTreeMap<String, Box<RawValue>>);

/// A job to create.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "JobFields")]
pub struct NamedJob {
    pub line: String,
    pub name: String,
    #[serde(flatten)]
    pub fields: JobFields,
}

/// A job.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "JobFields")]
pub struct Job {
    #[serde(flatten)]
    pub named: NamedJob,
    /// `new` until a scanner has seen this definition; then `scheduled`, `done` or `invalid`.
    pub state: String,
    pub next_fire_at: Option<DateTime<Utc>>,
    /// Why it is invalid.
    pub error: Option<String>,
    /// The last version that a scanner has stored.
    pub version: u32,
    /// Send it as `If-Match`, and a write fails if someone else has changed the job since.
    pub revision: String,
    /// Only in the answer to a write that has made other jobs invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalidated: Option<Invalidated>,
    /// Only in the answer to a dry run: when the job would fire.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
}

impl JobFields {
    /// Every field, those at their defaults too.
    fn of(job: &Definition) -> Self {
        let field = |column| cells::to_json(column, job.get(column).or_else(|| column.default_cell()));
        let columns = Definition::COLUMNS.iter().map(|column| (column.name.to_owned(), field(column)));
        let is_null = job.payload.as_deref().is_some_and(|text| text.trim() == "null");
        Self(columns.chain(is_null.then(|| (NULL_PAYLOAD.to_owned(), RawValue::TRUE.to_owned()))).collect())
    }

    /// `job` with these fields in place of its own.
    pub(super) fn onto(mut self, id: &JobId, mut job: Definition) -> Result<Definition> {
        for (field, own) in [("line", &id.line), ("name", &id.name)] {
            if self.take::<String>(field)?.is_some_and(|given| given != *own) {
                let detail = format!("a job's {field} cannot change; create another and delete this one");
                return Err(Problem::invalid(field, detail));
            }
        }
        let has_none = self.0.get("payload").is_none_or(|json| json.get() == "null");
        let is_null = self.take(NULL_PAYLOAD)? == Some(true) && has_none;
        for (field, json) in self.0.iter().filter(|(field, _)| !READ_ONLY.contains(&field.as_str())) {
            let Some(column) = Table::Jobs.column(field) else {
                let known = Self::of(&Definition::default()).0.into_keys().collect::<Vec<_>>().join(", ");
                return Err(Problem::invalid(field, format!("unknown field `{field}`; a job has {known}")));
            };
            job.set(column, cells::from_json(column, json)?);
        }
        Ok(if is_null { Definition { payload: Some("null".to_owned()), ..job } } else { job })
    }

    /// serde cannot keep a value's text through `flatten`, so the types around these fields take theirs from them.
    fn take<T: DeserializeOwned>(&mut self, field: &str) -> Result<Option<T>> {
        self.0.remove(field).map_or(Ok(None), |json| cells::typed(field, &json))
    }

    fn require<T: DeserializeOwned>(&mut self, field: &str) -> Result<T> {
        self.take(field)?.ok_or_else(|| Problem::invalid(field, format!("{field} is required")))
    }
}

/// In the order of the columns, which is how people read them.
impl Serialize for JobFields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = Vec::from_iter(&self.0);
        fields.sort_by_key(|(field, _)| Definition::COLUMNS.iter().position(|column| column.name == *field));
        serializer.collect_map(fields)
    }
}

impl PartialSchema for JobFields {
    fn schema() -> RefOr<Schema> {
        let about = "The users' columns of `tickline_jobs`. One that is absent or null has its default. \
                     Only `handler` is required.";
        let of_null = "True if the payload is the JSON value `null`, as opposed to there being none. It is left out \
                       otherwise, and counts only where `payload` is absent or null.";
        let flag = ObjectBuilder::new().schema_type(Type::Boolean).description(Some(of_null));
        let object = ObjectBuilder::new().description(Some(about)).property(NULL_PAYLOAD, flag);
        Definition::COLUMNS
            .iter()
            .fold(object, |object, column| object.property(column.name, cells::schema(column)))
            .into()
    }
}

impl ToSchema for JobFields {
    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        schemas.push((Json::name().into(), Json::schema()));
    }
}

impl TryFrom<JobFields> for NamedJob {
    type Error = Problem;

    fn try_from(mut fields: JobFields) -> Result<Self> {
        Ok(Self { line: fields.require("line")?, name: fields.require("name")?, fields })
    }
}

impl TryFrom<JobFields> for Job {
    type Error = Problem;

    fn try_from(mut fields: JobFields) -> Result<Self> {
        Ok(Self {
            state: fields.require("state")?,
            next_fire_at: fields.take("next_fire_at")?,
            error: fields.take("error")?,
            version: fields.require("version")?,
            revision: fields.require("revision")?,
            invalidated: fields.take("invalidated")?,
            preview: fields.take("preview")?,
            named: fields.try_into()?,
        })
    }
}

impl From<StoredJob> for Job {
    fn from(job: StoredJob) -> Self {
        let StoredJob { id, definition, status } = job;
        let is_planned = status.hash == definition.hash(&id);
        let job = Self::unwritten(id, &definition, status.version);
        match is_planned {
            true => {
                Self { state: status.state.to_string(), next_fire_at: status.next_fire_at, error: status.error, ..job }
            }
            false => job,
        }
    }
}

impl Job {
    /// As it would be just after a write, before any scanner has seen it.
    pub(super) fn unwritten(id: JobId, definition: &Definition, version: u32) -> Self {
        Self {
            revision: revision(&id, definition),
            state: JobState::New.to_string(),
            next_fire_at: None,
            error: None,
            version,
            invalidated: None,
            preview: None,
            named: NamedJob { line: id.line, name: id.name, fields: JobFields::of(definition) },
        }
    }
}

pub(super) fn revision(id: &JobId, definition: &Definition) -> String {
    format!("{:016x}", definition.hash(id))
}

pub(super) fn check_storable(field: &'static str, time: Option<Time>) -> Result<()> {
    Ok(time.map_or(Ok(()), |time| check::storable(field, time))?)
}
