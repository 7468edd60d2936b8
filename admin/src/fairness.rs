//! Shares the API's few connections among writers, so that those who wait for a locked row hold up nobody else.
//!
//! A write waits here, where it costs no connection, until few enough others are at work on the same thing.
//! So does work on a whole job file, which needs much memory: each caller gets one at a time, and all callers two.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{MatchedPath, RawPathParams, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use serde_json::Value;
use tickline_store::API_CONNECTIONS;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::access::Caller;
use crate::api::body;
use crate::problem::{Problem, Result};

/// Writes to one row wait for each other in the database anyway.
const ON_ONE_ROW: usize = 1;
const ON_ONE_LINE: usize = 2;
/// One connection is always left for reads, among which is the check of every token.
const IN_ALL: usize = API_CONNECTIONS as usize - 1;
const LONGEST_WAIT: Duration = Duration::from_secs(8);

/// A queue for each thing that is being written to, by as much of its address as the writers in it share.
#[derive(Clone, Default)]
pub(crate) struct Queues(Arc<Mutex<HashMap<Vec<String>, Weak<Semaphore>>>>);

impl Queues {
    fn of(&self, address: &[String], at_once: usize) -> Arc<Semaphore> {
        let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        queues.get(address).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::new(Semaphore::new(at_once));
            queues.retain(|_, queue| queue.strong_count() > 0);
            queues.insert(address.to_vec(), Arc::downgrade(&queue));
            queue
        })
    }

    /// The narrowest queue comes first, so that whoever waits in it takes no place in the wider ones.
    async fn enter(&self, address: &[String; 3]) -> Vec<OwnedSemaphorePermit> {
        let mut permits = Vec::new();
        for (shared, at_once) in [(3, ON_ONE_ROW), (2, ON_ONE_LINE), (0, IN_ALL)] {
            permits.extend(self.of(&address[..shared], at_once).acquire_owned().await.ok());
        }
        permits
    }
}

pub(crate) async fn queue_writes(
    State(queues): State<Queues>,
    caller: Caller,
    route: MatchedPath,
    params: Result<RawPathParams, RawPathParamsRejection>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let is_for_a_file = body::is_for_a_file(request.uri());
    if request.method().is_safe() && !is_for_a_file {
        return Ok(next.run(request).await);
    }
    let (parts, body) = request.into_parts();
    let body = body::read(&parts, body).await?;
    let address = if is_for_a_file {
        ["files".to_owned(), String::new(), caller.id]
    } else {
        address(&route, params.ok(), &body)
    };
    let busy = |_| Problem::conflict("busy", "earlier calls are still waiting for what this call needs; try again");
    let permits = tokio::time::timeout(LONGEST_WAIT, queues.enter(&address)).await.map_err(busy)?;
    // In a task, so that a caller who hangs up keeps its place for as long as the database works for it.
    let write = tokio::spawn(async move {
        let _permits = permits;
        next.run(Request::from_parts(parts, Body::from(body))).await
    });
    write.await.map_err(Problem::internal)
}

/// What a write is for: a kind of thing such as `jobs`, a line and a name. A part that the call lacks is empty.
fn address(route: &MatchedPath, params: Option<RawPathParams>, body: &[u8]) -> [String; 3] {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let field = |wanted: &str| {
        let in_path = params.iter().flatten().find(|(name, _)| *name == wanted).map(|(_, value)| value);
        in_path.or(body[wanted].as_str())
    };
    let kind = route.as_str().trim_start_matches("/api/v1/").split('/').next();
    let line = field("line").or_else(|| Some(tickline_schemas::key::job(field("key")?)?.0));
    [kind, line, field("name").or(field("key"))].map(|part| part.unwrap_or_default().to_owned())
}
