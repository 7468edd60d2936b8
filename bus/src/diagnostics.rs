//! librdkafka's logs and errors, given to `tracing` without a flood.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::oauth::Keeper;
use crate::{Error, Settings, lock};

/// A process warns of each kind of problem at most this often, however many clients it has.
const QUIET: Duration = Duration::from_secs(30);

static IS_HUSHED: AtomicBool = AtomicBool::new(false);

/// For a process that is about to stop Kafka itself: clients that are still closing no longer warn.
pub fn hush() {
    IS_HUSHED.store(true, Ordering::Relaxed);
}

/// The context of every client.
pub(crate) struct Diagnostics<T = ()> {
    /// What a consumer's or a producer's own callbacks work on.
    pub(crate) state: T,
    settings: Settings,
    /// Under OAUTHBEARER.
    pub(crate) keeper: Option<Keeper>,
    connection_error: Mutex<Option<Error>>,
    /// A poll that served a callback returns the same as one that found the queue empty.
    served: AtomicBool,
}

impl<T> Diagnostics<T> {
    pub(crate) fn new(settings: &Settings, keeper: Option<Keeper>, state: T) -> Self {
        let (connection_error, served) = (Mutex::default(), AtomicBool::new(false));
        Self { state, settings: settings.clone(), keeper, connection_error, served }
    }

    pub(crate) fn note_served(&self) {
        self.served.store(true, Ordering::Relaxed);
    }

    /// Whether a callback has run since the last call.
    pub(crate) fn take_served(&self) -> bool {
        self.served.swap(false, Ordering::Relaxed)
    }

    /// Why connections have failed since the last call.
    pub(crate) fn take_connection_error(&self) -> Option<Error> {
        let noted = lock(&self.connection_error).take();
        self.keeper.as_ref().and_then(Keeper::lack).or(noted)
    }

    fn note(&self, code: Code, reason: &str) {
        let brokers = &self.settings.brokers;
        let error = match code {
            Code::Authentication | Code::SaslAuthenticationFailed => {
                let remedy = match self.keeper.as_ref().inspect(|keeper| keeper.note_refusal()) {
                    Some(_) => "check the token's issuer, audience and scope, and sasl.oauthbearer.extensions",
                    None => "check sasl.mechanism, sasl.username and sasl.password",
                };
                Error::permanent(format!("Kafka at {brokers} refused the login: {reason}; {remedy}"))
            }
            Code::SSL => Error::permanent(format!(
                "TLS with Kafka at {brokers} failed: {reason}; check security.protocol and ssl.ca.location"
            )),
            _ => Error::transient(format!(
                "cannot reach Kafka at {brokers}: {reason}; check the address, security.protocol, and that Kafka is up"
            )),
        };
        let mut connection_error = lock(&self.connection_error);
        if !connection_error.as_ref().is_some_and(Error::is_permanent) {
            *connection_error = Some(error);
        }
    }
}

impl<T: Send + Sync> ClientContext for Diagnostics<T> {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.note_served();
        let message = self.settings.redact(message);
        // One set of properties serves producers and consumers, so each is told of those meant for the other.
        let is_misdirected = facility == "CONFWARN";
        // A broker answers so for a moment after every start.
        let is_starting = facility == "GETPID" && message.contains("Coordinator load in progress");
        let serious = level as i32 <= RDKafkaLogLevel::Warning as i32 && !is_misdirected && !is_starting;
        if facility == "FAIL" {
            self.note(Code::BrokerTransportFailure, &message);
        }
        emit(serious, facility, &message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.note_served();
        let (code, reason) = (error.rdkafka_error_code().unwrap_or(Code::Unknown), self.settings.redact(reason));
        match code {
            Code::PartitionEOF => {}
            Code::AllBrokersDown => emit(false, "FAIL", &reason),
            Code::BrokerTransportFailure | Code::Resolve => {
                self.note(code, &reason);
                emit(true, "FAIL", &reason);
            }
            _ => {
                if matches!(code, Code::Authentication | Code::SaslAuthenticationFailed | Code::SSL) {
                    self.note(code, &reason);
                }
                emit(true, &format!("{code:?}"), &reason);
            }
        }
    }

    fn stats_raw(&self, _: &[u8]) {
        self.note_served();
    }
}

impl ConsumerContext for Diagnostics {}

pub(crate) fn emit(serious: bool, kind: &str, message: &str) {
    if serious && !IS_HUSHED.load(Ordering::Relaxed) && is_news(kind) {
        tracing::warn!(target: "librdkafka", kind, "{message}");
    } else {
        tracing::debug!(target: "librdkafka", kind, "{message}");
    }
}

fn is_news(kind: &str) -> bool {
    static WARNED: Mutex<Vec<(String, Instant)>> = Mutex::new(Vec::new());
    let mut warned = lock(&WARNED);
    warned.retain(|(_, at)| at.elapsed() < QUIET);
    let news = warned.iter().all(|(known, _)| known != kind);
    if news {
        warned.push((kind.into(), Instant::now()));
    }
    news
}
