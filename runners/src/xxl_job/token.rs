//! The access token that executors and bridges share.

use anyhow::{Context as _, Result, ensure};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::HeaderValue;
use sha2::Sha256;

pub(super) const HEADER: &str = "xxl-job-access-token";
/// What XXL-JOB's sample configuration has, and so what anyone would try first.
const DEFAULT: &str = "default_token";

/// It has no `Debug`, and no error quotes it.
#[derive(Clone)]
pub struct Token {
    key: Hmac<Sha256>,
    /// The token, signed with itself.
    fingerprint: Vec<u8>,
    header: HeaderValue,
}

impl Token {
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let remedy = "make one with `openssl rand -hex 24`, and give it to the executors as xxl.job.accessToken too";
        ensure!(!text.is_empty(), "the access token is empty, so anyone could register and get runs; {remedy}");
        ensure!(text != DEFAULT, "the access token is XXL-JOB's default, which everyone knows; {remedy}");
        let header = HeaderValue::from_str(text).ok().filter(|_| text.is_ascii());
        let mut header = header.with_context(|| format!("the access token must be one line of ASCII; {remedy}"))?;
        header.set_sensitive(true);
        let key = Hmac::<Sha256>::new_from_slice(text.as_bytes())?;
        Ok(Self { fingerprint: key.clone().chain_update(text).finalize().into_bytes().to_vec(), key, header })
    }

    pub(super) fn header(&self) -> HeaderValue {
        self.header.clone()
    }

    /// Compares signatures in constant time, which tells nothing of the token, not even its length.
    pub(super) fn is(&self, given: &str) -> bool {
        self.key.clone().chain_update(given).verify_slice(&self.fingerprint).is_ok()
    }

    pub(super) fn sign(&self, text: &str) -> String {
        hex::encode(self.key.clone().chain_update(text).finalize().into_bytes())
    }

    pub(super) fn has_signed(&self, text: &str, signature: &str) -> bool {
        hex::decode(signature)
            .is_ok_and(|signature| self.key.clone().chain_update(text).verify_slice(&signature).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_default_or_unsendable_token_is_refused_without_being_quoted() {
        for (text, cause) in [(" \n", "empty"), ("default_token\r\n", "default"), ("hunter2\nx", "one line")] {
            let error = Token::new(text).err().unwrap().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn only_the_very_token_passes_however_its_file_was_saved() {
        let token = Token::new("\u{feff}s3cret\r\n").unwrap();
        assert_eq!(["s3cret", "s3cre", "s3crets", ""].map(|given| token.is(given)), [true, false, false, false]);
        assert!(!Token::new("other").unwrap().has_signed("note", &token.sign("note")));
    }
}
