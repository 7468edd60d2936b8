//! Signing people in through an OpenID Connect provider, under `/auth`.

pub(crate) mod api;
mod code_flow;
mod cookies;
mod device_flow;
mod http;
mod person;
mod provider;
pub(crate) mod session;
mod settings;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{get, post};
use chrono::TimeDelta;
use url::Url;

use self::cookies::Cookies;
pub use self::device_flow::{DeviceOutcome, DeviceSignIn};
use self::http::Http;
use self::provider::Provider;
pub use self::session::NewSession;
pub use self::settings::SignOnSettings;
use crate::Admin;
use crate::problem::{Problem, Result};
use crate::rights::Grant;

/// Checked settings. The provider is called only when somebody signs in, so a server starts without it.
#[derive(Debug)]
pub struct SignOn {
    settings: SignOnSettings,
    lifetime: TimeDelta,
    home: Url,
    cookies: Cookies,
    http: Http,
}

#[derive(Clone, Copy)]
enum Client {
    Console,
    Cli,
}

impl Client {
    fn as_str(self) -> &'static str {
        match self {
            Self::Console => "console",
            Self::Cli => "cli",
        }
    }
}

impl SignOn {
    /// An error names the setting that is wrong.
    pub fn new(settings: SignOnSettings, public_url: Option<&str>) -> Result<Self, String> {
        settings.check()?;
        let (lifetime, home, http) = (settings.lifetime()?, settings::home(public_url)?, Http::new(&settings)?);
        Ok(Self { settings, lifetime, cookies: Cookies::of(&home), home, http })
    }

    /// Logs whether the provider answers, so that a wrong issuer or authority shows before anybody tries to sign in.
    pub async fn report(&self) {
        if Provider::discover(self, Client::Console).await.is_ok() {
            let (issuer, redirect) = (self.settings.issuer.as_str(), self.address("auth/callback"));
            tracing::info!(issuer, %redirect, "people can sign in");
        }
    }

    fn address(&self, path: &str) -> Url {
        self.home.join(path).expect("a web address can take a path")
    }

    fn grants_of(&self, groups: &[String]) -> Vec<&Grant> {
        self.settings.grants.iter().filter(|grant| groups.contains(&grant.group)).collect()
    }
}

impl Admin {
    fn sign_on(&self) -> Result<&SignOn> {
        let detail = "this server has no sign-on; use a token, or have [oidc] added to its settings";
        self.options.sign_on.as_deref().ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "no_sign_on", detail))
    }
}

/// They need no token.
pub(crate) fn routes(admin: &Admin) -> Router {
    Router::new()
        .route("/auth/status", get(code_flow::status))
        .route("/auth/login", get(code_flow::login))
        .route("/auth/callback", get(code_flow::callback))
        .route("/auth/device", post(device_flow::start))
        .route("/auth/device/session", post(device_flow::poll))
        .route("/auth/logout", post(session::logout))
        .with_state(admin.clone())
}

/// Refuses a sign-in, and logs why.
fn refused(code: &str, detail: impl Into<String>) -> Problem {
    let problem = Problem::new(StatusCode::FORBIDDEN, code, tickline_schemas::limits::cut_text(detail.into(), 1_000));
    tracing::warn!(code, detail = problem.detail.as_str(), "refused a sign-in");
    problem
}
