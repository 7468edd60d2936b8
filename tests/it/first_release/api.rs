//! A client of the first release calls each of its routes, and gets the answer that its OpenAPI document promised.

use std::collections::BTreeSet;

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tickline_devstack::testing::{eventually, unique};
use tickline_worker::Context;

use crate::operate::{address, tickline};
use crate::rig::{PATIENCE, Rig, Running};

pub(super) fn frozen_document() -> Value {
    serde_json::from_str(include_str!("frozen/openapi.json")).unwrap()
}

/// Each method and route.
pub(super) fn operations(document: &Value) -> BTreeSet<(String, String)> {
    let routes = document["paths"].as_object().unwrap().iter();
    routes
        .flat_map(|(route, item)| item.as_object().unwrap().keys().map(|verb| (verb.clone(), route.clone())))
        .collect()
}

pub(super) fn resolved<'a>(document: &'a Value, schema: &'a Value) -> &'a Value {
    schema["$ref"].as_str().map_or(schema, |place| document.pointer(&place[1..]).unwrap())
}

/// Whether `value` has the fields and the types of `schema`. It may have more fields.
fn fits(document: &Value, schema: &Value, value: &Value) -> bool {
    let schema = resolved(document, schema);
    let list = |key: &str| schema[key].as_array().map_or(&[][..], Vec::as_slice);
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let mut fields = value.as_object().into_iter().flatten();
    (schema["type"].is_null() || schema["type"] == kind || list("type").contains(&kind.into()))
        && (list("enum").is_empty() || list("enum").contains(value))
        && (list("oneOf").is_empty() || list("oneOf").iter().any(|choice| fits(document, choice, value)))
        && list("allOf").iter().all(|part| fits(document, part, value))
        && list("required").iter().all(|field| value.get(field.as_str().unwrap()).is_some())
        && fields.all(|(name, field)| fits(document, &schema["properties"][name], field))
        && value.as_array().into_iter().flatten().all(|item| fits(document, &schema["items"], item))
}

struct Client {
    http: reqwest::Client,
    address: String,
    token: String,
    document: Value,
    uncalled: BTreeSet<(String, String)>,
}

impl Client {
    /// `call` is such as `GET /jobs?line=shop`.
    async fn call(&mut self, call: &str, body: Option<Value>, expected: u16) -> Value {
        let (method, target) = call.split_once(' ').unwrap();
        let (url, key) = (format!("http://{}/api/v1{target}", self.address), unique("call"));
        let answer = eventually(call, PATIENCE, async || {
            let request = self.http.request(method.parse().unwrap(), &url).bearer_auth(&self.token);
            let request = if method == "GET" { request } else { request.header("Idempotency-Key", &key) };
            let answer = body.iter().fold(request, reqwest::RequestBuilder::json).send().await.unwrap();
            // On a slow machine a service can hold a row for long, and the manual says to try again.
            (![409, 503].contains(&answer.status().as_u16())).then_some(answer)
        })
        .await;
        let (status, text) = (answer.status().as_u16(), answer.text().await.unwrap());
        assert_eq!(status, expected, "{call}: {text}");

        let operation = (method.to_lowercase(), self.route_of(target));
        let responses = &self.document["paths"][&operation.1][&operation.0]["responses"];
        let promised = &responses[if status < 400 { status.to_string() } else { "default".into() }];
        assert!(promised.is_object(), "{call} never answered {status}");
        self.uncalled.remove(&operation);
        let Some(content) = promised["content"].as_object() else { return Value::Null };
        let value: Value = serde_json::from_str(&text).unwrap();
        assert!(fits(&self.document, &content.values().next().unwrap()["schema"], &value), "{call}: {text}");
        assert_ne!(value["items"], json!([]), "{call}: an empty list shows no fields");
        value
    }

    fn route_of(&self, target: &str) -> String {
        let path: Vec<&str> = target.split('?').next().unwrap().split('/').collect();
        let mut routes = self.document["paths"].as_object().unwrap().keys();
        let route = routes.find(|route| {
            let parts: Vec<&str> = route.strip_prefix("/api/v1").unwrap().split('/').collect();
            parts.len() == path.len() && parts.iter().zip(&path).all(|(part, is)| part == is || part.starts_with('{'))
        });
        route.unwrap_or_else(|| panic!("the first release had no {target}")).clone()
    }

    async fn get(&mut self, target: &str) -> Value {
        self.call(&format!("GET {target}"), None, 200).await
    }
}

async fn define(client: &mut Client) {
    let days = json!({"weekdays": ["mon", "tue"], "days": [{"day": "2037-01-05", "working": false}]});
    client.call("PUT /calendars/office", Some(days), 200).await;
    client.call("PUT /limits/billing?handler=sms", Some(json!({"rate": 5, "per": "1m", "burst": 2})), 200).await;
    // The manual's own example.
    let nightly = json!({"line": "billing", "name": "nightly", "handler": "report", "schedule": "0 2 * * *"});
    client.call("POST /jobs", Some(nightly), 201).await;
    client.call("POST /jobs/billing/nightly/pause", None, 200).await;
    let once = json!({"handler": "report", "run_at": "2020-01-01T00:00:00Z", "shards": 2, "payload": {"pages": 3}});
    client.call("PUT /jobs/billing/once", Some(once), 201).await;
    client.call("PUT /jobs/billing/after", Some(json!({"handler": "report", "depends_on": ["nightly"]})), 201).await;
    client.call("PUT /jobs/billing/bad", Some(json!({"handler": "fail", "run_at": "2020-01-01T00:00:00Z"})), 201).await;
    client.call("PATCH /lines/billing", Some(json!({"retention": "36500d"})), 200).await;
}

