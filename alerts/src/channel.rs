//! Where a route's messages go.

use std::time::Duration;

use tickline_schemas::limits::cut_text;

use crate::http::Endpoint;
use crate::mail::Mailer;
use crate::news::Message;
use crate::outbox::Refusal;
use crate::text::one_line;

/// Within the time that a stopping process waits for its tasks.
const TIMEOUT: Duration = Duration::from_secs(12);
const REASON_BYTES: usize = 400;

pub(crate) enum Channel {
    Http(Endpoint),
    Mail(Mailer),
}

impl Channel {
    /// Tries once.
    pub(crate) async fn send(&self, message: &Message) -> Result<(), Refusal> {
        let (outcome, secrets) = match self {
            Self::Http(endpoint) => (tokio::time::timeout(TIMEOUT, endpoint.send(message)).await, &endpoint.secrets),
            Self::Mail(mailer) => (tokio::time::timeout(TIMEOUT, mailer.send(message)).await, &mailer.secrets),
        };
        let outcome = outcome.unwrap_or_else(|_| Err(format!("no answer in {} s", TIMEOUT.as_secs()).into()));
        // A receiver may quote the request in its answer.
        outcome.map_err(|refusal| Refusal {
            why: cut_text(one_line(&secrets.hide(&refusal.why)), REASON_BYTES),
            ..refusal
        })
    }
}
