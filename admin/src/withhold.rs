//! Keeps payloads, and all that may quote them, from a token that is denied them.
//!
//! It works on the JSON of every answer, by the names of its fields, so a new route needs nothing of its own. A field
//! that is withheld is left out, and its object lists it under `withheld`. One that is null stays.
//!
//! A job file is one text, so the routes that take and give one leave payloads out themselves.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::Response;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tickline_core::definition::Definition;
use tickline_store::admin::StoredJob;

use crate::access::Caller;
use crate::api::body;
use crate::problem::{Problem, Result};

pub(crate) const WITHHELD: &str = "withheld";
/// Withheld wherever they are, also in the plural and as the last word of a name.
const USERS_DATA: [&str; 5] = ["payload", "script", "result", "checkpoint", "log"];
/// What a handler has written, in an object that has one of [`OF_A_RUN`].
const HANDLERS_WORDS: [&str; 3] = ["error", "cause", "text"];
const OF_A_RUN: [&str; 3] = ["key", "run_key", "delivery"];
/// The schemas of the objects that can have a field withheld, each with those of them that it otherwise always has.
const SCHEMAS: [(&str, &[&str]); 11] = [
    ("Alert", &[]),
    ("Attempt", &[]),
    ("DeadLetterGroup", &[]),
    ("Job", &[]),
    ("JobVersion", &[]),
    ("Log", &["text"]),
    ("Request", &[]),
    ("Run", &[]),
    ("RunProgress", &[]),
    ("RunSummary", &[]),
    ("Why", &["explanation"]),
];

/// Values stay as their text, so that no number is rounded.
type Object = BTreeMap<String, Box<RawValue>>;

pub(crate) async fn payloads(caller: Caller, request: Request, next: Next) -> Result<Response> {
    if caller.payloads {
        return Ok(next.run(request).await);
    }
    let (mut parts, body) = next.run(without_overwriting(request).await?).await.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.map_err(Problem::internal)?;
    if body.is_empty() {
        return Ok(Response::from_parts(parts, Body::empty()));
    }
    let unreadable = |_| Problem::forbidden("this answer may hold payloads, and the token is denied them");
    let answer = withhold("", serde_json::from_slice(&body).map_err(unreadable)?).map_err(Problem::internal)?;
    parts.headers.remove(header::CONTENT_LENGTH);
    Ok(Response::from_parts(parts, Body::from(answer.get().to_owned())))
}

/// Makes the `schemas` of the OpenAPI document say what [`payloads`] does. A page has its own copy of its items' schema.
pub(crate) fn describe(schemas: &mut Value) {
    let about = "The fields that are left out, because the token is denied payloads.";
    let list = json!({ "type": "array", "items": { "type": "string" }, "description": about });
    for (name, always) in SCHEMAS {
        for pointer in [format!("/{name}"), format!("/Page_{name}/properties/items/items")] {
            let Some(schema) = schemas.pointer_mut(&pointer) else { continue };
            let own = if schema.get("allOf").is_some() { &mut schema["allOf"][1] } else { schema };
            own["properties"][WITHHELD] = list.clone();
            if let Some(required) = own.get_mut("required").and_then(Value::as_array_mut) {
                required.retain(|field| always.iter().all(|always| field != always));
            }
        }
    }
}

/// `new` as it may replace a job: a caller who could not see its payload and script leaves them as they are.
pub(crate) fn keep_unseen(caller: &Caller, old: Option<&StoredJob>, new: Definition) -> Definition {
    match old.filter(|_| !caller.payloads).map(|old| old.definition.clone()) {
        Some(Definition { payload, script, .. }) => Definition { payload, script, ..new },
        None => new,
    }
}

