//! The few clients through which consumer groups' offsets are read.
//!
//! librdkafka reads them only through a client of that very group, which costs threads and connections. Its admin call
//! for any group crashes the process when the coordinator has moved, or when its connection is cut in mid-request.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::inspector::{Inspector, TIMEOUT};
use crate::{Error, Settings, blocking, close_in_background, lock};

/// Those that are in use, kept, and still closing.
const MOST_CLIENTS: usize = 5;
const MOST_KEPT: usize = 3;
const KEPT_FOR: Duration = Duration::from_secs(60);

pub(crate) struct GroupClients {
    places: Arc<Semaphore>,
    /// The one that was used last comes first.
    kept: Mutex<Vec<GroupClient>>,
}

struct GroupClient {
    inspector: Inspector,
    group: String,
    used_at: Instant,
    // Declared after the client, and so given back once that has closed.
    _place: OwnedSemaphorePermit,
}

impl Default for GroupClients {
    fn default() -> Self {
        Self { places: Arc::new(Semaphore::new(MOST_CLIENTS)), kept: Mutex::default() }
    }
}

impl GroupClients {
    pub(crate) async fn ask<T: Send + 'static>(
        self: Arc<Self>,
        settings: Settings,
        group: String,
        question: impl FnOnce(&Inspector) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let kept = lock(&self.kept).extract_if(.., |client| client.group == group).next();
        let client = match kept {
            Some(client) => client,
            None => {
                let place = tokio::time::timeout(TIMEOUT, self.places.clone().acquire_owned()).await;
                let busy =
                    || Error::transient(format!("cannot ask about group {group}: earlier questions are unanswered"));
                let _place = place.ok().and_then(Result::ok).ok_or_else(busy)?;
                let open = move || {
                    let inspector = Inspector::new(&settings, Some(&group))?;
                    Ok(GroupClient { inspector, group, used_at: Instant::now(), _place })
                };
                blocking(open).await?
            }
        };
        blocking(move || {
            let answer = client.inspector.answer(question);
            match answer {
                Ok(_) => lock(&self.kept).insert(0, GroupClient { used_at: Instant::now(), ..client }),
                Err(_) => close_in_background(client),
            }
            self.close_unused();
            answer
        })
        .await
    }

    pub(crate) fn close_unused(&self) {
        let mut kept = lock(&self.kept);
        let fresh = kept.iter().take(MOST_KEPT).take_while(|client| client.used_at.elapsed() < KEPT_FOR).count();
        kept.drain(fresh..).for_each(close_in_background);
    }
}

impl Drop for GroupClients {
    fn drop(&mut self) {
        lock(&self.kept).drain(..).for_each(close_in_background);
    }
}
