//! A token, how long it lasts, and when to get the next.

use std::ffi::CString;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

/// What a token is taken to last if it does not say.
const UNKNOWN_LIFE: Duration = Duration::from_secs(120);
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 3600);
/// Some sources give the same token until it is nearly spent.
const SOONEST_RENEWAL: Duration = Duration::from_millis(500);

pub(super) struct Token {
    pub(super) value: CString,
    /// From when it was read.
    pub(super) life: Duration,
}

impl Token {
    /// Reads a bare token, or a token endpoint's JSON. An error completes "it …", and quotes nothing.
    pub(super) fn read(text: &str, now: SystemTime) -> Result<Self, String> {
        let text = text.trim();
        let answer: Value =
            if text.starts_with('{') { serde_json::from_str(text).unwrap_or_default() } else { text.into() };
        let value = answer.as_str().or(answer["access_token"].as_str()).unwrap_or_default();
        let is_token = |_: &CString| !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic());
        let native = CString::new(value).ok().filter(is_token);
        let native = native.ok_or("gave neither a token alone on one line, nor JSON with an `access_token`")?;
        let now = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        // `expires_in` comes first, as it holds whatever this machine's clock says.
        let life = match seconds(&answer["expires_in"]).or_else(|| Some(expiry_of_jwt(value)? - now)) {
            None => UNKNOWN_LIFE,
            Some(left) if left > 0.0 => Duration::from_secs_f64(left.min(LONGEST_LIFE.as_secs_f64())),
            Some(left) => {
                return Err(format!("gave a token that expired {:.0} s ago, by this machine's clock", left.abs()));
            }
        };
        Ok(Self { value: native, life })
    }

    /// Leaves the other half of its life for riding out an outage of the source.
    pub(super) fn renew_after(&self) -> Duration {
        (self.life / 2).max(SOONEST_RENEWAL)
    }
}

/// Some providers write numbers as strings.
fn seconds(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite())
}

/// The signature is the broker's to check.
fn expiry_of_jwt(token: &str) -> Option<f64> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    seconds(&serde_json::from_slice::<Value>(&claims).ok()?["exp"])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<Token, String> {
        Token::read(text, UNIX_EPOCH + Duration::from_secs(1000))
    }

    fn jwt(expiry: impl Into<Value>) -> String {
        format!("e30.{}.c2ln", URL_SAFE_NO_PAD.encode(json!({ "exp": expiry.into() }).to_string()))
    }

    #[test]
    fn a_token_lasts_as_long_as_its_source_or_it_itself_says() {
        for (text, value, life) in [
            ("opaque\r\n".to_owned(), "opaque".to_owned(), 120),
            (jwt(1300), jwt(1300), 300),
            (json!({ "access_token": jwt(1300) }).to_string(), jwt(1300), 300),
            (json!({ "access_token": jwt(5), "expires_in": 60 }).to_string(), jwt(5), 60),
            (json!({ "access_token": "opaque", "expires_in": "900" }).to_string(), "opaque".to_owned(), 900),
        ] {
            let token = read(&text).unwrap();
            assert_eq!((token.value.to_str().unwrap(), token.life.as_secs()), (value.as_str(), life));
        }
    }

    #[test]
    fn what_is_no_token_is_refused_and_not_quoted() {
        for text in ["", "Bearer hunter2", "warning\nhunter2", "{\"token\":\"hunter2\"}", "{hunter2", "hunter2\u{1}a=b"]
        {
            let error = read(text).err().unwrap();
            assert!(error.contains("gave neither") && !error.contains("hunter2"), "{text}: {error}");
        }
        assert!(read(&jwt(940)).err().unwrap().contains("expired 60 s ago"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_token_is_renewed_in_time_and_never_in_a_busy_loop(left in prop_oneof![-5.0..5000.0, any::<f64>()]) {
            match read(&json!({ "access_token": "opaque", "expires_in": left }).to_string()) {
                Ok(token) => {
                    prop_assert!(token.renew_after() >= SOONEST_RENEWAL);
                    prop_assert!(left <= 1.0 || token.renew_after().as_secs_f64() <= left * 0.51);
                }
                Err(_) => prop_assert!(left <= 0.0),
            }
        }
    }
}
