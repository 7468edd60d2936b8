//! Where a route's messages go.

use std::time::Duration;

use tickline_schemas::limits::cut_text;

use crate::http::Endpoint;
use crate::mail::Mailer;
use crate::news::Message;
use crate::outbox::Refusal;
use crate::recipients::Audience;
use crate::text::one_line;

/// Within the time that a stopping process waits for its tasks.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(12);
const REASON_BYTES: usize = 400;

pub(crate) enum Channel {
    Http(Endpoint),
    Mail(Mailer),
}

impl Channel {
    /// Tries once.
    pub(crate) async fn send(&self, message: &Message, audience: &Audience) -> Result<(), Refusal> {
        let (outcome, secrets) = match self {
            Self::Http(endpoint) => {
                let outcome = tokio::time::timeout(TIMEOUT, endpoint.send(message)).await;
                (outcome.unwrap_or_else(|_| Err(no_answer().into())), &endpoint.secrets)
            }
            Self::Mail(mailer) => (mailer.send(message, audience).await, &mailer.secrets),
        };
        outcome.map_err(|refusal| {
            // A receiver may quote the request in its answer.
            let why = cut_text(one_line(&secrets.hide(&refusal.why)), REASON_BYTES);
            let whom = if refusal.addresses.is_empty() { "" } else { " did not get it: " };
            Refusal { why: format!("{}{whom}{why}", refusal.addresses.join(", ")), ..refusal }
        })
    }
}

pub(crate) fn no_answer() -> String {
    format!("no answer in {} s", TIMEOUT.as_secs())
}
