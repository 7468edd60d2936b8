//! The sign-in of `tickline login`. The server speaks to the provider, so that the client's secret stays here and no
//! ID token is taken from a caller. The caller holds what must be remembered, so it may ask any server.

use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use openidconnect::core::CoreDeviceAuthorizationResponse;
use openidconnect::{DeviceCodeErrorResponseType, PkceCodeChallenge, RequestTokenError};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::provider::{Provider, not_granted, unavailable};
use super::session::{self, NewSession};
use super::{Client, refused};
use crate::Admin;
use crate::api::body;
use crate::extract::parse;
use crate::problem::{Problem, Result};

const LONGEST_INTERVAL: Duration = Duration::from_secs(60);
const LONGEST_SIGN_IN: Duration = Duration::from_secs(3_600);

/// A sign-in that waits for a person to confirm `user_code` at `address`. The caller sends it back to ask for the end.
#[derive(Serialize, Deserialize)]
pub struct DeviceSignIn {
    pub address: String,
    pub user_code: String,
    /// How many seconds to wait before each question.
    pub interval: u64,
    /// How many seconds the code lasts.
    pub expires_in: u64,
    device_code: String,
    verifier: String,
}

/// How far a [`DeviceSignIn`] has come.
#[derive(Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum DeviceOutcome {
    /// Ask again after so many seconds.
    Pending {
        interval: u64,
    },
    SignedIn(NewSession),
}

pub(super) async fn start(State(admin): State<Admin>) -> Result<Json<DeviceSignIn>> {
    let sign_on = admin.sign_on()?;
    let provider = Provider::discover(sign_on, Client::Cli).await?;
    let detail = "the sign-on provider offers no device flow; have it turned on, or use a token";
    let endpoint =
        provider.device_endpoint().ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "no_device_flow", detail))?;
    let client = provider.client.clone().set_device_authorization_url(endpoint);
    // This flow has no PKCE of its own, and providers must ignore it. Keycloak wants it if the client requires it.
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let request = client.exchange_device_code().add_scopes(provider.scopes());
    let request = request.add_extra_param("code_challenge", challenge.as_str().to_owned());
    let request = request.add_extra_param("code_challenge_method", "S256");
    let begun: CoreDeviceAuthorizationResponse = request.request_async(&sign_on.http).await.map_err(not_granted)?;
    let with_code = begun.verification_uri_complete().map(|address| address.secret().clone());
    Ok(Json(DeviceSignIn {
        address: with_code.unwrap_or_else(|| begun.verification_uri().to_string()),
        user_code: begun.user_code().secret().clone(),
        interval: seconds(begun.interval()),
        expires_in: begun.expires_in().min(LONGEST_SIGN_IN).as_secs(),
        device_code: begun.device_code().secret().clone(),
        verifier: verifier.into_secret(),
    }))
}

/// Asks the provider once.
pub(super) async fn poll(State(admin): State<Admin>, request: Request) -> Result<Json<DeviceOutcome>> {
    let (parts, body) = request.into_parts();
    let (sign_on, asked) = (admin.sign_on()?, parse::<DeviceSignIn>(&body::read(&parts, body).await?)?);
    let begun: CoreDeviceAuthorizationResponse = serde_json::from_value(json!({
        "device_code": asked.device_code,
        "user_code": asked.user_code,
        "verification_uri": sign_on.home.as_str(),
        "expires_in": LONGEST_SIGN_IN.as_secs(),
        "interval": seconds(Duration::from_secs(asked.interval)),
    }))
    .map_err(Problem::internal)?;
    let provider = Provider::discover(sign_on, Client::Cli).await?;
    let request = provider.client.exchange_device_access_token(&begun).map_err(|error| unavailable(&error))?;
    // The library would ask until the end. Where it wants to sleep, the caller is told to.
    let (wants_to_sleep, mut sleeps) = tokio::sync::mpsc::unbounded_channel();
    let sleep = move |interval: Duration| {
        let _still_listening = wants_to_sleep.send(interval);
        std::future::pending::<()>()
    };
    let answer = request.add_extra_param("code_verifier", asked.verifier).request_async(&sign_on.http, sleep, None);
    let tokens = tokio::select! {
        tokens = answer => tokens.map_err(|error| match &error {
            RequestTokenError::ServerResponse(answer) if *answer.error() == DeviceCodeErrorResponseType::ExpiredToken => {
                refused("code_expired", "the code expired before it was confirmed; run `tickline login` again")
            }
            _ => not_granted(error),
        })?,
        Some(interval) = sleeps.recv() => return Ok(Json(DeviceOutcome::Pending { interval: seconds(interval) })),
    };
    let person = provider.person(&tokens, None).await?;
    Ok(Json(DeviceOutcome::SignedIn(session::begin(&admin.store, sign_on, person, Client::Cli).await?)))
}

fn seconds(interval: Duration) -> u64 {
    interval.min(LONGEST_INTERVAL).as_secs().max(1)
}
