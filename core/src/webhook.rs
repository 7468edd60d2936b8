//! Signatures as the Standard Webhooks specification has them.

use std::ops::RangeInclusive;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

const SECRET_BYTES: RangeInclusive<usize> = 24..=64;

/// It never quotes the secret.
#[derive(Debug, thiserror::Error)]
#[error(
    "a secret is whsec_ and then 24 to 64 bytes in base64; make one with: echo \"whsec_$(openssl rand -base64 32)\""
)]
pub struct BadSecret;

/// Signs with each of its secrets, so that a receiver can change from one to the next.
#[derive(Clone)]
pub struct Signer(Vec<Vec<u8>>);

impl Signer {
    /// `secrets` are `whsec_BASE64`, with spaces between them.
    pub fn new(secrets: &str) -> Result<Self, BadSecret> {
        let key = |secret: &str| {
            let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok();
            key.filter(|key| SECRET_BYTES.contains(&key.len()))
        };
        let keys: Option<Vec<_>> = secrets.split_whitespace().map(key).collect();
        keys.filter(|keys| !keys.is_empty()).map(Self).ok_or(BadSecret)
    }

    /// The value of `webhook-signature`.
    pub fn sign(&self, id: &str, timestamp: i64, body: &str) -> String {
        let signed = format!("{id}.{timestamp}.{body}");
        self.0.iter().map(|key| format!("v1,{}", hmac_base64(key, &signed))).collect::<Vec<_>>().join(" ")
    }
}

/// A run's `webhook-id`. Its key cannot serve: it holds full stops, which separate the signed parts.
pub fn message_id(key: &str) -> String {
    format!("msg_{}", hex::encode(&Sha256::digest(key)[..16]))
}

/// HMAC-SHA256, in base64.
pub fn hmac_base64(key: &[u8], text: &str) -> String {
    // HMAC takes a key of any length.
    let mac = Hmac::<Sha256>::new_from_slice(key).map(|mac| mac.chain_update(text).finalize().into_bytes());
    mac.map(|bytes| BASE64_STANDARD.encode(bytes)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

    #[test]
    fn each_secret_gives_the_signature_of_the_standard_webhooks_test_vector() {
        let signer = Signer::new(&format!("{SECRET} {SECRET}")).unwrap();
        let signature = signer.sign("msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, r#"{"test": 2432232314}"#);
        assert_eq!(signature, ["v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="; 2].join(" "));
    }

    #[test]
    fn one_unfit_secret_among_others_is_refused() {
        for secrets in [" ".to_owned(), format!("{SECRET} whsec_c2hvcnQ="), format!("{SECRET} !"), "A".repeat(88)] {
            assert!(Signer::new(&secrets).is_err(), "{secrets}");
        }
    }
}
