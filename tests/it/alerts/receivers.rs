//! An HTTP server that answers as each vendor does, and an SMTP sink.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

pub(crate) const TOKEN: &str = "t0ken-of-the-bot";
pub(crate) const SECRET: &str = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0";
pub(crate) const ROUTING_KEY: &str = "0123456789abcdef0123456789abcdef";

#[derive(Clone, Debug)]
pub(crate) struct Post {
    pub(crate) uri: Uri,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
    pub(crate) refused: bool,
}

impl Post {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

#[derive(Clone, Default)]
pub(crate) struct Receivers {
    ports: (u16, u16),
    refusing: Arc<AtomicBool>,
    posts: Arc<Mutex<Vec<Post>>>,
    /// All that SMTP clients have said.
    pub(crate) mail: Arc<Mutex<String>>,
    /// The recipient of each mail that was taken. An address that starts with `gone` is refused.
    pub(crate) delivered: Arc<Mutex<Vec<String>>>,
}

impl Receivers {
    pub(crate) async fn start() -> Self {
        let (http, smtp) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let this =
            Self { ports: (http.local_addr().unwrap().port(), smtp.local_addr().unwrap().port()), ..Self::default() };
        tokio::spawn(axum::serve(http, axum::Router::new().fallback(answer).with_state(this.clone())).into_future());
        tokio::spawn(this.clone().take_mail(smtp));
        this
    }

    pub(crate) fn refuse(&self, refusing: bool) {
        self.refusing.store(refusing, Ordering::SeqCst);
    }

    /// An `[[alerts]]` table that points here.
    pub(crate) fn route(&self, name: &str, kind: &str, more: &str) -> String {
        let (http, smtp) = self.ports;
        let url = format!("url = 'http://127.0.0.1:{http}/{kind}/{name}?key={TOKEN}'");
        let target = match kind {
            "mail" => format!(
                "url = 'smtp://bot:{TOKEN}@127.0.0.1:{smtp}'\nfrom = 'Tickline <bot@example.com>'\n\
                 to = ['a@example.com', 'b@example.com']"
            ),
            "slack" | "wecom" => url,
            "pagerduty" => format!("url = 'http://127.0.0.1:{http}/{kind}/{name}'\nsecret = '{ROUTING_KEY}'"),
            _ => format!("{url}\nsecret = '{SECRET}'"),
        };
        format!("[[alerts]]\nname = '{name}'\nkind = '{kind}'\n{target}\n{more}\n")
    }

    /// What came for one route.
    pub(crate) fn posts(&self, name: &str) -> Vec<Post> {
        let posts = self.posts.lock().unwrap();
        posts.iter().filter(|post| post.uri.path().ends_with(&format!("/{name}"))).cloned().collect()
    }

    /// The alerts that a webhook has accepted.
    pub(crate) fn alerts(&self, name: &str) -> Vec<Value> {
        let accepted = self.posts(name).into_iter().filter(|post| !post.refused);
        accepted.flat_map(|post| post.json()["data"]["alerts"].as_array().unwrap().clone()).collect()
    }

    /// The events that PagerDuty has accepted.
    pub(crate) fn pages(&self, name: &str) -> Vec<Value> {
        self.posts(name).iter().filter(|post| !post.refused).map(Post::json).collect()
    }

