//! The receivers that take a POST: each one's format, signature, size limit and way of saying no.

use anyhow::{Context, Result};
use chrono::{TimeDelta, Utc};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, redirect};
use serde_json::{Value, json};
use tickline_core::Time;
use tickline_core::secrets::Secrets;
use tickline_core::webhook::{Signer, hmac_base64};
use url::Url;

use crate::news::Message;
use crate::outbox::Refusal;
use crate::{pagerduty, text};

/// The size that Standard Webhooks recommends. Examples are left out to keep it, and groups never.
const WEBHOOK_BYTES: usize = 20_000;
const SLACK_BYTES: usize = 4_000;
const WECOM_BYTES: usize = 2_048;
/// DingTalk and Feishu limit the whole request to 20,000 bytes, and JSON can double a text.
const DINGTALK_AND_FEISHU_BYTES: usize = 9_000;
const REPLY_BYTES: usize = 16 << 10;

pub(crate) enum Service {
    Webhook { signer: Signer },
    Slack,
    DingTalk { secret: Option<String> },
    WeCom,
    Feishu { secret: Option<String> },
    PagerDuty { routing_key: String },
}

impl Service {
    pub(crate) fn webhook(secret: Option<String>) -> Result<Self> {
        Ok(Self::Webhook { signer: Signer::new(&secret.unwrap_or_default()).context("a webhook needs a `secret`")? })
    }

    /// Whether the body of a 2xx answer says that the message was taken.
    fn accepted(&self, reply: &str) -> bool {
        let json: Value = serde_json::from_str(reply).unwrap_or_default();
        match self {
            Self::Webhook { .. } => true,
            Self::Slack => reply.trim() == "ok" || json["ok"] == true,
            Self::DingTalk { .. } | Self::WeCom => json["errcode"] == 0,
            Self::Feishu { .. } => json.get("code").unwrap_or(&json["StatusCode"]) == 0,
            Self::PagerDuty { .. } => json["status"] == "success",
        }
    }
}

pub(crate) struct Endpoint {
    pub(crate) service: Service,
    url: Url,
    client: Client,
    pub(crate) secrets: Secrets,
}

impl Endpoint {
    pub(crate) fn new(service: Service, url: &str) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("url must be a whole address that starts with https:// or http://")?;
        // A redirect would turn the POST into a GET that seems to succeed.
        let client = Client::builder().redirect(redirect::Policy::none()).user_agent("tickline").build()?;
        Ok(Self { service, secrets: Secrets::of(&url), url, client })
    }

    pub(crate) async fn send(&self, message: &Message) -> Result<(), Refusal> {
        let failed = |error: reqwest::Error| format!("{:#}", anyhow::Error::from(error.without_url()));
        let mut response = self.request(message, Utc::now()).send().await.map_err(failed)?;
        let (status, mut reply) = (response.status(), Vec::new());
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        while reply.len() < REPLY_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            reply.extend_from_slice(&chunk);
        }
        let reply = String::from_utf8_lossy(&reply);
        if status.is_success() && self.service.accepted(&reply) {
            return Ok(());
        }
        let mut why = format!("refused with HTTP {}: {reply}", status.as_u16());
        if let Service::PagerDuty { routing_key } = &self.service {
            why = why.replace(routing_key, "***");
        }
        Err(Refusal { why, retry_after: seconds.and_then(TimeDelta::try_seconds), ..Refusal::default() })
    }

    fn request(&self, message: &Message, now: Time) -> RequestBuilder {
        let post = |url: &Url, body: String| {
            self.client.post(url.clone()).header(CONTENT_TYPE, "application/json; charset=utf-8").body(body)
        };
        let mut url = self.url.clone();
        let body = match &self.service {
            Service::Webhook { signer } => {
                let (id, timestamp, body) = (&message.id, now.timestamp(), webhook_body(message));
                let signature = signer.sign(id, timestamp, &body);
                let request = post(&url, body).header("webhook-id", id).header("webhook-timestamp", timestamp);
                return request.header("webhook-signature", signature);
            }
            Service::Slack => {
                let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                let text = text::render(message, SLACK_BYTES, escape);
                json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
            }
            Service::DingTalk { secret } => {
                if let Some(secret) = secret {
                    let timestamp = now.timestamp_millis().to_string();
                    let signature = hmac_base64(secret.as_bytes(), &format!("{timestamp}\n{secret}"));
                    url.query_pairs_mut().append_pair("timestamp", &timestamp).append_pair("sign", &signature);
                }
                let text = text::render(message, DINGTALK_AND_FEISHU_BYTES, str::to_owned);
                json!({"msgtype": "text", "text": {"content": text}})
            }
            Service::WeCom => {
                json!({"msgtype": "text", "text": {"content": text::render(message, WECOM_BYTES, no_tags)}})
            }
            Service::Feishu { secret } => {
                let text = text::render(message, DINGTALK_AND_FEISHU_BYTES, no_tags);
                let mut body = json!({"msg_type": "text", "content": {"text": text}});
                if let Some(secret) = secret {
                    // Unlike DingTalk's, this string is the key, and what is signed is empty.
                    body["sign"] = hmac_base64(format!("{}\n{secret}", now.timestamp()).as_bytes(), "").into();
                    body["timestamp"] = now.timestamp().to_string().into();
                }
                body
            }
            Service::PagerDuty { routing_key } => pagerduty::body(routing_key, message),
        };
        post(&url, body.to_string())
    }
}

