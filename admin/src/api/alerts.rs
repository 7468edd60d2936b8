//! Silences.

use axum::http::StatusCode;
use axum::response::Response;
use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use tickline_core::{Time, duration};
use tickline_schemas::limits::{NAME_CHARS, NOTE_BYTES};
use tickline_store::admin::{ALERT_EVENTS, ChangeEntry, Silence};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Admin;
use crate::access::Role;
use crate::extract::{Body, Path, Query};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};
use crate::write::Writer;

/// A silence that is forgotten must end all the same.
const LONGEST: TimeDelta = TimeDelta::days(90);
/// Each alert is compared with each silence.
const MOST_IN_A_LINE: u64 = 500;
const LABEL_CHARS: usize = 255;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(list_silences, create_silence)).routes(routes!(end_silence))
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Which {
    /// Only those of this line, and those for all lines. By default, of all that the token is for.
    pub(crate) line: Option<String>,
    /// Also those that have ended.
    pub(crate) all: Option<bool>,
}

/// Which alerts to hold back, and for how long. An alert must match all of `line` to `event` that are given.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SilenceFields {
    /// All lines by default, which needs a token for all lines.
    pub line: Option<String>,
    /// A job of that line.
    pub name: Option<String>,
    pub tag: Option<String>,
    pub owner: Option<String>,
    /// Such as `run_failed`.
    pub event: Option<String>,
    /// Must be true if none of the above is given.
    #[serde(default)]
    pub everything: bool,
    /// Now by default.
    pub starts_at: Option<DateTime<Utc>>,
    /// From its start, such as `2h`; not with `ends_at`.
    pub duration: Option<String>,
    /// At most 90 days from now.
    pub ends_at: Option<DateTime<Utc>>,
    /// Why, for those who find it.
    pub note: Option<String>,
}

impl SilenceFields {
    fn check_scope(&self) -> Result<()> {
        let texts =
            [("name", &self.name, NAME_CHARS), ("tag", &self.tag, LABEL_CHARS), ("owner", &self.owner, LABEL_CHARS)];
        for (field, text, most) in texts {
            if text.as_ref().is_some_and(|text| !(1..=most).contains(&text.chars().count())) {
                return Err(Problem::invalid(field, format!("{field} has 1 to {most} characters")));
            }
        }
        let is_narrow = [&self.line, &self.name, &self.tag, &self.owner, &self.event].iter().any(|text| text.is_some());
        if self.name.is_some() && self.line.is_none() {
            Err(Problem::invalid("line", "a job's name needs its line"))
        } else if self.event.as_deref().is_some_and(|event| !ALERT_EVENTS.contains(&event)) {
            Err(Problem::invalid("event", format!("event is one of {}", ALERT_EVENTS.join(", "))))
        } else if let Some(event @ ("run_overdue" | "no_worker" | "clock_drift")) = self.event.as_deref()
            && (self.name.is_some() || self.tag.is_some() || self.owner.is_some())
        {
            Err(Problem::invalid("event", format!("{event} is about no one job, so silence it by line alone")))
        } else if self.note.as_ref().is_some_and(|note| note.len() > NOTE_BYTES) {
            Err(Problem::invalid("note", format!("a note has at most {NOTE_BYTES} bytes")))
        } else if is_narrow == self.everything {
            Err(Problem::invalid("everything", "give either `everything`, or any of line, name, tag, owner and event"))
        } else {
            Ok(())
        }
    }

    fn times(&self, now: Time) -> Result<(Time, Time)> {
        let start = self.starts_at.map_or(now, |at| at.max(now).trunc_subsecs(3));
        if start > now + LONGEST {
            return Err(Problem::invalid("starts_at", "a silence starts within 90 days"));
        }
        let (field, end) = match (&self.duration, self.ends_at) {
            (Some(text), None) => {
                let span = duration::parse(text)
                    .map_err(|error| Problem::invalid("duration", format!("duration: {error}")))?;
                ("duration", start + span)
            }
            (None, Some(end)) => ("ends_at", end.trunc_subsecs(3)),
            _ => return Err(Problem::invalid("duration", "a silence needs either a duration, such as 2h, or ends_at")),
        };
        if end <= start || end > now + LONGEST {
            return Err(Problem::invalid(field, "a silence ends after it starts, and within 90 days from now"));
        }
        Ok((start, end))
    }
}

