//! SASL OAUTHBEARER: getting tokens, and giving them to every client before the last one expires.
//!
//! librdkafka's own OIDC needs libcurl, and its callback runs only in a client that is polled and has no extensions.

mod keeper;
mod login;
mod source;
mod token;

pub(crate) use keeper::{Keeper, Supply};
pub(crate) use login::{Login, is_own_property};
