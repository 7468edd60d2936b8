//! `tickline alert test`, and the settings.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use tokio::process::Command;

use super::receivers::{ROUTING_KEY, Receivers, SECRET, TOKEN};

const KINDS: [&str; 7] = ["webhook", "slack", "dingtalk", "wecom", "feishu", "mail", "pagerduty"];

/// Whether it succeeded, and what it printed, which must hold no secret.
async fn alert_test(settings: &str) -> (bool, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, settings).unwrap();
    let mut command = Command::from(crate::rig::program());
    command.args(["alert", "test", "--config"]).arg(file.path()).env("NO_PROXY", "127.0.0.1");
    let output = command.output().await.unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(![TOKEN, SECRET, ROUTING_KEY].iter().any(|secret| text.contains(secret)), "{text}");
    (output.status.success(), text)
}

#[tokio::test]
async fn a_test_alert_reaches_every_kind_of_receiver_in_its_own_format() {
    let receivers = Receivers::start().await;
    let (passed, output) = alert_test(&KINDS.map(|kind| receivers.route(kind, kind, "")).concat()).await;
    assert!(passed && output.matches(": sent").count() == 7, "{output}");

    let post = |kind| receivers.posts(kind).remove(0);
    for (kind, format, text) in [
        ("slack", None, "/text"),
        ("dingtalk", Some("msgtype"), "/text/content"),
        ("wecom", Some("msgtype"), "/text/content"),
        ("feishu", Some("msg_type"), "/content/text"),
    ] {
        let body = post(kind).json();
        assert_eq!(body.pointer(text).unwrap(), &format!("[Tickline] test alert\n- {kind}: this route works"));
        assert!(format.is_none_or(|field| body[field] == "text"), "{body}");
    }
    let webhook = post("webhook");
    let header = |name| webhook.headers[name].to_str().unwrap();
    let signed = format!("{}.{}.{}", header("webhook-id"), header("webhook-timestamp"), webhook.body);
    let signature = BASE64_STANDARD.decode(header("webhook-signature").strip_prefix("v1,").unwrap()).unwrap();
    let mac = Hmac::<sha2::Sha256>::new_from_slice(b"secret-secret-secret-secret").unwrap();
    mac.chain_update(signed).verify_slice(&signature).unwrap();

    let pages = receivers.pages("pagerduty");
    assert_eq!(pages.iter().map(|page| &page["event_action"]).collect::<Vec<_>>(), ["trigger", "resolve"]);
    assert_eq!(pages[0]["dedup_key"], pages[1]["dedup_key"]);

    let mail = receivers.mail.lock().unwrap().clone();
    for line in ["RCPT TO:<b@example.com>", "Subject: [Tickline] test alert", "- mail: this route works"] {
        assert!(mail.lines().any(|own| own == line), "{line} in {mail}");
    }
}

#[tokio::test]
async fn a_refusal_is_a_failure_even_inside_a_200_and_shows_no_secret() {
    let receivers = Receivers::start().await;
    receivers.refuse(true);
    let (passed, output) = alert_test(&KINDS.map(|kind| receivers.route(kind, kind, "")).concat()).await;
    assert!(!passed && output.contains("7 of 7 did not arrive"), "{output}");
    for cause in
        ["HTTP 503", "key=***", "no_service", "310000", "45009", "19021", "bad login", "429: too many events for ***"]
    {
        assert!(output.contains(cause), "{cause} in {output}");
    }
}

#[tokio::test]
async fn a_mistake_in_the_settings_is_named_and_nothing_is_sent() {
    let receivers = Receivers::start().await;
    let route = |kind, more| receivers.route("ops", kind, more);
    for (settings, cause) in [
        (String::new(), "no alert is set up"),
        (route("slack", "").repeat(2), "two [[alerts]] are named ops"),
        (route("pager", ""), "expected one of `webhook`"),
        (route("slack", "lines = ['*']"), "leave `lines` out"),
        (route("slack", "events = ['failed']"), "`run_failed`"),
        (route("slack", "tags = []"), "`tags` is empty"),
        (route("slack", "owners = ['ann']\nevents = ['no_worker']"), "no_worker is about no job"),
        (route("slack", "").replace("url =", "#"), "needs a `url`"),
        (route("pagerduty", "").replace(ROUTING_KEY, TOKEN), "32 letters and digits"),
        (format!("public_url = 'https://me:{TOKEN}@example.com'\n{}", route("slack", "")), "public_url must read"),
        (route("slack", "every = '1s'"), "4s to 1d"),
        (route("slack", "line = 'a'"), "unknown field `line`"),
        (route("slack", "").replace("http://", ""), "starts with https://"),
        (route("webhook", "").replace(SECRET, TOKEN), "24 to 64 bytes"),
        (route("mail", "").replace("a@example.com", "nobody"), "\"nobody\" is not a mail address"),
    ] {
        let (passed, output) = alert_test(&settings).await;
        assert!(!passed && output.contains(cause), "{cause} in {output}");
    }
    assert!(receivers.posts("ops").is_empty());
}
