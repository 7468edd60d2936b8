//! How long a session holds, and where.

use serde_json::Value;

use super::agent::Agent;
use super::site::Site;
use crate::operate::tickline;

#[tokio::test(flavor = "multi_thread")]
async fn a_session_holds_on_every_server_until_it_expires_is_ended_or_the_settings_change() {
    let mut site = Site::start("http").await;
    let (_second, second) = site.serve("127.0.0.1:0", |settings| settings).await;
    let mut ada = Agent::new(&site);
    let mut back = ada.up_to_the_callback("ada", "").await;
    back.set_port(second.port()).unwrap();
    ada.visit(back).await;
    assert_eq!(ada.outcome().await.unwrap(), "user:ada@example.com");

    let (mut one, mut other) = (Agent::signed_in(&site, "bea").await, Agent::signed_in(&site, "bea").await);
    other.home = second;
    assert!(one.outcome().await.is_ok() && other.outcome().await.is_ok());
    assert_eq!(
        ada.get("api/v1/sessions").await.1["items"][0]["groups"],
        serde_json::json!(["billing-team", "support"])
    );
    tickline(&site.rig, &["session", "end", "user:bea@example.com"]).await.success();
    assert!(one.outcome().await.is_err() && other.outcome().await.is_err() && ada.outcome().await.is_ok());
    assert_eq!(ada.call("DELETE api/v1/sessions/bea@example.com", Value::Null).await.0, 404);
    let audit = site.rig.rows("SELECT action, detail FROM tickline_changes ORDER BY id").await;
    assert_eq!(audit[0], "session.begin console, as subject ada, in platform");
    assert_eq!(audit[3..], ["session.end user:bea@example.com: all 2"]);

    let mut cy = Agent::signed_in(&site, "cy").await;
    site.rig.sql("UPDATE tickline_sessions SET expires_at = UTC_TIMESTAMP(3) WHERE subject = 'cy'").await;
    assert!(cy.outcome().await.is_err());
    site.rig.until("SELECT subject FROM tickline_sessions", "ada").await;

    site.rig.sql("UPDATE tickline_sessions SET created_at = created_at - INTERVAL 1 HOUR").await;
    for (from, to, role) in [
        ("[oidc]", "[oidc]\nsession_lifetime = '30m'", None),
        ("group = \"platform\"", "group = \"renamed\"", None),
        ("'\nclient_id", "/other'\nclient_id", None),
        ("role = \"admin\"", "role = \"viewer\"", Some("viewer")),
    ] {
        site.start_server(|settings| settings.replacen(from, to, 1)).await;
        let (status, me) = ada.get("api/v1/me").await;
        assert_eq!((status, me["role"].as_str()), (role.map_or(401, |_| 200), role), "{to}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn tokens_and_sessions_work_while_the_provider_is_down_and_its_new_keys_are_taken_at_once() {
    let mut site = Site::new("https").await;
    site.start_server(|settings| settings).await;
    site.server().says("cannot use the sign-on provider").await;
    let token = tickline(&site.rig, &["token", "create", "ci"]).await.success();
    let me = site.client().get(site.home.join("api/v1/me").unwrap()).bearer_auth(token.trim());
    assert_eq!(me.send().await.unwrap().status(), 200);
    let login = site.home.join("auth/login").unwrap();
    let mut early = Agent::new(&site);
    early.visit(login.clone()).await;
    assert!(early.outcome().await.unwrap_err().contains("provider cannot be used just now"));

    site.start_provider().await;
    let mut ada = Agent::signed_in(&site, "ada").await;
    site.provider = None;
    assert!(ada.outcome().await.is_ok());
    site.start_provider().await;
    assert!(Agent::signed_in(&site, "bea").await.outcome().await.is_ok());

    for (from, to, logged) in
        [("ca_file = 'ca.pem'", "", "certificate verify failed"), ("//localhost", "//127.0.0.1", "unexpected issuer")]
    {
        site.start_server(|settings| settings.replace(from, to)).await;
        site.server().says(logged).await;
        early.visit(login.clone()).await;
        assert!(early.outcome().await.unwrap_err().contains("provider cannot be used just now"));
    }
}
