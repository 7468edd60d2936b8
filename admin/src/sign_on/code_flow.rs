//! The console's sign-in. What it must remember is in a cookie, so it may end at another server than it began.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use chrono::TimeDelta;
use openidconnect::core::CoreAuthenticationFlow;
use openidconnect::{AuthorizationCode, CsrfToken, Nonce, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tickline_schemas::limits::cut_text;
use url::Url;

use super::cookies::{Kind, SetCookie};
use super::provider::{Provider, not_granted, unavailable};
use super::{Client, SignOn, refused, session};
use crate::Admin;
use crate::extract::Query;
use crate::problem::{Problem, Result};

const TIME_TO_SIGN_IN: TimeDelta = TimeDelta::minutes(15);
const TIME_TO_SHOW_A_REFUSAL: TimeDelta = TimeDelta::minutes(1);
/// A cookie holds 4 KiB.
const MAX_TEXT_BYTES: usize = 1_000;

#[derive(Serialize, Deserialize)]
struct UnderWay {
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    page: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Start {
    /// The console's page to return to. It becomes only the fragment of an address, so it can lead nowhere else.
    page: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Answer {
    #[serde(default)]
    state: String,
    code: Option<AuthorizationCode>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

/// Tells the console where to sign in, if anywhere, and once why the last try failed.
pub(super) async fn status(State(admin): State<Admin>, headers: HeaderMap) -> Response {
    let Ok(sign_on) = admin.sign_on() else { return Json(json!({ "login_url": null })).into_response() };
    let refusal: Option<String> = sign_on.cookies.get(&headers, Kind::Refusal);
    let shown = AppendHeaders(refusal.as_ref().map(|_| sign_on.cookies.clear(Kind::Refusal)));
    (shown, Json(json!({ "login_url": sign_on.address("auth/login").as_str(), "refusal": refusal }))).into_response()
}

pub(super) async fn login(State(admin): State<Admin>, Query(start): Query<Start>) -> Result<Response> {
    let (sign_on, page) = (admin.sign_on()?, start.page.filter(|page| page.len() <= MAX_TEXT_BYTES));
    let provider = match Provider::discover(sign_on, Client::Console).await {
        Ok(provider) => provider,
        Err(problem) => return Ok(to_console(sign_on, page.as_deref(), vec![refusal(sign_on, problem)])),
    };
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let (url, state, nonce) = provider
        .client
        .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
        .add_scopes(provider.scopes())
        .set_redirect_uri(callback_url(sign_on))
        .set_pkce_challenge(challenge)
        .url();
    let cookie =
        sign_on.cookies.set(Kind::SignIn(state.secret()), &UnderWay { nonce, verifier, page }, TIME_TO_SIGN_IN);
    Ok((AppendHeaders([cookie]), Redirect::to(url.as_str())).into_response())
}

pub(super) async fn callback(
    State(admin): State<Admin>,
    headers: HeaderMap,
    Query(answer): Query<Answer>,
) -> Result<Response> {
    let sign_on = admin.sign_on()?;
    let Some(under_way) = sign_on.cookies.get::<UnderWay>(&headers, Kind::SignIn(&answer.state)) else {
        let detail =
            "the sign-in has a wrong state: it did not begin in this browser, or took over 15 minutes; try again";
        return Ok(to_console(sign_on, None, vec![refusal(sign_on, refused("bad_state", detail))]));
    };
    let (page, spent) = (under_way.page.clone(), sign_on.cookies.clear(Kind::SignIn(&answer.state)));
    let outcome = match finish(&admin, sign_on, under_way, answer).await {
        Ok(secret) => sign_on.cookies.set(Kind::Session, &secret, sign_on.lifetime),
        Err(problem) => refusal(sign_on, problem),
    };
    Ok(to_console(sign_on, page.as_deref(), vec![spent, outcome]))
}

/// Returns the new session's secret.
async fn finish(admin: &Admin, sign_on: &SignOn, under_way: UnderWay, answer: Answer) -> Result<String> {
    if answer.iss.is_some_and(|issuer| issuer != *sign_on.settings.issuer) {
        return Err(refused("bad_issuer", "the answer has a wrong issuer; have the setting issuer checked"));
    }
    let Some(code) = answer.code else {
        let words: Vec<String> = [answer.error, answer.error_description].into_iter().flatten().collect();
        return Err(refused("not_granted", format!("the provider refused: {}", words.join(": "))));
    };
    let provider = Provider::discover(sign_on, Client::Console).await?;
    let request = provider.client.exchange_code(code).map_err(|error| unavailable(&error))?;
    let request = request.set_pkce_verifier(under_way.verifier).set_redirect_uri(callback_url(sign_on));
    let tokens = request.request_async(&sign_on.http).await.map_err(not_granted)?;
    let person = provider.person(&tokens, Some(&under_way.nonce)).await?;
    Ok(session::begin(&admin.store, sign_on, person, Client::Console).await?.token)
}

fn callback_url(sign_on: &SignOn) -> std::borrow::Cow<'static, RedirectUrl> {
    std::borrow::Cow::Owned(RedirectUrl::from_url(sign_on.address("auth/callback")))
}

fn refusal(sign_on: &SignOn, problem: Problem) -> SetCookie {
    sign_on.cookies.set(Kind::Refusal, &cut_text(problem.detail, MAX_TEXT_BYTES), TIME_TO_SHOW_A_REFUSAL)
}

fn to_console(sign_on: &SignOn, page: Option<&str>, cookies: Vec<SetCookie>) -> Response {
    let mut url: Url = sign_on.home.clone();
    url.set_fragment(Some(page.filter(|page| !page.is_empty()).unwrap_or("/")));
    (AppendHeaders(cookies), Redirect::to(url.as_str())).into_response()
}
