//! Where tokens come from: an OpenID Connect provider, a file or a command.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::redirect::Policy;
use reqwest::{Certificate, StatusCode, Url};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use super::token::Token;
use crate::Error;
use crate::variables::{MOST_BYTES, read_value};

const PROVIDER_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const COMMAND_TIMEOUT: Duration = Duration::from_secs(20);
/// Whatever writes the file may also withdraw a token early.
const READ_FILE_EVERY: Duration = Duration::from_secs(5);
/// Of what a provider or a command says about its failure.
const MOST_QUOTED: usize = 300;

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Source {
    Provider(Box<Provider>),
    File(PathBuf),
    /// For the shell.
    Command(String),
}

/// A client of OAuth's client credentials grant.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Provider {
    pub(super) url: Url,
    pub(super) id: String,
    pub(super) secret: String,
    pub(super) scope: String,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) ca_text: Option<String>,
}

impl Source {
    /// A token, and how long to wait before getting the next.
    pub(super) async fn fetch(&self) -> Result<(Token, Duration), Error> {
        let (text, name) = match self {
            Self::Provider(provider) => (provider.ask().await, provider.name()),
            Self::File(path) => (read_value(path), "the file that sasl.oauthbearer.token.file names".into()),
            Self::Command(text) => (run(text).await, "sasl.oauthbearer.token.command".into()),
        };
        let token = text.and_then(|text| Token::read(&text, SystemTime::now()).map_err(|why| format!("it {why}")));
        let token =
            token.map_err(|why| Error::transient(format!("cannot get a token for Kafka from {name}: {why}")))?;
        let wait =
            if matches!(self, Self::File(_)) { token.renew_after().min(READ_FILE_EVERY) } else { token.renew_after() };
        Ok((token, wait))
    }
}

impl Provider {
    /// Without the query, which may hold a key.
    fn name(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    async fn ask(&self) -> Result<String, String> {
        let unreachable = |error: reqwest::Error| {
            let error = error.without_url();
            let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
            format!(
                "{}; check sasl.oauthbearer.token.endpoint.url, https.ca.location, and that the provider is up",
                cause.unwrap_or(&error)
            )
        };
        let form =
            [("grant_type", Some("client_credentials")), ("scope", Some(&*self.scope).filter(|s| !s.is_empty()))];
        let form = serde_urlencoded::to_string(form).map_err(|error| error.to_string())?;
        let request = self.client()?.post(self.url.clone()).basic_auth(&self.id, Some(&self.secret));
        let request =
            request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").header(ACCEPT, "application/json");
        let (mut response, mut body) = (request.body(form).send().await.map_err(unreachable)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend(chunk);
            if body.len() > MOST_BYTES {
                return Err("its answer is larger than 1 MiB; check sasl.oauthbearer.token.endpoint.url".into());
            }
        }
        let (status, answer) = (response.status(), serde_json::from_slice::<Value>(&body).unwrap_or_default());
        if status.is_success() && answer["access_token"].is_string() {
            return Ok(answer.to_string());
        }
        let words = ["error", "error_description"].into_iter().filter_map(|key| answer[key].as_str());
        let words = words.fold(status.to_string(), |all, word| format!("{all}, {word}")).replace(&self.secret, "***");
        let remedy = match status {
            StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                "check sasl.oauthbearer.client.id, client.secret and scope"
            }
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => "check that the provider is up",
            _ => "check that sasl.oauthbearer.token.endpoint.url is the provider's token endpoint",
        };
        Err(format!("it answered {}, with no token; {remedy}", quoted(&words)))
    }

    /// Made for each request, so that a new CA file counts.
    fn client(&self) -> Result<reqwest::Client, String> {
        let mut builder = reqwest::Client::builder().timeout(PROVIDER_TIMEOUT).redirect(Policy::none());
        let file = self.ca_file.as_deref().map(read_value).transpose();
        let file = file.map_err(|why| format!("cannot use the file that https.ca.location names: {why}"))?;
        if let Some(text) = file.as_ref().or(self.ca_text.as_ref()) {
            let certificates = Certificate::from_pem_bundle(text.as_bytes()).ok().filter(|all| !all.is_empty());
            let missing = "https.ca.location or https.ca.pem has no certificate in PEM form";
            builder = builder.tls_certs_only(certificates.ok_or(missing)?);
        }
        builder.build().map_err(|error| error.to_string())
    }
}

/// What the command prints. It gets none of Tickline's variables.
async fn run(text: &str) -> Result<String, String> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", text]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    command
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"TICKLINE_")));
    let mut child = command.spawn().map_err(|error| format!("cannot start /bin/sh: {error}"))?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let ended = async {
        let (output, complaint) = tokio::try_join!(read_all(stdout), read_all(stderr))?;
        Ok((child.wait().await.map_err(|error| error.to_string())?, output, complaint))
    };
    let too_slow = |_| Err(format!("it did not end within {} s", COMMAND_TIMEOUT.as_secs()));
    match tokio::time::timeout(COMMAND_TIMEOUT, ended).await.unwrap_or_else(too_slow) {
        Ok((status, output, _)) if status.success() => Ok(output),
        Ok((status, _, complaint)) => {
            let last = complaint.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("no message");
            Err(format!("it ended with {status} ({}); try it by hand, as this user", quoted(last)))
        }
        Err(why) => {
            // The shell has not been waited for, so the group's number is still its own.
            if let Some(id) = child.id() {
                let _ = killpg(Pid::from_raw(id.cast_signed()), Signal::SIGKILL);
            }
            let _ = child.wait().await;
            Err(why)
        }
    }
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> Result<String, String> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes).await.map_err(|error| error.to_string())?;
    }
    if bytes.len() > MOST_BYTES {
        Err("it printed over 1 MiB".into())
    } else {
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

/// Short, and on one line.
fn quoted(text: &str) -> String {
    text.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(MOST_QUOTED).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn failure(source: Source) -> String {
        source.fetch().await.err().unwrap().to_string()
    }

    #[tokio::test]
    async fn a_commands_failure_gives_its_last_complaint_and_none_of_its_output() {
        let error = failure(Source::Command("echo hunter2; printf 'first\\nno role\\n\\n' >&2; exit 3".into())).await;
        assert!(error.contains("token.command: it ended with exit status: 3 (no role)"), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
        assert!(failure(Source::Command("yes".into())).await.contains("printed over 1 MiB"));
    }

    #[tokio::test]
    async fn a_file_is_read_again_long_before_its_token_ends() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let source = Source::File(file.path().into());
        assert!(failure(source.clone()).await.contains("token.file names: it is empty"));
        std::fs::write(&file, "opaque\n").unwrap();
        let (token, wait) = source.fetch().await.unwrap();
        assert_eq!((token.value.as_c_str(), wait), (c"opaque", READ_FILE_EVERY));
    }
}
