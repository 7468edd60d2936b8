//! An address at which executors find an admin, and which keeps what they said.

use std::sync::{Arc, Mutex};

use axum::extract::Path;
use axum::http::HeaderMap;
use axum::{Json, Router, routing};
use serde_json::{Value, json};
use tickline_devstack::testing::eventually;
use tokio_util::task::AbortOnDropHandle;

use super::site::post;
use crate::rig::PATIENCE;

pub(super) struct Relay {
    pub(super) admin: String,
    heard: Arc<Mutex<Vec<(String, Value)>>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Relay {
    /// Accepts any call with the token, as XXL-JOB's admin does. Those of `passed_on`, such as `registry`, it gives to
    /// the first of `admins` that answers, as a load balancer does.
    pub(super) async fn start(token: &str, passed_on: &'static [&str], admins: Vec<String>) -> Self {
        let (heard, token) = (Arc::<Mutex<Vec<_>>>::default(), token.to_owned());
        let kept = heard.clone();
        let answer = move |Path(call): Path<String>, headers: HeaderMap, Json(body): Json<Value>| async move {
            let mut code = headers.get("XXL-JOB-ACCESS-TOKEN").filter(|given| **given == token).map(|_| 200);
            if code.is_some() && passed_on.contains(&call.as_str()) {
                for admin in admins {
                    code = post(&admin, &format!("api/{call}"), &token, &body).await;
                    if code.is_some() {
                        break;
                    }
                }
            }
            if code == Some(200) {
                kept.lock().unwrap().push((call, body));
            }
            Json(json!({"code": code.unwrap_or(500)}))
        };
        let routes = Router::new().route("/xxl-job-admin/api/{call}", routing::post(answer));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let admin = format!("http://{}/xxl-job-admin", listener.local_addr().unwrap());
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Self { admin, heard, _server: AbortOnDropHandle::new(server) }
    }

    /// The bodies of one kind of call, with each result of a batch on its own.
    pub(super) fn heard(&self, call: &str) -> Vec<Value> {
        let heard = self.heard.lock().unwrap();
        let bodies = heard.iter().filter(|(name, _)| name == call).map(|(_, body)| body);
        bodies.flat_map(|body| body.as_array().cloned().unwrap_or_else(|| vec![body.clone()])).collect()
    }

    /// Waits for a body that has the text.
    pub(super) async fn hears(&self, call: &str, text: &str) -> Value {
        let found = async || self.heard(call).into_iter().find(|body| body.to_string().contains(text));
        eventually(&format!("a {call} with `{text}`"), PATIENCE, found).await
    }
}
