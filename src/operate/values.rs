//! Reads the values of arguments.

use chrono::{DateTime, NaiveDate, NaiveTime, SubsecRound, Utc};
use serde_json::value::RawValue;
use tickline_admin::OfJob;
use tickline_core::definition::JobId;
use tickline_core::{Time, duration};
use tickline_jobfile::input::Input;

pub(super) fn job(text: &str) -> Result<JobId, String> {
    match text.split_once('/') {
        Some((line, name)) if !line.is_empty() && !name.is_empty() => Ok(JobId::new(line, name)),
        _ => Err("name a job as LINE/NAME, such as billing/nightly".to_owned()),
    }
}

/// A line, or one of its jobs.
pub(super) fn scope(text: &str) -> Result<OfJob, String> {
    let (line, name) = text.split_once('/').unwrap_or((text, ""));
    Ok(OfJob { line: Some(line.to_owned()), name: Some(name.to_owned()).filter(|name| !name.is_empty()) })
}

/// To the millisecond.
pub(super) fn time(text: &str) -> Result<Time, String> {
    let span = |text| duration::parse(text).map_err(|error| error.to_string());
    let time = match (text.strip_prefix('+'), text.strip_prefix('-'), text.parse::<NaiveDate>()) {
        _ if text == "now" => Utc::now(),
        (Some(ahead), ..) => Utc::now() + span(ahead)?,
        (_, Some(ago), _) => Utc::now() - span(ago)?,
        (.., Ok(day)) => day.and_time(NaiveTime::MIN).and_utc(),
        _ => DateTime::parse_from_rfc3339(text)
            .map_err(|_| "write a time as 2027-03-01T09:00:00Z, 2027-03-01 (midnight UTC), now, +30m or -2h")?
            .to_utc(),
    };
    Ok(time.trunc_subsecs(3))
}

/// JSON, or `@FILE` for a file of it.
pub(super) fn json(text: &str) -> Result<Box<RawValue>, String> {
    RawValue::from_string(self::text(text)?)
        .map_err(|error| format!("it is not JSON ({error}); a string needs its own quotes"))
}

/// Text, or `@FILE` for a file of it, which is read as a job file is.
pub(super) fn text(text: &str) -> Result<String, String> {
    match text.strip_prefix('@') {
        Some(path) => Input::open(path.as_ref()).map(|input| input.text).map_err(|error| format!("{error:#}")),
        None => Ok(text.to_owned()),
    }
}
