//! A token endpoint on loopback, over HTTPS, that signs short-lived tokens for one client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use openssl::sign::Signer;
use openssl::ssl::{SslAcceptor, SslMethod};
use serde_json::{Value, json};

use super::authority::Identity;

pub(super) const CLIENT: &str = "tickline";
pub(super) const SECRET: &str = "s3cret+/&=~only-for-this-test";
pub(super) const ISSUER: &str = "https://provider.invalid";
/// A token is renewed halfway, so a login has half of this to get through a busy broker.
pub(super) const LIFE_SECONDS: i64 = 14;

#[derive(Clone)]
pub(super) struct Provider {
    pub(super) url: String,
    key: PKey<Private>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) is_down: bool,
    /// When the newest token that it handed out expires, in seconds since 1970.
    pub(super) last_expiry: i64,
    pub(super) handed_out: i64,
}

impl Provider {
    pub(super) fn start(server: &Identity) -> Self {
        let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).unwrap();
        tls.set_certificate(&server.certificate).and_then(|()| tls.set_private_key(&server.key)).unwrap();
        let (tls, listener) = (tls.build(), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("https://{}/token", listener.local_addr().unwrap());
        let provider = Self { url, key: PKey::from_rsa(Rsa::generate(2048).unwrap()).unwrap(), state: Arc::default() };
        let serving = provider.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().filter_map(|socket| tls.accept(socket).ok()) {
                let _the_client_may_have_gone = serving.serve(stream);
            }
        });
        provider
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The JSON Web Key Set that checks its tokens.
    pub(super) fn keys(&self) -> String {
        let key = self.key.rsa().unwrap();
        let [n, e] = [key.n(), key.e()].map(|number| URL_SAFE_NO_PAD.encode(number.to_vec()));
        json!({ "keys": [{ "kty": "RSA", "kid": "1", "use": "sig", "alg": "RS256", "n": n, "e": e }] }).to_string()
    }

    pub(super) fn sign(&self, audience: &str, expiry: i64) -> String {
        let now = chrono::Utc::now().timestamp();
        let claims = json!({ "iss": ISSUER, "aud": audience, "sub": CLIENT, "iat": now, "exp": expiry });
        let parts =
            [json!({ "alg": "RS256", "kid": "1" }), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
        let (text, mut signer) = (parts.join("."), Signer::new(MessageDigest::sha256(), &self.key).unwrap());
        format!("{text}.{}", URL_SAFE_NO_PAD.encode(signer.sign_oneshot_to_vec(text.as_bytes()).unwrap()))
    }

    fn serve(&self, stream: impl Read + Write) -> std::io::Result<()> {
        let mut stream = BufReader::new(stream);
        let head: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let header = |wanted: &str| {
            let mut headers = head.iter().filter_map(|line| line.split_once(": "));
            headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map_or("", |(_, value)| value)
        };
        let mut form = vec![0; header("content-length").parse().unwrap_or(0)];
        stream.read_exact(&mut form)?;
        let (status, body) = self.answer(header("authorization"), &String::from_utf8_lossy(&form));
        let (body, json) = (body.to_string(), "content-type: application/json\r\nconnection: close");
        write!(stream.get_mut(), "HTTP/1.1 {status} \r\n{json}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
    }

    /// The scope becomes the token's audience.
    fn answer(&self, authorization: &str, form: &str) -> (u16, Value) {
        let mut state = self.state();
        let login =
            authorization.strip_prefix("Basic ").and_then(|text| STANDARD.decode(text).ok()).unwrap_or_default();
        let login = String::from_utf8_lossy(&login);
        match form.strip_prefix("grant_type=client_credentials&scope=") {
            _ if state.is_down => (503, json!({ "error": "temporarily_unavailable" })),
            _ if login != format!("{CLIENT}:{SECRET}") => {
                (401, json!({ "error": "invalid_client", "error_description": format!("{login} is unknown") }))
            }
            None => (400, json!({ "error": "invalid_request" })),
            Some(scope) => {
                state.last_expiry = chrono::Utc::now().timestamp() + LIFE_SECONDS + 1;
                state.handed_out += 1;
                let token = self.sign(scope, state.last_expiry);
                (200, json!({ "access_token": token, "token_type": "Bearer", "expires_in": LIFE_SECONDS }))
            }
        }
    }
}
