//! The `[oidc]` table of the settings file, and its checks.

use std::net::IpAddr;
use std::path::PathBuf;

use chrono::TimeDelta;
use openidconnect::{ClientSecret, IssuerUrl};
use serde::Deserialize;
use tickline_core::duration;
use url::Url;

use crate::access::{Role, check_line_name};
use crate::rights::Grant;

const DEFAULT_LIFETIME: TimeDelta = TimeDelta::hours(8);

/// How people sign in. docs/sign-on.md explains each key.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignOnSettings {
    pub(super) issuer: IssuerUrl,
    pub(super) client_id: String,
    pub(super) client_secret: Option<ClientSecret>,
    pub(super) device_client_id: Option<String>,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) scopes: Option<Vec<String>>,
    groups_claim: Option<String>,
    pub(super) name_claim: Option<String>,
    session_lifetime: Option<String>,
    #[serde(default)]
    pub(super) grants: Vec<Grant>,
}

impl SignOnSettings {
    pub(super) fn check(&self) -> Result<(), String> {
        let issuer = self.issuer.url();
        if !is_private(issuer) {
            return Err("issuer must start with https://, unless it is on loopback".to_owned());
        } else if issuer.path().contains("/.well-known/") || !is_bare(issuer) {
            return Err("issuer must end before /.well-known/, and hold no user, query or fragment".to_owned());
        } else if self.client_id.trim().is_empty() {
            return Err("client_id is empty; give the client's name at the provider".to_owned());
        } else if self.grants.is_empty() {
            return Err("nobody could sign in; add an [[oidc.grants]] with a group and a role".to_owned());
        }
        let check = |grant| check_grant(grant).map_err(|why| format!("the grant for `{}`: {why}", grant.group));
        self.grants.iter().try_for_each(check)
    }

    pub(super) fn groups_claim(&self) -> &str {
        self.groups_claim.as_deref().unwrap_or("groups")
    }

    pub(super) fn lifetime(&self) -> Result<TimeDelta, String> {
        let Some(text) = &self.session_lifetime else { return Ok(DEFAULT_LIFETIME) };
        let lifetime = duration::parse(text).map_err(|error| format!("session_lifetime: {error}"))?;
        let is_allowed = (TimeDelta::minutes(1)..=TimeDelta::days(30)).contains(&lifetime);
        is_allowed.then_some(lifetime).ok_or_else(|| format!("session_lifetime is {text}; 1m to 30d are allowed"))
    }
}

fn check_grant(grant: &Grant) -> Result<(), String> {
    if grant.group.is_empty() {
        return Err("group is empty".to_owned());
    } else if grant.lines.as_ref().is_some_and(|lines| !(1..=500).contains(&lines.len())) {
        return Err("lines names 1 to 500 lines; leave it out for all".to_owned());
    } else if grant.create_tokens && (grant.role != Role::Admin || grant.lines.is_some()) {
        return Err("create_tokens goes only with the admin role on all lines".to_owned());
    }
    let check = |line: &String| check_line_name(line).map_err(|problem| format!("`{line}`: {problem}"));
    grant.lines.iter().flatten().try_for_each(check)
}

/// The console's address, ending in a slash so that a proxy's prefix survives `join`.
pub(super) fn home(public_url: Option<&str>) -> Result<Url, String> {
    let url = public_url.and_then(|text| Url::parse(&format!("{}/", text.trim_end_matches('/'))).ok());
    url.filter(|url| is_private(url) && is_bare(url)).ok_or_else(|| {
        "public_url must say where people reach the console, such as https://tickline.example.com; \
         plain http is allowed only on loopback"
            .to_owned()
    })
}

/// Whether what is sent to `url` is hidden from the network.
pub(super) fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn is_bare(url: &Url) -> bool {
    url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none()
}
