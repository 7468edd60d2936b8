//! The HTTP server that `tickline worker` calls. It takes as long as a run's payload says, and notes each call.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use axum::extract::{Path, State};
use axum::routing::post;
use axum::{Json, Router};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::calls::Call;

/// A job's payload.
#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    /// The name under which its calls are noted.
    pub(crate) group: String,
    pub(crate) job: u32,
    pub(crate) millis: u32,
}

#[derive(Deserialize)]
struct Event {
    data: Run,
}

#[derive(Deserialize)]
struct Run {
    key: String,
    payload: Task,
}

#[derive(Clone, Default)]
struct Groups(Arc<Mutex<HashMap<String, Vec<Call>>>>);

impl Groups {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Vec<Call>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the call's place in its group.
    fn note_start(&self, group: &str, call: Call) -> usize {
        let mut groups = self.lock();
        let calls = groups.entry(group.to_owned()).or_default();
        calls.push(call);
        calls.len() - 1
    }

    fn note_end(&self, group: &str, place: usize) {
        if let Some(calls) = self.lock().get_mut(group) {
            calls[place].ended = Some(Utc::now());
        }
    }
}

/// Dropping it closes its port.
pub(crate) struct Endpoint {
    address: SocketAddr,
    groups: Groups,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Endpoint {
    pub(crate) async fn start() -> Result<Self> {
        let (listener, groups) = (TcpListener::bind("127.0.0.1:0").await?, Groups::default());
        let address = listener.local_addr()?;
        let router: Router = Router::new().route("/{worker}", post(handle)).with_state(groups.clone());
        let server = tokio::spawn(axum::serve(listener, router).into_future());
        Ok(Self { address, groups, _server: AbortOnDropHandle::new(server) })
    }

    /// Each worker has its own, so that a call tells who made it.
    pub(crate) fn url(&self, worker: usize) -> String {
        format!("http://{}/{worker}", self.address)
    }

    pub(crate) fn calls(&self, group: &str) -> Vec<Call> {
        self.groups.lock().get(group).cloned().unwrap_or_default()
    }

    pub(crate) fn all_calls(&self) -> Vec<Call> {
        self.groups.lock().values().flatten().cloned().collect()
    }
}

async fn handle(State(groups): State<Groups>, Path(worker): Path<usize>, Json(event): Json<Event>) {
    let Run { key, payload: Task { group, job, millis } } = event.data;
    let place = groups.note_start(&group, Call { key, job, worker, started: Utc::now(), ended: None });
    tokio::time::sleep(Duration::from_millis(millis.into())).await;
    groups.note_end(&group, place);
}
