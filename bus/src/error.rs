//! The one error of this crate.

use rdkafka::error::RDKafkaErrorCode as Code;

/// What went wrong with Kafka, and what to do about it. It never holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Transient,
    Permanent,
    MissingTopic,
    Refused,
    TooLarge,
    Unsent,
}

/// An error's code, with the broker's own words for it.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub(crate) code: Code,
    pub(crate) reason: String,
}

impl Error {
    /// Whether trying again is useless until a setting changes: a bad property, authentication or TLS.
    pub fn is_permanent(&self) -> bool {
        self.kind == Kind::Permanent
    }

    /// Whether Kafka answered that the topic does not exist.
    pub fn is_missing_topic(&self) -> bool {
        self.kind == Kind::MissingTopic
    }

    /// Whether a policy, a limit or an ACL of the cluster is in the way, which only its owner can change.
    pub fn is_refused(&self) -> bool {
        self.kind == Kind::Refused
    }

    /// Whether Kafka refused a record for its size.
    pub fn is_too_large(&self) -> bool {
        self.kind == Kind::TooLarge
    }

    /// Whether a record ran out of time without any broker having accepted it. It is then in Kafka only if a broker
    /// lost its partition between copying it and answering.
    pub fn is_unsent(&self) -> bool {
        self.kind == Kind::Unsent
    }

    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.kind, Kind::Transient | Kind::Unsent)
    }

    pub(crate) fn unsent(self) -> Self {
        Self { kind: Kind::Unsent, ..self }
    }

    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: Kind::Transient }
    }

    pub(crate) fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: Kind::Permanent }
    }

    /// `action` completes "cannot …".
    pub(crate) fn of_code(action: &str, code: Code) -> Self {
        Self::of_refusal(action, &Refusal { code, reason: code.to_string() })
    }

    pub(crate) fn of_refusal(action: &str, Refusal { code, reason }: &Refusal) -> Self {
        let (kind, remedy) = match code {
            Code::UnknownTopic | Code::UnknownTopicOrPartition => {
                (Kind::MissingTopic, "; `tickline serve` creates missing topics, if it is allowed to")
            }
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => {
                (Kind::TooLarge, "; the topic's max.message.bytes must be 1 MiB or more")
            }
            Code::TopicAuthorizationFailed | Code::GroupAuthorizationFailed | Code::ClusterAuthorizationFailed => {
                (Kind::Refused, "; grant this Kafka user the ACL for it")
            }
            Code::PolicyViolation | Code::InvalidConfig | Code::InvalidPartitions | Code::InvalidTopic => {
                (Kind::Refused, "")
            }
            Code::MessageTimedOut | Code::OperationTimedOut | Code::BrokerTransportFailure | Code::AllBrokersDown => {
                (Kind::Transient, "; check that Kafka is up and can be reached")
            }
            _ => (Kind::Transient, ""),
        };
        Self { message: format!("cannot {action}: {}{remedy}", reason.trim_end_matches('.')), kind }
    }

    pub(crate) fn of_kafka(action: &str, error: &rdkafka::error::KafkaError) -> Self {
        match error.rdkafka_error_code() {
            Some(code) => Self::of_code(action, code),
            None => Self::transient(format!("cannot {action}: {error}")),
        }
    }
}
