//! Sizes that services and workers agree on.

use serde_json::value::to_raw_value;

use crate::Json;

/// The largest payload of a job or a subtask, in bytes.
pub const PAYLOAD_BYTES: usize = 256 * 1024;
/// The deepest nesting of a payload, counted as MySQL's `JSON_DEPTH` does.
pub const PAYLOAD_DEPTH: usize = 64;
/// The longest name of a job, a handler or a worker, in characters.
pub const NAME_CHARS: usize = 191;
/// The longest name of a line.
pub const LINE_CHARS: usize = 63;
/// The most shards of one occurrence.
pub const SHARDS: u32 = 10_000;
/// The most subtasks of one map step.
pub const SUBTASKS: u32 = 1_000_000;
/// A result is cut at this many bytes.
pub const RESULT_BYTES: usize = 64 * 1024;
/// The largest checkpoint, in bytes.
pub const CHECKPOINT_BYTES: usize = 64 * 1024;
/// A progress note is cut at this many bytes.
pub const NOTE_BYTES: usize = 1024;
/// How much of one attempt's log is kept, unless its line says more.
pub const LOG_BYTES: usize = 64 * 1024;
/// The most that a line may say.
pub const MAX_LOG_BYTES: usize = 4 * 1024 * 1024;
/// An error's text is cut at this many bytes.
pub const ERROR_BYTES: usize = 4 * 1024;
/// What senders keep a batched record under; Kafka's default limit is 1 MiB.
pub const RECORD_BYTES: usize = 768 * 1024;

/// Ends text that was cut.
pub const CUT_MARK: &str = "… [cut]";

/// `text`, or as much of it as fits in `max_bytes` together with [`CUT_MARK`].
pub fn cut_text(mut text: String, max_bytes: usize) -> String {
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes.saturating_sub(CUT_MARK.len())));
        text.push_str(CUT_MARK);
    }
    text
}

/// `result`, or `{"cut": true, "bytes": N, "head": "…"}` when it is over `max_bytes`. Half a document is not JSON.
pub fn cut_result(result: Json, max_bytes: usize) -> Json {
    let text = result.get();
    if text.len() <= max_bytes {
        return result;
    }
    // Quoting doubles the text at worst, as valid JSON holds no bare control character but white space.
    let head = &text[..text.floor_char_boundary(max_bytes.saturating_sub(64) / 2)];
    to_raw_value(&serde_json::json!({ "cut": true, "bytes": text.len(), "head": head })).unwrap_or_default()
}

/// How deep valid JSON nests: 1 for a scalar or an empty container.
pub fn json_depth(json: &str) -> usize {
    let (mut open, mut deepest, mut in_string, mut escaped) = (0_usize, 0, false, false);
    for byte in json.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' if in_string => in_string = false,
            _ if in_string => {}
            b']' | b'}' => open = open.saturating_sub(1),
            _ if byte.is_ascii_whitespace() => {}
            _ => {
                deepest = deepest.max(open + 1);
                open += usize::from(matches!(byte, b'[' | b'{'));
                in_string = byte == b'"';
            }
        }
    }
    deepest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters_and_marked() {
        assert_eq!(cut_text("短".into(), 3), "短");
        assert_eq!(cut_text("订单".repeat(10), 17), "订单… [cut]");
    }

    #[test]
    fn a_cut_result_is_json_within_the_limit() {
        let cut = cut_result(to_raw_value(&"\"".repeat(1000)).unwrap(), 500);
        let value: serde_json::Value = serde_json::from_str(cut.get()).unwrap();
        assert!(cut.get().len() <= 500);
        assert_eq!((&value["cut"], &value["bytes"]), (&true.into(), &2002.into()));
    }

    #[test]
    fn depth_is_counted_as_mysql_counts_it() {
        for (json, depth) in [("1", 1), ("[ ]", 1), ("[10, 20]", 2), ("[[], {}]", 2), (r#"[1, {"a": "[\"["}]"#, 3)] {
            assert_eq!(json_depth(json), depth, "{json}");
        }
    }
}