    async fn take_mail(self, listener: TcpListener) {
        while let Ok((stream, _)) = listener.accept().await {
            let (input, mut output) = stream.into_split();
            let (mut lines, mut in_data, mut to) = (BufReader::new(input).lines(), false, Vec::new());
            output.write_all(b"220 sink\r\n").await.unwrap();
            while let Ok(Some(line)) = lines.next_line().await {
                self.mail.lock().unwrap().push_str(&format!("{line}\n"));
                let reply = match line.split(' ').next().unwrap() {
                    _ if in_data && line != "." => continue,
                    "EHLO" => "250-sink\r\n250 AUTH PLAIN",
                    "AUTH" if self.refusing.load(Ordering::SeqCst) => "535 5.7.8 bad login",
                    "AUTH" => "235 ok",
                    "RCPT" if line.contains("<gone") => "550 5.1.1 no such user",
                    "RCPT" => {
                        to.push(line.split(['<', '>']).nth(1).unwrap().to_owned());
                        "250 ok"
                    }
                    "." => {
                        self.delivered.lock().unwrap().append(&mut to);
                        "250 ok"
                    }
                    "DATA" => "354 go on",
                    "QUIT" => "221 bye",
                    _ => "250 ok",
                };
                in_data = reply.starts_with("354");
                let _ = output.write_all(format!("{reply}\r\n").as_bytes()).await;
            }
        }
    }
}

async fn answer(State(this): State<Receivers>, uri: Uri, headers: HeaderMap, body: String) -> (StatusCode, String) {
    let kind = uri.path().split('/').nth(1).unwrap();
    let is_invalid = kind == "pagerduty" && !is_pagerduty_event(&serde_json::from_str(&body).unwrap_or_default());
    let refused = is_invalid || this.refusing.load(Ordering::SeqCst);
    let (status, reply) = match (kind, refused) {
        _ if is_invalid => (400, r#"{"status":"invalid event","message":"Event object is invalid"}"#),
        ("pagerduty", false) => (202, r#"{"status":"success","message":"Event processed"}"#),
        ("pagerduty", true) => (429, &*format!("too many events for {ROUTING_KEY}")),
        ("slack", false) => (200, "ok"),
        ("slack", true) => (404, "no_service"),
        ("dingtalk" | "wecom", false) => (200, r#"{"errcode":0,"errmsg":"ok"}"#),
        ("dingtalk", true) => (200, r#"{"errcode":310000,"errmsg":"sign not match"}"#),
        ("wecom", true) => (200, r#"{"errcode":45009,"errmsg":"api freq out of limit"}"#),
        ("feishu", false) => (200, r#"{"code":0,"msg":"success","data":{}}"#),
        ("feishu", true) => (200, r#"{"code":19021,"msg":"sign match fail"}"#),
        (_, false) => (204, ""),
        (_, true) => (503, &*format!("cannot serve {uri}")),
    };
    let answer = (StatusCode::from_u16(status).unwrap(), reply.to_owned());
    this.posts.lock().unwrap().push(Post { uri, headers, body, refused });
    answer
}

/// By the table of parameters in PagerDuty's "Send an Alert Event".
fn is_pagerduty_event(event: &Value) -> bool {
    let has_text = |value: &Value, most| value.as_str().is_some_and(|text| (1..=most).contains(&text.chars().count()));
    let has_only = |value: &Value, keys: &str| {
        value.as_object().is_some_and(|object| object.keys().all(|key| keys.split(' ').any(|known| known == key)))
    };
    let payload = &event["payload"];
    let is_trigger = event["event_action"] == "trigger"
        && has_only(payload, "summary source severity timestamp component group class custom_details")
        && has_text(&payload["summary"], 1_024)
        && has_text(&payload["source"], usize::MAX)
        && ["critical", "error", "warning", "info"].iter().any(|severity| payload["severity"] == *severity)
        && payload.get("timestamp").is_none_or(|at| chrono::DateTime::parse_from_rfc3339(at.as_str().unwrap()).is_ok())
        && ["component", "group", "class"].iter().all(|key| payload.get(key).is_none_or(Value::is_string))
        && payload.get("custom_details").is_none_or(Value::is_object)
        && event["links"].as_array().into_iter().flatten().all(|link| link["href"].is_string());
    has_only(event, "routing_key event_action dedup_key payload images links client client_url")
        && event["routing_key"] == ROUTING_KEY
        && has_text(&event["dedup_key"], 255)
        && (is_trigger || event["event_action"] == "resolve")
}