/// WeCom and Feishu read mentions in angle brackets even in a text message, and have no escape for them.
fn no_tags(text: &str) -> String {
    text.replace('<', "＜").replace('>', "＞")
}

fn webhook_body(message: &Message) -> String {
    let mut groups = message.groups.clone();
    loop {
        let data = json!({"summary": text::subject(message), "alerts": groups});
        let body = json!({"type": "tickline.alerts", "timestamp": message.at, "data": data}).to_string();
        if body.len() <= WEBHOOK_BYTES || groups.iter_mut().filter_map(|group| group.examples.pop()).count() == 0 {
            return body;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::news::{self, Event, Example, Group, Status};

    fn request(service: Service, message: &Message) -> reqwest::Request {
        let now = Time::from_timestamp(1_700_000_000, 0).unwrap();
        Endpoint::new(service, "http://127.0.0.1/send?access_token=t").unwrap().request(message, now).build().unwrap()
    }

    fn body(request: &reqwest::Request) -> (Value, usize) {
        let bytes = request.body().unwrap().as_bytes().unwrap();
        (serde_json::from_slice(bytes).unwrap(), bytes.len())
    }

    fn failures(lines: usize, detail: &str) -> Message {
        let mut groups = Vec::new();
        for n in 0..lines * 10 {
            let example = Example::new(format!("run-{n}"), detail.into());
            let line = format!("line-{}", n % lines);
            news::add(&mut groups, Group::of_one(Event::RunFailed, Status::Firing, &line, example, Time::UNIX_EPOCH));
        }
        Message::new(groups, Time::UNIX_EPOCH)
    }

    /// The expected values come from Python's `hmac`, by each vendor's recipe.
    #[test]
    fn dingtalk_and_feishu_are_signed_each_in_its_own_way() {
        let (message, secret) = (failures(1, ""), Some("SECret".to_owned()));
        let dingtalk = request(Service::DingTalk { secret: secret.clone() }, &message);
        assert_eq!(
            dingtalk.url().query(),
            Some("access_token=t&timestamp=1700000000000&sign=F55vlsAdc0a3mVDx%2F8L2Nr6l%2Bp28jgN7eSHFXdvW9I4%3D")
        );
        let (feishu, _) = body(&request(Service::Feishu { secret }, &message));
        assert_eq!(
            (&feishu["timestamp"], &feishu["sign"]),
            (&json!("1700000000"), &json!("5iSV9Pr3uPe5co6u1yZRRkYDEYGNySKiq4yfM953e9A="))
        );
    }

    #[test]
    fn no_text_and_no_number_of_lines_takes_a_message_over_its_limit() {
        for detail in ["\"", "单", "<&", "\u{1}", "\\"].map(|text| text.repeat(1_000)) {
            for lines in [1, 4, 60] {
                let message = failures(lines, &detail);
                let sent = |service| body(&request(service, &message));
                assert!(sent(Service::WeCom).0["text"]["content"].as_str().unwrap().len() <= 2_048);
                assert!(sent(Service::Slack).0["text"].as_str().unwrap().len() <= 4_000);
                assert!(sent(Service::DingTalk { secret: None }).1 <= 20_000);
                assert!(sent(Service::Feishu { secret: Some("s".into()) }).1 <= 20_000);
                let (webhook, bytes) = sent(Service::webhook(Some("A".repeat(32))).unwrap());
                assert_eq!(webhook["data"]["alerts"].as_array().unwrap().len(), lines);
                assert!(bytes <= 20_000);
            }
        }
    }

    #[test]
    fn what_does_not_fit_is_counted() {
        let (wecom, _) = body(&request(Service::WeCom, &failures(400, "")));
        let text = wecom["text"]["content"].as_str().unwrap();
        let shown = text.matches("10 runs failed").count();
        assert!(shown > 10 && text.ends_with(&format!("and {} more alerts", 400 - shown)), "{text}");
    }
}
