//! What a run asks of an executor.

use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tickline_worker::{Context, Failure};
use xxhash_rust::xxh3::xxh3_64;

use super::route::Route;
use super::state::Execution;
use super::wire::Trigger;

const GLUE_HANDLERS: [&str; 7] =
    ["glue-groovy", "glue-shell", "glue-python", "glue-python2", "glue-php", "glue-nodejs", "glue-powershell"];

/// What becomes of a run whose job is already at work on its executor.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Block {
    SerialExecution,
    DiscardLater,
    CoverEarly,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Payload {
    #[serde(skip_serializing_if = "Option::is_none")]
    param: Option<Box<RawValue>>,
    pub(super) route: Route,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) block: Option<Block>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) app: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) executor: Option<String>,
}

impl Payload {
    fn read(json: &str) -> serde_json::Result<Self> {
        match json.trim_start().chars().next() {
            Some('{') => serde_json::from_str(json),
            Some('"' | 'n') => Ok(Self { param: serde_json::from_str(json)?, ..Self::default() }),
            _ => Err(serde_json::Error::custom("it is neither an object nor a string")),
        }
    }

    /// For the shard that is meant for `executor`.
    pub(super) fn of_shard(&self, executor: String) -> Self {
        Self { route: Route::default(), executor: Some(executor), ..self.clone() }
    }

    fn param(&self) -> String {
        let json = self.param.as_ref().map_or("", |param| param.get());
        serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())
    }
}

pub(super) struct Job {
    /// `line/name`.
    pub(super) name: String,
    pub(super) payload: Payload,
    /// The same for each delivery of one attempt, so that a later one finds the execution of an earlier one.
    pub(super) work: u64,
    param: String,
    glue_type: String,
}

impl Job {
    pub(super) fn of(run: &Context, allows_glue: bool) -> Result<Self, Failure> {
        let payload = Payload::read(run.raw_payload()).map_err(|error| {
            let remedy = r#"put the handler's parameter in {"param": ...}"#;
            Failure::bad_payload(format_args!("the payload does not fit the XXL-JOB bridge: {error}; {remedy}"))
        })?;
        let glue_type = match run.script() {
            None => "BEAN".to_owned(),
            Some(_) if !allows_glue => {
                let remedy = "start the bridge with --allow-glue, and then retry";
                return Err(Failure::permanent(format_args!("the job has GLUE source, which is not sent; {remedy}")));
            }
            Some(_) if GLUE_HANDLERS.contains(&run.handler()) => run.handler().to_uppercase().replace('-', "_"),
            Some(_) => {
                let all = GLUE_HANDLERS.join(", ");
                return Err(Failure::permanent(format_args!(
                    "the handler of a job with a script must be one of {all}"
                )));
            }
        };
        let work = serde_json::json!([run.key(), run.attempt(), run.handler(), run.raw_payload(), run.script()]);
        let (name, work) = (format!("{}/{}", run.line(), run.name()), xxh3_64(work.to_string().as_bytes()));
        Ok(Self { name, work, param: payload.param(), payload, glue_type })
    }

    pub(super) fn trigger<'a>(&'a self, run: &'a Context, execution: &Execution) -> Trigger<'a> {
        let glue_source = run.script().unwrap_or_default();
        Trigger {
            job_id: execution.job_id,
            log_id: execution.log_id,
            log_date_time: execution.log_time,
            executor_handler: run.handler(),
            executor_params: &self.param,
            // The thread is free, or about to be. Under this strategy alone the executor drops and kills nothing.
            executor_block_strategy: "SERIAL_EXECUTION",
            executor_timeout: run.timeout().map_or(0, executor_timeout),
            glue_type: &self.glue_type,
            glue_source,
            // The executor keeps the source that it has for as long as this stays the same.
            glue_updatetime: (xxh3_64(format!("{}{glue_source}", self.glue_type).as_bytes()) >> 12).cast_signed(),
            broadcast_index: run.shard().unwrap_or(0),
            broadcast_total: run.shard().and(run.shards()).unwrap_or(1),
        }
    }
}

/// A second later than the bridge's own, which the history then shows as a timeout.
fn executor_timeout(timeout: Duration) -> i32 {
    (timeout.as_millis().div_ceil(1000) + 1).try_into().unwrap_or(i32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parameter_reaches_a_handler_and_its_shards_as_it_was_written() {
        let cases = [
            ("null", ""),
            (r#""a=\"1\"\n""#, "a=\"1\"\n"),
            (r#"{"route": "LAST"}"#, ""),
            (r#" {"param": "{}"}"#, "{}"),
            (r#"{"param": {"z": 123456789012345678901, "a": 1.0}}"#, r#"{"z": 123456789012345678901, "a": 1.0}"#),
        ];
        for (json, param) in cases {
            let payload = Payload::read(json).unwrap();
            let shard = serde_json::to_string(&payload.of_shard("http://a/".into())).unwrap();
            assert_eq!([payload.param(), Payload::read(&shard).unwrap().param()], [param; 2]);
        }
    }

    #[test]
    fn a_payload_that_would_be_dropped_in_silence_is_refused() {
        for json in [r#"{"order": 42}"#, r#"{"route": "round"}"#, r#"{"block": "QUEUE"}"#, r#"["a"]"#, "42"] {
            assert!(Payload::read(json).is_err(), "{json}");
        }
    }

    #[test]
    fn the_executors_timeout_is_never_the_first() {
        assert_eq!([1, 1000, 1001, u64::MAX].map(Duration::from_millis).map(executor_timeout), [2, 2, 3, i32::MAX]);
    }
}
