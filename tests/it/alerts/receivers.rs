//! An HTTP server that answers as each vendor does, and an SMTP sink.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

pub(super) const TOKEN: &str = "t0ken-of-the-bot";
pub(super) const SECRET: &str = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0";

#[derive(Clone, Debug)]
pub(super) struct Post {
    pub(super) uri: Uri,
    pub(super) headers: HeaderMap,
    pub(super) body: String,
    pub(super) refused: bool,
}

impl Post {
    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

#[derive(Clone, Default)]
pub(super) struct Receivers {
    ports: (u16, u16),
    refusing: Arc<AtomicBool>,
    posts: Arc<Mutex<Vec<Post>>>,
    /// All that SMTP clients have said.
    pub(super) mail: Arc<Mutex<String>>,
    /// The recipient of each mail that was taken. An address that starts with `gone` is refused.
    pub(super) delivered: Arc<Mutex<Vec<String>>>,
}

impl Receivers {
    pub(super) async fn start() -> Self {
        let (http, smtp) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let this =
            Self { ports: (http.local_addr().unwrap().port(), smtp.local_addr().unwrap().port()), ..Self::default() };
        tokio::spawn(axum::serve(http, axum::Router::new().fallback(answer).with_state(this.clone())).into_future());
        tokio::spawn(this.clone().take_mail(smtp));
        this
    }

    pub(super) fn refuse(&self, refusing: bool) {
        self.refusing.store(refusing, Ordering::SeqCst);
    }

    /// An `[[alerts]]` table that points here.
    pub(super) fn route(&self, name: &str, kind: &str, more: &str) -> String {
        let (http, smtp) = self.ports;
        let url = format!("url = 'http://127.0.0.1:{http}/{kind}/{name}?key={TOKEN}'");
        let target = match kind {
            "mail" => format!(
                "url = 'smtp://bot:{TOKEN}@127.0.0.1:{smtp}'\nfrom = 'Tickline <bot@example.com>'\n\
                 to = ['a@example.com', 'b@example.com']"
            ),
            "slack" | "wecom" => url,
            _ => format!("{url}\nsecret = '{SECRET}'"),
        };
        format!("[[alerts]]\nname = '{name}'\nkind = '{kind}'\n{target}\n{more}\n")
    }

    /// What came for one route.
    pub(super) fn posts(&self, name: &str) -> Vec<Post> {
        let posts = self.posts.lock().unwrap();
        posts.iter().filter(|post| post.uri.path().ends_with(&format!("/{name}"))).cloned().collect()
    }

    /// The alerts that a webhook has accepted.
    pub(super) fn alerts(&self, name: &str) -> Vec<Value> {
        let accepted = self.posts(name).into_iter().filter(|post| !post.refused);
        accepted.flat_map(|post| post.json()["data"]["alerts"].as_array().unwrap().clone()).collect()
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
    let refused = this.refusing.load(Ordering::SeqCst);
    let (status, reply) = match (uri.path().split('/').nth(1).unwrap(), refused) {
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
