//! What is at the address is not the server, or does not take the token.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use tokio::net::{TcpListener, TcpSocket};

use super::Site;
use crate::operate::address;

const ME: &str = r#"{"name": "token:t", "role": "admin", "lines": null, "payloads": true}"#;

async fn mock(routes: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

async fn always(answer: impl IntoResponse + Clone + Send + Sync + 'static) -> String {
    mock(Router::new().fallback(async move || answer)).await
}

/// Takes the token, and gives `answer` to every other call.
async fn after_signing_in(answer: fn() -> Response) -> String {
    let me = ([("content-type", "application/json"), ("tickline-version", "0.1.0")], ME);
    mock(Router::new().route("/api/v1/me", get(async move || me)).fallback(async move || answer())).await
}

#[tokio::test]
async fn a_token_that_is_missing_wrong_expired_or_revoked_exits_with_7_and_is_never_shown() {
    let site = Site::new("admin").await;
    let (expired, revoked) = (site.token("expired").await, site.token("revoked").await);
    site.rig.sql("UPDATE tickline_tokens SET expires_at = NOW() - INTERVAL 1 SECOND WHERE name = 'expired'").await;
    site.run(&revoked, "token revoke revoked").await.success();
    site.write("jobs.toml", "");
    for words in ["job list", "apply jobs.toml", "export"] {
        for token in [&*expired, &revoked, "tkl_wrong"] {
            let ran = site.run(token, words).await;
            assert!(!ran.err.contains(token));
            ran.fails(7, "wrong, revoked or expired");
        }
        site.with(&[("TICKLINE_SERVER", &site.url)], words).await.fails(7, "TICKLINE_TOKEN");
    }
    site.run(&expired, "doctor").await.fails(1, "wrong, revoked or expired");
    site.run("Bearer tkl_x", "job list").await.fails(2, "copy it again");
    assert!(!site.run(&expired, "job --help").await.success().contains(&expired));
}

#[tokio::test]
async fn whatever_else_is_at_the_address_is_named_and_never_passes_for_a_missing_job() {
    let site = Site::new("admin").await;
    let token = site.token("t").await;
    let scanner = site.rig.serve(&["--role", "scanner"]);
    // Bound and not listening, so that nothing else can be there.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let page = |status| (StatusCode::from_u16(status).unwrap(), Html("<html>Sign in</html>"));
    let no_route = || {
        let problem = r#"{"status": 404, "title": "", "code": "not_found", "detail": "there is no such route; x"}"#;
        (StatusCode::NOT_FOUND, [(header::CONTENT_TYPE, "application/problem+json")], problem).into_response()
    };
    let steering = || {
        let problem = r#"{"status": 500, "title": "", "code": "internal", "detail": "\u001b[2J"}"#;
        (StatusCode::INTERNAL_SERVER_ERROR, [(header::CONTENT_TYPE, "application/problem+json")], problem)
            .into_response()
    };
    for (url, code, words) in [
        (format!("http://{}", closed.local_addr().unwrap()), 1, "cannot reach"),
        (format!("http://{}", address(&scanner).await), 1, "has the admin role"),
        (format!("{}/elsewhere", site.url), 1, "check the address"),
        (site.url.replace("http:", "https:"), 1, "does not speak TLS"),
        (always(page(200)).await, 1, "200 OK with text/html, which is not Tickline's API"),
        (always(page(404)).await, 1, "404 Not Found with text/html"),
        (always(page(403)).await, 1, "a proxy refused"),
        (always(page(502)).await, 1, "a proxy cannot reach the server"),
        (always(([(header::CONTENT_TYPE, "application/json")], ME)).await, 1, "older than this tickline"),
        (after_signing_in(no_route).await, 1, "older than this tickline"),
        (after_signing_in(steering).await, 1, r"\u{1b}[2J"),
        (after_signing_in(|| StatusCode::GATEWAY_TIMEOUT.into_response()).await, 1, "may have been made"),
        (site.url.replace("http://", ""), 2, "must be a URL"),
        (site.url.replace("//", "//ada:hunter2@"), 2, "cannot hold a user"),
    ] {
        let ran = site.with(&[("TICKLINE_SERVER", &url), ("TICKLINE_TOKEN", &token)], "job pause a/b").await;
        assert!(
            !ran.err.contains(&token) && !ran.err.contains("hunter2") && !ran.err.contains("<html>"),
            "{}",
            ran.err
        );
        ran.fails(code, words);
    }
    site.run(&token, "job pause a/b").await.fails(3, "there is no job a/b");
}

#[tokio::test]
async fn a_token_follows_no_redirect_and_crosses_the_network_in_the_clear_only_with_a_warning() {
    let site = Site::new("admin").await;
    let (token, calls) = (site.token("t").await, Arc::new(AtomicUsize::new(0)));
    let counted = Arc::clone(&calls);
    let other = mock(Router::new().fallback(async move || counted.fetch_add(1, Ordering::SeqCst).to_string())).await;
    let redirecting = always(Redirect::temporary(&format!("{other}/api/v1/me"))).await;
    site.run(&token, &format!("job list --server {redirecting}")).await.fails(1, &format!("redirects to {other}"));

    let by_proxy = |server| [("TICKLINE_SERVER", server), ("TICKLINE_TOKEN", &*token), ("http_proxy", &*other)];
    let on_loopback = site.with(&by_proxy(&site.url), "job list --json").await;
    assert_eq!((on_loopback.code, &*on_loopback.err, calls.load(Ordering::SeqCst)), (Some(0), "", 0));
    // The proxy takes this call, so the name is never looked up.
    site.with(&by_proxy("http://tickline.test"), "job list")
        .await
        .fails(1, "warning: http://tickline.test/ is plain HTTP");
    assert_eq!(calls.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_certificate_is_trusted_only_with_its_authority_and_for_its_host() {
    let site = Site::new("admin").await;
    let token = site.token("t").await;
    let request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
                   -keyout key.pem -out cert.pem";
    let mut openssl = std::process::Command::new("openssl");
    assert!(openssl.args(request.split(' ')).current_dir(site.rig.dir.path()).output().unwrap().status.success());
    let secured = site.rig.serve(&["--role", "admin", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    let address = address(&secured).await;
    let list = async |server: String, flags: &str| {
        site.run(&token, format!("job list --server {server} {flags}").trim()).await
    };
    list(format!("https://{address}"), "--server-ca cert.pem").await.success();
    list(format!("https://{address}"), "").await.fails(1, "as --server-ca");
    let other_name = address.replace("127.0.0.1", "localhost");
    list(format!("https://{other_name}"), "--server-ca cert.pem").await.fails(1, "not trusted");
    list(format!("https://{address}"), "--server-ca key.pem").await.fails(1, "holds no certificate");
    list(format!("https://{address}"), "--server-ca absent.pem").await.fails(1, "cannot read");
    list(format!("http://{address}"), "").await.fails(1, "it may need https://");
}