const ONCE: &str = "/runs/billing%2Fonce@2020-01-01T00:00:00.000Z";
const BAD: &str = "/runs/billing%2Fbad@2020-01-01T00:00:00.000Z";

async fn read(client: &mut Client) {
    for target in [
        "/me",
        "/tokens?limit=1",
        "/changes?line=billing&name=nightly",
        "/calendars",
        "/calendars/office",
        "/limits?line=billing",
        "/lines",
        "/lines/billing",
        "/stats?line=billing&window=6h",
        "/workflows?line=billing",
        "/jobs?line=billing&prefix=night&paused=true",
        "/jobs/billing/once/versions",
        "/jobs/billing/bad/why",
        "/jobs/billing/after/workflow",
        "/dead-letters?line=billing&name=bad",
        "/runs?line=billing&name=once&state=succeeded",
    ] {
        client.get(target).await;
    }
    assert_eq!(client.get(ONCE).await["payload"], json!({"pages": 3}));
    client.get(&format!("{ONCE}/children")).await;
    client.get(&format!("{BAD}/attempts")).await;
    assert!(client.get(&format!("{BAD}/logs")).await["items"][0]["text"].as_str().unwrap().contains("trying"));
    let preview = "/schedule-preview?schedule=0+2+*+*+*&calendar=office&after=2037-01-01T00:00:00Z&count=1";
    assert!(client.get(preview).await["times"][0].as_str().unwrap().starts_with("2037-01-06T02:00:00"));
    let cursor = client.get("/jobs?limit=1").await["next_cursor"].as_str().unwrap().to_owned();
    assert_eq!(client.get(&format!("/jobs?limit=1&cursor={cursor}")).await["items"][0]["name"], "bad");
    assert_eq!(client.call("GET /jobs/billing/none", None, 404).await["code"], "not_found");
}

async fn act(client: &mut Client) {
    client.call("POST /jobs/billing/once/run", None, 202).await;
    client.call(&format!("POST {BAD}/retry"), None, 202).await;
    client.call(&format!("POST {BAD}/cancel"), None, 202).await;
    client.call("POST /dead-letters/replay", Some(json!({"line": "billing", "name": "bad"})), 202).await;
    let backfill = json!({"line": "billing", "name": "nightly", "action": "backfill",
        "from_at": "2020-01-01T00:00:00Z", "to_at": "2020-01-02T00:00:00Z"});
    let request = client.call("POST /requests", Some(backfill), 202).await;
    client.get(&format!("/requests/{}", request["id"])).await;
    client.get("/requests?line=billing").await;

    let patch = json!({"timeout": "5m", "owner": null});
    client.call("PATCH /jobs/billing/nightly", Some(patch), 200).await;
    client.call("POST /jobs/billing/nightly/resume", None, 200).await;
    assert_eq!(client.get("/jobs/billing/nightly").await["timeout"], "5m");
    let wrong = client.call("PATCH /jobs/billing/nightly", Some(json!({"timeout": "soon"})), 422).await;
    assert_eq!((&wrong["code"], &wrong["field"]), (&json!("invalid"), &json!("timeout")));
    client.call("POST /lines/billing/pause", None, 200).await;
    client.call("POST /lines/billing/resume", None, 200).await;
    client.call("POST /tokens", Some(json!({"name": "ci", "role": "operator", "lines": ["billing"]})), 201).await;
    let worker = client.get("/workers?line=billing&all=true").await["items"][0]["id"].as_str().unwrap().to_owned();
    client.call(&format!("POST /workers/billing/{worker}/drain"), None, 202).await;
    for target in ["/tokens/ci", "/jobs/billing/after", "/limits/billing?handler=sms", "/calendars/office"] {
        client.call(&format!("DELETE {target}"), None, 204).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_route_answers_as_it_did() {
    let (rig, document) = (Rig::new().await, frozen_document());
    rig.sql("INSERT INTO tickline_lines (line, partitions, retention) VALUES ('billing', 1, '36500d')").await;
    let server = rig.serve(&[]);
    let worker = rig.worker("billing").handler("report", async |_: Context, _: IgnoredAny| anyhow::Ok(12));
    let _worker = Running::start(worker.handler("fail", async |run: Context, _: IgnoredAny| {
        run.log("trying");
        Err::<(), _>(anyhow::anyhow!("the bank is down"))
    }));
    let mut client = Client {
        http: reqwest::Client::builder().no_proxy().build().unwrap(),
        address: address(&server).await,
        token: tickline(&rig, &["token", "create", "owner"]).await.success().trim().to_owned(),
        uncalled: operations(&document),
        document,
    };
    define(&mut client).await;
    let ends = "SELECT name, state FROM tickline_run_history WHERE name IN ('bad', 'once') AND kind = 'job' ORDER BY 1";
    rig.until(ends, "bad failed, once succeeded").await;
    rig.until("SELECT COUNT(*) FROM tickline_jobs WHERE state = 'new'", "0").await;
    read(&mut client).await;
    act(&mut client).await;
    assert_eq!(client.uncalled, BTreeSet::new());
}
