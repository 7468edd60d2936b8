//! What the `sasl.oauthbearer.*` properties ask for.

use std::collections::BTreeMap;
use std::ffi::CString;

use reqwest::Url;

use super::source::{Provider, Source};
use crate::Error;

const PREFIX: &str = "sasl.oauthbearer.";

/// Clients with the same login share their tokens.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Login {
    pub(super) source: Source,
    /// Keys and values in turn, as librdkafka takes them.
    pub(super) extensions: Vec<CString>,
}

/// Whether a property is read here, and kept from librdkafka.
pub(crate) fn is_own_property(name: &str) -> bool {
    (name.starts_with(PREFIX) && name != "sasl.oauthbearer.config") || name.starts_with("https.ca.")
}

impl Login {
    /// `None` if the properties ask for no tokens, or for librdkafka's unsigned ones. No error quotes a value.
    pub(crate) fn of(properties: &BTreeMap<String, String>) -> Result<Option<Self>, Error> {
        let is = |name: &str, value: &str| properties.get(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
        let own = properties.iter().filter(|(name, value)| is_own_property(name) && !value.is_empty());
        let mut unread = Unread(own.map(|(name, value)| (name.as_str(), value.as_str())).collect());
        unread.0.retain(|name, _| *name != "sasl.oauthbearer.method" || !is(name, "default"));
        let is_bearer = is("sasl.mechanism", "OAUTHBEARER") || is("sasl.mechanisms", "OAUTHBEARER");
        if unread.0.is_empty() && (!is_bearer || is("enable.sasl.oauthbearer.unsecure.jwt", "true")) {
            return Ok(None);
        }
        if !is_bearer || !(is("security.protocol", "SASL_SSL") || is("security.protocol", "SASL_PLAINTEXT")) {
            return Err(Error::permanent(
                "tokens for Kafka need the properties security.protocol=SASL_SSL and sasl.mechanism=OAUTHBEARER",
            ));
        }
        let login = Self { source: unread.source()?, extensions: extensions(&unread.take("extensions"))? };
        match unread.0.keys().next() {
            None => Ok(Some(login)),
            Some(name) => Err(Error::permanent(format!(
                "Kafka property `{name}` has no effect, with this source of tokens or in Tickline at all; correct or \
                 unset it. For other kinds of sign-in, have {PREFIX}token.command print the token"
            ))),
        }
    }
}

/// The properties that have not been read yet.
struct Unread<'a>(BTreeMap<&'a str, &'a str>);

impl Unread<'_> {
    /// Empty if it is not set.
    fn take(&mut self, name: &str) -> String {
        self.0.remove(format!("{PREFIX}{name}").as_str()).unwrap_or_default().to_owned()
    }

    fn source(&mut self) -> Result<Source, Error> {
        let [method, file, command] = ["method", "token.file", "token.command"].map(|name| self.take(name));
        match (method.to_ascii_lowercase().as_str(), file.as_str(), command.as_str()) {
            ("oidc", "", "") => Ok(Source::Provider(Box::new(self.provider()?))),
            ("", path, "") if !path.is_empty() => Ok(Source::File(path.into())),
            ("", "", text) if !text.is_empty() => Ok(Source::Command(command)),
            _ => Err(Error::permanent(format!(
                "OAUTHBEARER needs one source of tokens; set one of the Kafka properties {PREFIX}method=oidc, \
                 {PREFIX}token.file and {PREFIX}token.command"
            ))),
        }
    }

    fn provider(&mut self) -> Result<Provider, Error> {
        let mut required = |name: &str| {
            let spellings = [self.take(name), self.take(&format!("client.credentials.{name}"))];
            let value = spellings.into_iter().find(|value| !value.is_empty());
            value
                .ok_or_else(|| Error::permanent(format!("{PREFIX}method=oidc needs the Kafka property {PREFIX}{name}")))
        };
        let (url, id, secret) = (required("token.endpoint.url")?, required("client.id")?, required("client.secret")?);
        let is_fit = |url: &Url| matches!(url.scheme(), "https" | "http") && !url.authority().contains('@');
        let url = Url::parse(&url).ok().filter(is_fit).ok_or_else(|| {
            Error::permanent(format!(
                "{PREFIX}token.endpoint.url must read https://HOST/PATH, with no user or password"
            ))
        })?;
        self.0.retain(|name, value| (*name, *value) != ("sasl.oauthbearer.grant.type", "client_credentials"));
        let ca_file = self.0.remove("https.ca.location").filter(|path| *path != "probe").map(Into::into);
        let ca_text = if ca_file.is_none() { self.0.remove("https.ca.pem").map(Into::into) } else { None };
        Ok(Provider { url, id, secret, scope: self.take("scope"), ca_file, ca_text })
    }
}