/// List silences, the latest first
#[utoipa::path(get, path = "/silences", tag = "alerts", params(Which, Paging), responses((status = 200, description = "Silences", body = Page<Silence>)))]
async fn list_silences(Query(which): Query<Which>, lister: Lister) -> Paged<Silence> {
    let (lines, all) = (lister.caller.listing(which.line)?, which.all.unwrap_or_default());
    paged(lister.store.list_silences(lines.as_deref(), all, lister.position()?, lister.limit()?).await?)
}

/// Silence alerts for a time
#[utoipa::path(post, path = "/silences", tag = "alerts", request_body = SilenceFields, responses((status = 201, description = "The silence", body = Silence)))]
async fn create_silence(writer: Writer, Body(fields): Body<SilenceFields>) -> Result<Response> {
    writer.caller.needs(Role::Operator)?;
    match &fields.line {
        Some(line) => writer.caller.needs_line(Role::Operator, line)?,
        None if writer.caller.lines.is_none() => {}
        None => return Err(Problem::forbidden("a silence without a line needs a token for all lines; name a line")),
    }
    fields.check_scope()?;
    let (created_by, created_at) = (writer.caller.name.clone(), writer.store.now().trunc_subsecs(3));
    let (starts_at, ends_at) = fields.times(created_at)?;
    let SilenceFields { line, name, tag, owner, event, note, .. } = fields;
    let mut silence = Silence {
        id: 0,
        line,
        name,
        tag,
        owner,
        event,
        note,
        starts_at,
        ends_at,
        created_by,
        created_at,
        ended_by: None,
    };
    let mut writing = writer.begin().await?;
    if writing.count_silences(silence.line.as_deref()).await? >= MOST_IN_A_LINE {
        let detail =
            format!("a line has at most {MOST_IN_A_LINE} silences; end some, or use one for a tag or an owner");
        return Err(Problem::conflict("too_many_silences", detail));
    }
    silence.id = writing.insert_silence(&silence).await?;
    writer.commit(writing, entry("silence.create", &silence), StatusCode::CREATED, silence).await
}

/// End a silence now
#[utoipa::path(post, path = "/silences/{id}/end", tag = "alerts", params(("id" = u64, Path)), responses((status = 200, description = "The silence", body = Silence)))]
async fn end_silence(writer: Writer, Path(id): Path<u64>) -> Result<Response> {
    writer.caller.needs(Role::Operator)?;
    let mut writing = writer.begin().await?;
    let mut silence = writing.silence(id).await?.ok_or_else(|| Problem::not_found(format_args!("silence {id}")))?;
    if writer.caller.lines.as_ref().is_some_and(|own| silence.line.as_ref().is_none_or(|line| !own.contains(line))) {
        return Err(Problem::forbidden(format!("silence {id} reaches lines that the token is not for")));
    }
    let now = writer.store.now().trunc_subsecs(3);
    if silence.ends_at <= now {
        return Err(Problem::conflict("silence_ended", format!("silence {id} has already ended")));
    }
    writing.end_silence(id, now).await?;
    (silence.ends_at, silence.ended_by) = (now, Some(writer.caller.name.clone()));
    writer.commit(writing, entry("silence.end", &silence), StatusCode::OK, silence).await
}

fn entry(action: &str, silence: &Silence) -> ChangeEntry {
    let parts = [("tag", &silence.tag), ("owner", &silence.owner), ("event", &silence.event), ("note", &silence.note)];
    let parts: String = parts.iter().filter_map(|(key, text)| Some(format!("; {key}: {}", text.as_ref()?))).collect();
    let detail = format!("silence {}, from {} to {}{parts}", silence.id, silence.starts_at, silence.ends_at);
    ChangeEntry {
        action: action.to_owned(),
        line: silence.line.clone(),
        name: silence.name.clone(),
        detail: Some(detail),
    }
}
