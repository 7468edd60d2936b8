//! Holds answers against the OpenAPI document, from which clients' types are generated.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio::sync::OnceCell;

use crate::support::{Answer, Api, send};

static DOCUMENT: OnceCell<Value> = OnceCell::const_new();

/// `route` is as for [`Api::request`]. One that the document lacks is passed over.
pub(crate) async fn check(api: &Api, route: &str, answer: &Answer) {
    let document = DOCUMENT.get_or_init(async || send(api.request("GET /api/openapi.json", "")).await.json).await;
    let (method, path) = route.split('?').next().unwrap().split_once(' ').unwrap();
    let path: Vec<&str> = path.trim_start_matches("/api/v1/").split('/').collect();
    let is_its = |template: &str| {
        let template: Vec<&str> = template.trim_start_matches("/api/v1/").split('/').collect();
        template.len() == path.len() && template.iter().zip(&path).all(|(a, b)| a == b || a.starts_with('{'))
    };
    let methods = document["paths"].as_object().unwrap().iter().find(|(template, _)| is_its(template));
    let Some(operation) = methods.and_then(|(_, methods)| methods.get(method.to_lowercase())) else { return };
    let status = if answer.status < 300 { answer.status.to_string() } else { "default".to_owned() };
    let response = operation["responses"].get(&status).unwrap_or_else(|| panic!("{route} does not list {status}"));
    let fault = match response["content"].as_object().and_then(|kinds| kinds.values().next()) {
        Some(content) => fault(document, &content["schema"], &answer.json),
        None => (!answer.text.is_empty()).then(|| "it has a body".to_owned()),
    };
    assert_eq!(fault, None, "{route} answers otherwise than the document says: {:.2000}", answer.text);
}

fn resolved<'a>(document: &'a Value, schema: &'a Value) -> &'a Value {
    schema["$ref"].as_str().map_or(schema, |path| document.pointer(&path[1..]).expect(path))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The schema, and all that it is made of.
fn parts<'a>(document: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let schema = resolved(document, schema);
    items(&schema["allOf"]).flat_map(|part| parts(document, part)).chain([schema]).collect()
}

fn fault(document: &Value, schema: &Value, value: &Value) -> Option<String> {
    if schema.get("not").is_some_and(|excluded| fault(document, excluded, value).is_none()) {
        return Some(format!("is {value}"));
    }
    let schema = resolved(document, schema);
    if let Some(choices) = schema["oneOf"].as_array() {
        let faults = Vec::from_iter(choices.iter().filter_map(|one| fault(document, one, value)));
        return match choices.len() - faults.len() {
            0 => Some(faults.join(", and ")),
            1 => None,
            _ => Some("fits more than one of its choices".to_owned()),
        };
    }
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let parts = parts(document, schema);
    let mut kinds = parts.iter().filter_map(|part| part.get("type"));
    if kinds.any(|kinds| kinds != kind && items(kinds).all(|one| one != kind)) {
        return Some(format!("is of the type {kind}"));
    } else if schema.get("enum").is_some() && items(&schema["enum"]).all(|word| word != value) {
        return Some(format!("is {value}"));
    } else if let Some(item) = schema.get("items") {
        return items(value).find_map(|one| fault(document, item, one));
    }
    let fields = value.as_object()?;
    let known = BTreeMap::from_iter(parts.iter().filter_map(|part| part["properties"].as_object()).flatten());
    let mut required = parts.iter().flat_map(|part| items(&part["required"])).filter_map(Value::as_str);
    if let Some(absent) = required.find(|field| !fields.contains_key(*field)) {
        return Some(format!("lacks {absent}"));
    }
    fields.iter().find_map(|(field, value)| match known.get(field).copied().or(schema.get("additionalProperties")) {
        Some(schema) => fault(document, schema, value).map(|fault| format!("{field} {fault}")),
        None => (!known.is_empty()).then(|| format!("has {field}")),
    })
}

#[tokio::test]
async fn an_idempotency_key_is_taken_at_just_the_lengths_that_the_document_gives() {
    let api = Api::start().await;
    let document = send(api.request("GET /api/openapi.json", "")).await.json;
    let parameters = &document["paths"]["/api/v1/tokens/{name}"]["delete"]["parameters"];
    let schema = &items(parameters).find(|parameter| parameter["name"] == "Idempotency-Key").unwrap()["schema"];
    let [shortest, longest] = ["minLength", "maxLength"].map(|bound| schema[bound].as_u64().unwrap() as usize);
    for (length, status) in [(shortest - 1, 400), (shortest, 404), (longest, 404), (longest + 1, 400)] {
        let request = api.request("DELETE tokens/none", "").bearer_auth(&api.token);
        assert_eq!(send(request.header("idempotency-key", "k".repeat(length))).await.status, status, "{length}");
    }
}
