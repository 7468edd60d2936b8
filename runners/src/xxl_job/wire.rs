//! What XXL-JOB's executors send and expect, in every version from 2.2.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tickline_schemas::limits::cut_text;

pub(super) const OK: i64 = 200;
pub(super) const FAILED: i64 = 500;
/// Of a request to the bridge, and of an answer to it.
pub(super) const BODY_BYTES: usize = 16 << 20;
const MESSAGE_BYTES: usize = 16 << 10;
/// No code tells these from a handler's failure: Java's shutdown, `pyxxl`'s, and `pyxxl` failing to send a result.
const LOSSES: [&str; 3] = ["web container destroy", "CancelledError", "Connection error after retry times"];

/// Every answer. A failure is HTTP 200 too.
#[derive(Deserialize)]
pub(super) struct Answer {
    code: i64,
    #[serde(default)]
    msg: Value,
    /// Up to 3.2.
    #[serde(default)]
    content: Value,
    /// From 3.3. `pyxxl` sends both.
    #[serde(default)]
    data: Value,
}

impl Answer {
    pub(super) fn verdict(&self) -> Verdict {
        Verdict::new(self.code, &self.msg)
    }

    pub(super) fn into_content(self) -> Value {
        if self.data.is_null() { self.content } else { self.data }
    }
}

/// How a call or an execution went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Verdict {
    pub(super) code: i64,
    pub(super) message: String,
}

impl Verdict {
    /// `pyxxl` sends whatever JSON the handler returned.
    fn new(code: i64, message: &Value) -> Self {
        Self { code, message: cut_text(as_text(message), MESSAGE_BYTES) }
    }

    pub(super) fn is_ok(&self) -> bool {
        self.code == OK
    }

    /// Whether it is a failure of the executor, and not of the handler.
    pub(super) fn is_loss(&self) -> bool {
        !self.is_ok() && LOSSES.iter().any(|start| self.message.starts_with(start))
    }
}

/// Text as it is, `null` as no text, and other JSON as its text.
fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Registration {
    pub(super) registry_key: String,
    pub(super) registry_value: String,
}

/// One execution's result.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Callback {
    pub(super) log_id: i64,
    handle_code: Option<i64>,
    #[serde(default)]
    handle_msg: Value,
    /// In 2.2, in place of the two above.
    execute_result: Option<Answer>,
}

impl Callback {
    pub(super) fn verdict(&self) -> Verdict {
        match (self.handle_code, &self.execute_result) {
            (None, Some(result)) => result.verdict(),
            (code, _) => Verdict::new(code.unwrap_or(FAILED), &self.handle_msg),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Trigger<'a> {
    pub(super) job_id: i32,
    pub(super) log_id: i64,
    pub(super) log_date_time: i64,
    pub(super) executor_handler: &'a str,
    pub(super) executor_params: &'a str,
    pub(super) executor_block_strategy: &'a str,
    /// In seconds; 0 for none.
    pub(super) executor_timeout: i32,
    pub(super) glue_type: &'a str,
    pub(super) glue_source: &'a str,
    pub(super) glue_updatetime: i64,
    pub(super) broadcast_index: u32,
    pub(super) broadcast_total: u32,
}

/// The lines of a log from the one that was asked for.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct LogPage {
    pub(super) to_line_num: i64,
    pub(super) log_content: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_reads_the_same_from_each_version() {
        let bodies = [
            r#"{"logId": 7, "logDateTim": 1, "executeResult": {"code": 500, "msg": "[1]"}}"#,
            r#"{"logId": 7, "logDateTim": 1, "handleCode": 500, "handleMsg": "[1]"}"#,
            r#"{"logId": 7, "handleCode": 500, "handleMsg": [1], "executeResult": {"code": 500, "msg": [1]}}"#,
        ];
        for body in bodies {
            let verdict = serde_json::from_str::<Callback>(body).unwrap().verdict();
            assert_eq!(verdict, Verdict { code: FAILED, message: "[1]".into() }, "{body}");
        }
        assert!(!serde_json::from_str::<Callback>(r#"{"logId": 7}"#).unwrap().verdict().is_ok());
    }

    #[test]
    fn an_answer_has_its_content_under_either_name() {
        for rest in [r#""content": 1"#, r#""data": 1, "success": true"#, r#""msg": null, "content": 1, "data": 1"#] {
            let answer: Answer = serde_json::from_str(&format!(r#"{{"code": 200, {rest}}}"#)).unwrap();
            assert_eq!(answer.into_content(), 1);
        }
    }
}
