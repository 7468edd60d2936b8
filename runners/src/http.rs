//! Posting a run to an HTTP endpoint.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use chrono::{DateTime, Utc};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, Url, redirect};
use serde_json::value::RawValue;
use tickline_core::secrets::Secrets;
use tickline_core::webhook::{Signer, message_id};
use tickline_worker::{Context, Failure, FailureKind, Handler};

use crate::output::{self, RESULT_BYTES};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How much of a refusal's body goes into the error.
const EXCERPT_BYTES: usize = 1024;
/// With the value `true`, it turns a success into "nothing to do".
const NOTHING_TO_DO: &str = "tickline-nothing-to-do";

/// The client that a worker's endpoints share.
pub fn client() -> Result<Client> {
    // A redirect would take the signed payload to an address that the operator never chose.
    let client = Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    client.user_agent(concat!("tickline/", env!("CARGO_PKG_VERSION"))).build().context("cannot set up HTTP")
}

/// Any part of a URL after the port may be a secret, so no error here quotes it.
pub(crate) fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).context("its URL is not valid; write it like https://HOST/PATH")?;
    ensure!(matches!(url.scheme(), "http" | "https"), "its URL must start with http:// or https://");
    Ok(url)
}

pub struct Endpoint {
    pub client: Client,
    pub url: Url,
    pub signer: Option<Signer>,
    /// For jobs with no timeout of their own.
    pub timeout: Duration,
}

impl Endpoint {
    pub fn into_handler(self) -> Handler {
        let endpoint = Arc::new(self);
        Handler::raw(move |run: Context| {
            let endpoint = endpoint.clone();
            async move {
                let answer = endpoint.post(&run).await;
                answer.inspect_err(|error| match Failure::find(error).map(Failure::kind) {
                    Some(FailureKind::NothingToDo) => tracing::info!("the endpoint had nothing to do"),
                    _ => tracing::warn!(error = format!("{error:#}"), "the call failed"),
                })
            }
        })
    }

    async fn post(&self, run: &Context) -> Result<Option<Box<RawValue>>> {
        let (id, timestamp, event) = (message_id(run.key()), Utc::now().timestamp(), run.raw_event());
        let mut request = self.client.post(self.url.clone()).body(event.to_owned());
        request = request.header(CONTENT_TYPE, "application/cloudevents+json; charset=utf-8");
        request = request.header("idempotency-key", header_safe(run.key()));
        request = request.header("webhook-id", &id).header("webhook-timestamp", timestamp);
        if let Some(signer) = &self.signer {
            request = request.header("webhook-signature", signer.sign(&id, timestamp, event));
        }
        if let Some(traceparent) = run.traceparent() {
            request = request.header("traceparent", header_safe(traceparent));
        }
        if run.timeout().is_none() {
            request = request.timeout(self.timeout);
        }

        let origin = self.url.origin().ascii_serialization();
        let mut response = request.send().await.map_err(|error| {
            if error.is_timeout() && !error.is_connect() {
                anyhow!(
                    "{origin} did not answer in {:?}; give the job a timeout, or raise --http-timeout",
                    self.timeout
                )
            } else {
                anyhow!(error.without_url()).context(format!("no answer from {origin}"))
            }
        })?;
        let status = response.status();
        run.log(format_args!("POST {origin}: {status}"));
        let body = read(&mut response).await;
        if status.is_success() {
            if response.headers().get(NOTHING_TO_DO).is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"true"))
            {
                return Err(Failure::nothing_to_do().into());
            }
            tracing::info!(status = status.as_u16(), "the call succeeded");
            // The status says that the work is done, so a body that breaks off is no reason to do it again.
            let body = body.inspect_err(|_| run.log("the answer broke off, so the run has no result"));
            return Ok(output::result(&body.unwrap_or_default()));
        }
        if status.is_redirection() {
            let why = format!("{origin} answered {status}, and redirects are not followed; give the final URL");
            return Err(Failure::permanent(why).into());
        }
        let text = Secrets::of(&self.url).hide(&String::from_utf8_lossy(&body.unwrap_or_default()));
        run.log_text(&text);
        let excerpt = cause(&text);
        let why = format!("{origin} answered {status}{}{excerpt}", if excerpt.is_empty() { "" } else { ": " });
        let asked = response.headers().get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?, Utc::now()));
        Err(match asked {
            Some(delay) => Failure::retry_after(delay, why).into(),
            None if is_transient(status) => anyhow!(why),
            None => Failure::permanent(why).into(),
        })
    }
}

async fn read(response: &mut Response) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() < RESULT_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    body.truncate(RESULT_BYTES);
    Ok(body)
}

/// A refusal's body as one line, since lists and `why` show an error's first line alone. A page says it in its title.
fn cause(body: &str) -> String {
    let is_page = body.trim_start().starts_with('<');
    let title = body.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>")).filter(|_| is_page);
    let mut line = title.map_or(body, |(title, _)| title).split_whitespace().collect::<Vec<_>>().join(" ");
    line.truncate(line.floor_char_boundary(EXCERPT_BYTES));
    line
}

/// 409 is the usual answer while an earlier request with the same idempotency key is still at work.
fn is_transient(status: StatusCode) -> bool {
    !status.is_client_error() || matches!(status.as_u16(), 408 | 409 | 425 | 429)
}

fn retry_after(value: &str, now: DateTime<Utc>) -> Option<Duration> {
    let value = value.trim();
    let until_date = || Some((DateTime::parse_from_rfc2822(value).ok()?.to_utc() - now).to_std().unwrap_or_default());
    value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until_date)
}

/// Percent-encodes `%` and all that is not visible ASCII, which servers refuse or read in differing ways.
fn header_safe(text: &str) -> String {
    const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
    utf8_percent_encode(text, UNSAFE).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusals_cause_is_one_line() {
        assert_eq!(cause("{\r\n  \"error\": \"no such order\"\r\n}\r\n"), r#"{ "error": "no such order" }"#);
        let page = format!("<!DOCTYPE html>\n<style>{}</style><title>\n Pool exhausted\n</title>", "p{}".repeat(900));
        assert_eq!(cause(&page), "Pool exhausted");
        assert_eq!(cause(&"单".repeat(5000)).len(), 1023);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-12-24T18:00:00Z".parse().unwrap();
        let seconds = |value| retry_after(value, now).map(|delay| delay.as_secs());
        assert_eq!(seconds(" 120"), Some(120));
        assert_eq!(seconds("Thu, 24 Dec 2026 18:01:30 GMT"), Some(90));
        assert_eq!(seconds("Wed, 23 Dec 2026 18:00:00 GMT"), Some(0));
        assert_eq!(["soon", "-1", "", "NaN", "1e99"].map(seconds), [None; 5]);
    }
}
