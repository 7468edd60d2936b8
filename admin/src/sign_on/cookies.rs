//! The console's cookies.

use axum::http::{HeaderMap, HeaderName, header};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chrono::TimeDelta;
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::access::digest;

pub(super) type SetCookie = (HeaderName, String);

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    Session,
    /// A sign-in under way. It is named for its state, so that several tabs can each have one.
    SignIn(&'a str),
    /// Why a sign-in failed, on its way to the console. In the address, anybody could have written it.
    Refusal,
}

#[derive(Debug)]
pub(super) struct Cookies {
    prefix: String,
    is_secure: bool,
}

impl Cookies {
    /// Cookies know no ports, so the names tell apart the installations on one host. With `__Host-`, a browser lets no
    /// other host of the domain set them.
    pub(super) fn of(home: &Url) -> Self {
        let is_secure = home.scheme() == "https";
        let own = &digest(&[home.as_str().as_bytes()])[..8];
        Self { prefix: format!("{}tickline-{own}", if is_secure { "__Host-" } else { "" }), is_secure }
    }

    pub(super) fn get<T: DeserializeOwned>(&self, headers: &HeaderMap, kind: Kind<'_>) -> Option<T> {
        let name = self.name(kind);
        // Another application on the host may have set a cookie that is not ASCII.
        let lists = headers.get_all(header::COOKIE).iter().map(|list| String::from_utf8_lossy(list.as_bytes()));
        let found = lists.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?;
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(found.value()).ok()?).ok()
    }

    pub(super) fn set(&self, kind: Kind<'_>, value: &impl Serialize, lasts: TimeDelta) -> SetCookie {
        let value = URL_SAFE_NO_PAD.encode(serde_json::to_vec(value).unwrap_or_default());
        // The provider's site sends the browser back, and a strict cookie would stay behind.
        let same_site = if matches!(kind, Kind::SignIn(_)) { SameSite::Lax } else { SameSite::Strict };
        let cookie = Cookie::build((self.name(kind), value)).path("/").http_only(true).secure(self.is_secure);
        (header::SET_COOKIE, cookie.same_site(same_site).max_age(Duration::seconds(lasts.num_seconds())).to_string())
    }

    pub(super) fn clear(&self, kind: Kind<'_>) -> SetCookie {
        self.set(kind, &(), TimeDelta::zero())
    }

    fn name(&self, kind: Kind<'_>) -> String {
        match kind {
            Kind::Session => format!("{}-session", self.prefix),
            Kind::SignIn(state) => format!("{}-{}", self.prefix, &digest(&[state.as_bytes()])[..32]),
            Kind::Refusal => format!("{}-refusal", self.prefix),
        }
    }
}