/// Reads `key=value,key=value`, by the rules of RFC 7628.
fn extensions(text: &str) -> Result<Vec<CString>, Error> {
    let pair = |pair: &str| {
        let (key, value) = pair.split_once('=').map(|(key, value)| (key.trim(), value.trim()))?;
        let is_key = !key.is_empty() && key != "auth" && key.bytes().all(|byte| byte.is_ascii_alphabetic());
        let is_value = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
        Some([CString::new(key).ok()?, CString::new(value).ok()?]).filter(|_| is_key && is_value)
    };
    let pairs: Option<Vec<_>> = text.split(',').filter(|pair| !pair.trim().is_empty()).map(pair).collect();
    pairs.map(|pairs| pairs.concat()).ok_or_else(|| {
        Error::permanent(format!(
            "{PREFIX}extensions must read KEY=VALUE,KEY=VALUE, with only letters in a key and only ASCII in a value"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEARER: &str = "security.protocol=sasl_ssl sasl.mechanisms=OAUTHBEARER";
    const OIDC: &str = "~method=oidc ~client.id=me ~client.secret=hunter2 ~token.endpoint.url=https://id.example/token";

    /// `~` stands for the prefix. The last value of a name counts.
    fn login(parts: &[&str]) -> Result<Option<Login>, String> {
        let text = parts.join(" ").replace('~', PREFIX);
        let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
        Login::of(&pairs.map(|(name, value)| (name.into(), value.into())).collect()).map_err(|error| error.to_string())
    }

    #[test]
    fn other_logins_are_left_to_librdkafka() {
        assert!(login(&["security.protocol=SASL_SSL sasl.mechanism=PLAIN ~method=default"]) == Ok(None));
        assert!(login(&[BEARER, "enable.sasl.oauthbearer.unsecure.jwt=true ~config=principal=me"]) == Ok(None));
    }

    #[test]
    fn librdkafkas_second_names_and_defaults_change_nothing() {
        let others =
            "~client.id= ~client.credentials.client.id=me ~grant.type=client_credentials https.ca.location=probe";
        assert!(login(&[BEARER, OIDC, others]).unwrap() == login(&[BEARER, OIDC]).unwrap());
    }

    #[test]
    fn extensions_become_keys_and_values() {
        let expected = [c"logicalCluster", c"lkc-1", c"identityPoolId", c"a=b"].map(CString::from);
        assert_eq!(extensions("logicalCluster=lkc-1, identityPoolId = a=b,").unwrap(), expected);
    }

    #[test]
    fn a_mistake_is_named_and_no_value_is() {
        for (parts, cause) in [
            (&[OIDC][..], "sasl.mechanism=OAUTHBEARER"),
            (&[BEARER, OIDC, "security.protocol=SSL"], "security.protocol=SASL_SSL"),
            (&[BEARER], "needs one source"),
            (&[BEARER, OIDC, "~token.file=hunter2"], "needs one source"),
            (&[BEARER, OIDC, "~method=hunter2"], "needs one source"),
            (&[BEARER, OIDC, "~client.secret="], "needs the Kafka property sasl.oauthbearer.client.secret"),
            (&[BEARER, OIDC, "~token.endpoint.url=https://me:hunter2@id.example"], "no user or password"),
            (&[BEARER, OIDC, "~token.endpoint.url=hunter2"], "must read https://"),
            (&[BEARER, OIDC, "~extensions=pool_id=hunter2"], "only letters in a key"),
            (&[BEARER, OIDC, "~assertion.file=hunter2"], "`sasl.oauthbearer.assertion.file` has no effect"),
            (&[BEARER, "~token.file=token ~scope=hunter2"], "`sasl.oauthbearer.scope` has no effect"),
        ] {
            let error = login(parts).err().unwrap();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{parts:?}: {error}");
        }
    }
}
