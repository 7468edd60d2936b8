//! The routes of XXL-JOB's admin that executors call.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Request, State};
use axum::routing::post;
use axum::{Json, Router};
use chrono::Utc;
use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::networks::base_url;
use super::state::{Cause, End, LOG_IDS, Note};
use super::wire::{BODY_BYTES, Callback, FAILED, OK, Registration};
use super::{Shared, token};

/// No executor waits longer for its answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// Why a call failed. One that is the caller's fault has a reason for the metric.
struct Fault(Option<&'static str>, String);

pub(super) fn routes(bridge: Arc<Shared>) -> Router {
    Router::new()
        .route("/api/{route}", post(answer))
        .route("/xxl-job-admin/api/{route}", post(answer))
        .with_state(bridge)
}

async fn answer(State(bridge): State<Arc<Shared>>, Path(route): Path<String>, request: Request) -> Json<Value> {
    let late = |_| Err(Fault(None, "the call took too long; see whether the bridge reaches Kafka".into()));
    let Err(Fault(reason, why)) = timeout(PATIENCE, serve(&bridge, &route, request)).await.unwrap_or_else(late) else {
        return Json(json!({ "code": OK, "msg": null }));
    };
    reason.inspect(|reason| bridge.metrics.refused(reason));
    tracing::warn!(reason, why, "refused a call");
    Json(json!({ "code": FAILED, "msg": why }))
}

async fn serve(bridge: &Arc<Shared>, route: &str, request: Request) -> Result<(), Fault> {
    let given = request.headers().get(token::HEADER).and_then(|value| value.to_str().ok());
    if !given.is_some_and(|given| bridge.options.token.is(given)) {
        return Err(Fault(Some("token"), "the access token is wrong; it must be the bridge's --access-token".into()));
    }
    let body = axum::body::to_bytes(request.into_body(), BODY_BYTES).await;
    let body = body.map_err(|_| Fault(Some("body"), "the request broke off, or has over 16 MiB".into()))?;
    let body = String::from_utf8_lossy(&body);
    match route {
        "registry" | "registryRemove" => {
            let Registration { registry_key: app, registry_value: address } = parse(&body)?;
            let (forwarding, name, whole) = (bridge.clone(), route.to_owned(), parse::<Box<RawValue>>(&body)?);
            // The executor will register again, so it need not wait for an admin that may be down.
            tokio::spawn(async move {
                if let Err(Fault(_, why)) = forward(&forwarding, &name, &whole).await {
                    tracing::warn!(why, "a registration was not passed on");
                }
            });
            let (app, address) = (app.trim().to_owned(), address.trim().to_owned());
            if route == "registry" { register(bridge, app, address).await } else { remove(bridge, app, address).await }
        }
        "callback" => take_results(bridge, parse(&body)?).await,
        _ => Err(Fault(Some("body"), "the bridge serves only registry, registryRemove and callback".into())),
    }
}

fn parse<T: DeserializeOwned>(body: &str) -> Result<T, Fault> {
    // The library's own text could quote a handler's result.
    let wrong = |error: serde_json::Error| format!("the request is not XXL-JOB's, at column {}", error.column());
    serde_json::from_str(body).map_err(|error| Fault(Some("body"), wrong(error)))
}

async fn register(bridge: &Shared, app: String, address: String) -> Result<(), Fault> {
    bridge.options.apps.line_of(&app).map_err(|why| Fault(Some("app"), why))?;
    let checked = async { bridge.options.networks.check_fully(&base_url(&address)?).await };
    checked.await.map_err(|error| Fault(Some("address"), format!("an executor of {app:?}: {error:#}")))?;
    let (refusal, is_known) =
        bridge.board.read(|state| (state.registry.refusal(&app, &address), state.registry.has(&address)));
    if let Some(why) = refusal {
        return Err(Fault(Some("app"), why));
    }
    let at = Utc::now().timestamp_millis();
    bridge.board.write(Note::Registered { app: app.clone(), address: address.clone(), at }).await;
    if !is_known {
        tracing::info!(app, address, "an executor has registered");
    }
    Ok(())
}

async fn remove(bridge: &Shared, app: String, address: String) -> Result<(), Fault> {
    if bridge.options.apps.line_of(&app).is_ok() && base_url(&address).is_ok() {
        bridge.board.write(Note::Removed { app: app.clone(), address: address.clone() }).await;
        tracing::info!(app, address, "an executor has left");
    }
    Ok(())
}

/// Succeeds only once every result is safe, as the executor then forgets them.
async fn take_results(bridge: &Shared, results: Vec<Box<RawValue>>) -> Result<(), Fault> {
    let (mut notes, mut foreign) = (Vec::new(), Vec::new());
    for raw in results {
        let result: Callback = parse(raw.get())?;
        if LOG_IDS.contains(&result.log_id) {
            let verdict = result.verdict();
            let end = if verdict.is_loss() { End::Cut(Cause::Lost) } else { End::Result(verdict) };
            notes.push(Note::Ended { log_id: result.log_id, end });
        } else {
            foreign.push(raw);
        }
    }
    join_all(notes.into_iter().map(|note| bridge.board.write(note))).await;
    if foreign.is_empty() { Ok(()) } else { forward(bridge, "callback", &foreign).await }
}

async fn forward(bridge: &Shared, route: &str, body: &impl serde::Serialize) -> Result<(), Fault> {
    let Some(admin) = &bridge.options.forward_to else { return Ok(()) };
    let told = bridge.admin.tell(admin, &format!("api/{route}"), body).await;
    told.map_err(|error| Fault(None, format!("cannot pass it on to XXL-JOB's admin: {error:#}")))
}
