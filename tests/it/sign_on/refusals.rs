//! Sign-ins that differ from a good one in a single point.

use reqwest::{Method, Url};

use super::agent::Agent;
use super::site::Site;

fn with(url: &Url, name: &str, value: &str) -> Url {
    let mut changed = url.clone();
    let others = url.query_pairs().filter(|(other, _)| other != name);
    changed.query_pairs_mut().clear().extend_pairs(others).append_pair(name, value);
    changed
}

#[track_caller]
fn is_refused(outcome: Result<String, String>, words: &str) {
    assert!(outcome.as_ref().is_err_and(|refusal| refusal.contains(words)), "not `{words}`, but {outcome:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_issuer_audience_signature_or_nonce_an_expired_token_and_no_group_are_each_refused() {
    let site = Site::start("http").await;
    for (name, words) in [
        ("wrong-issuer", "ID token has a wrong issuer"),
        ("wrong-audience", "wrong audience"),
        ("second-audience", "wrong audience"),
        ("wrong-signature", "wrong signature"),
        ("shared-secret", "wrong signature"),
        ("unsigned", "wrong signature"),
        ("wrong-nonce", "wrong nonce"),
        ("no-nonce", "wrong nonce"),
        ("expired", "has expired"),
        ("other-subject", "cannot be used"),
        ("no-group", "is in no group"),
        ("other-group", "is in no group"),
        ("declines", "access_denied: not today"),
    ] {
        let mut agent = Agent::signed_in(&site, name).await;
        is_refused(agent.outcome().await, words);
        assert_eq!(agent.outcome().await, Err(String::new()), "a refusal is shown once");
    }
    assert_eq!(site.rig.value("SELECT COUNT(*) FROM tickline_sessions").await, "0");
    site.server().says("refused a sign-in").await;

    // Their tokens are replaced in the same way, so it is the fault alone that is refused above.
    assert_eq!(Agent::signed_in(&site, "signed-again").await.outcome().await.unwrap(), "user:signed-again@example.com");
    let (_, me) = Agent::signed_in(&site, "all-in-the-token").await.get("api/v1/me").await;
    assert_eq!((&me["name"], &me["role"]), (&"user:token@example.com".into(), &"viewer".into()));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_counts_once_with_its_own_state_in_its_own_browser_and_leads_only_to_the_console() {
    let site = Site::start("http").await;
    let (mut ada, mut other) = (Agent::new(&site), Agent::new(&site));
    let back = ada.up_to_the_callback("ada", "page=//elsewhere.test/%0D%0Ax").await;
    let others_back = other.up_to_the_callback("bea", "").await;

    for state in ["wrong", ""] {
        ada.visit(with(&back, "state", state)).await;
        is_refused(ada.outcome().await, "wrong state");
    }
    other.visit(back.clone()).await;
    is_refused(other.outcome().await, "wrong state");

    let under_way = ada.cookies.clone();
    ada.visit(with(&back, "iss", "https://elsewhere.test")).await;
    is_refused(ada.outcome().await, "the answer has a wrong issuer");
    // PKCE ties a code to the sign-in that asked for it.
    ada.cookies = under_way.clone();
    let others_code = others_back.query_pairs().find(|(name, _)| name == "code").unwrap().1;
    ada.visit(with(&back, "code", &others_code)).await;
    is_refused(ada.outcome().await, "invalid_grant");

    ada.cookies = under_way.clone();
    assert_eq!(ada.visit(back.clone()).await.as_str(), format!("{}#//elsewhere.test/x", site.home));
    assert_eq!(ada.outcome().await.unwrap(), "user:ada@example.com");
    other.cookies = under_way;
    other.visit(back).await;
    is_refused(other.outcome().await, "invalid_grant");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_cookie_is_out_of_reach_of_scripts_and_of_other_sites() {
    let site = Site::start("https").await;
    site.add_jobs().await;
    let mut ada = Agent::signed_in(&site, "ada").await;
    let is_guarded = |cookie: &String| {
        cookie.starts_with("__Host-") && ["; HttpOnly", "; Secure", "; Path=/"].iter().all(|part| cookie.contains(part))
    };
    assert!(ada.set_cookies.iter().all(is_guarded), "{:?}", ada.set_cookies);
    let session = ada.set_cookies.iter().find(|cookie| cookie.contains("-session=")).unwrap();
    assert!(session.contains("SameSite=Strict") && session.contains("Max-Age=28800"), "{session}");

    for path in ["api/v1/jobs/billing/nightly/pause", "auth/logout"] {
        let post = || ada.request(Method::POST, site.home.join(path).unwrap());
        let from_a_neighbour = post().header("tickline-console", "1").header("sec-fetch-site", "same-site");
        for request in [post(), from_a_neighbour] {
            assert_eq!(request.send().await.unwrap().status(), 401, "{path}");
        }
        let preflight = ada.request(Method::OPTIONS, site.home.join(path).unwrap()).header("origin", &site.issuer);
        assert!(!preflight.send().await.unwrap().headers().contains_key("access-control-allow-origin"));
    }
    assert_eq!(ada.call("POST api/v1/jobs/billing/nightly/pause", serde_json::Value::Null).await.0, 200);
}