/// Refuses a change to users' data, without looking whether it differs, which would confirm a guess. A `POST` may
/// bring its own, as it makes something new. What was read can be sent back, `withheld` and all.
async fn without_overwriting(request: Request) -> Result<Request> {
    if !matches!(*request.method(), Method::PUT | Method::PATCH) {
        return Ok(request);
    }
    let (parts, body) = request.into_parts();
    let body = body::read(&parts, body).await?;
    let Ok(mut fields) = serde_json::from_slice::<Object>(&body) else {
        return Ok(Request::from_parts(parts, Body::from(body)));
    };
    let changes = |value: &RawValue| parts.method == Method::PATCH || !is_null(value);
    if let Some((field, _)) = fields.iter().find(|(field, value)| is_users_data(field) && changes(value)) {
        let detail = format!("the token is denied payloads, so it cannot change {field}; leave that field out");
        return Err(Problem { field: Some(field.clone()), ..Problem::forbidden(detail) });
    }
    fields.remove(WITHHELD);
    Ok(Request::from_parts(parts, Body::from(serde_json::to_vec(&fields).map_err(Problem::internal)?)))
}

/// `value` is that of the field `name`, or an item of it.
fn withhold(name: &str, value: Box<RawValue>) -> serde_json::Result<Box<RawValue>> {
    match value.get().as_bytes().first() {
        Some(b'[') => {
            let items: Vec<Box<RawValue>> = serde_json::from_str(value.get())?;
            to_raw_value(&items.into_iter().map(|item| withhold(name, item)).collect::<Result<Vec<_>, _>>()?)
        }
        Some(b'{') => {
            let fields: Object = serde_json::from_str(value.get())?;
            let withheld: Vec<String> =
                fields.keys().filter(|field| is_secret(name, &fields, field)).cloned().collect();
            let mut shown = Object::new();
            for (field, value) in fields.into_iter().filter(|(field, _)| !withheld.contains(field)) {
                let value = withhold(&field, value)?;
                shown.insert(field, value);
            }
            if !withheld.is_empty() {
                shown.insert(WITHHELD.to_owned(), to_raw_value(&withheld)?);
            }
            to_raw_value(&shown)
        }
        _ => Ok(value),
    }
}

/// Whether to withhold `field` of `object`, which is called `name`.
fn is_secret(name: &str, object: &Object, field: &str) -> bool {
    let has = |field: &str| object.get(field).is_some_and(|value| !is_null(value));
    let is_of_a_run = OF_A_RUN.into_iter().any(has);
    // Numbers and flags, such as a line's `track_results`, quote nothing; but a payload can be a number.
    let is_setting = field.ends_with('s') && !object[field].get().starts_with(['"', '[', '{']);
    has(field)
        && match field {
            "note" => name == "progress",
            "explanation" => is_of_a_run && object.get("ok").is_none_or(|ok| ok.get() != "true"),
            _ => {
                (is_users_data(field.trim_end_matches('s')) && !is_setting)
                    || (is_of_a_run && HANDLERS_WORDS.contains(&field))
            }
        }
}

fn is_users_data(field: &str) -> bool {
    field.rsplit('_').next().is_some_and(|word| USERS_DATA.contains(&word))
}

fn is_null(value: &RawValue) -> bool {
    value.get() == "null"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_data_is_withheld_at_any_depth_and_all_else_keeps_its_text() {
        for (answer, shown) in [
            (r#"{"id":18446744073709551617,"payload":7}"#, r#"{"id":18446744073709551617,"withheld":["payload"]}"#),
            (r#"{"payload":null,"payloads":false,"track_results":true}"#, ""),
            (r#"[{"a":{"workflow_payload":"x"}}]"#, r#"[{"a":{"withheld":["workflow_payload"]}}]"#),
            (r#"{"parent_results":{"a":1}}"#, r#"{"withheld":["parent_results"]}"#),
            (r#"{"error":"no such zone","name":"j","note":"mine"}"#, ""),
            (r#"{"error":"x","key":"k"}"#, r#"{"key":"k","withheld":["error"]}"#),
            (r#"{"progress":{"done":1,"note":"x"}}"#, r#"{"progress":{"done":1,"withheld":["note"]}}"#),
        ] {
            let withheld = withhold("", RawValue::from_string(answer.to_owned()).unwrap()).unwrap();
            assert_eq!(withheld.get(), if shown.is_empty() { answer } else { shown });
        }
    }
}
