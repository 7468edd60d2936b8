//! The names of topics and consumer groups.

use crate::limits;

/// Whether `text` may name a line. Such a name is safe inside a topic's name.
pub fn is_line_name(text: &str) -> bool {
    (1..=limits::LINE_CHARS).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// `text` in the letters of a line's name; empty if it has none of them.
pub fn line_name_for(text: &str) -> String {
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase().chars().take(limits::LINE_CHARS).collect()
}

/// Names the topics and groups of one installation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topics {
    prefix: String,
}

impl Default for Topics {
    fn default() -> Self {
        Self::new("tickline")
    }
}

impl Topics {
    /// `prefix` takes the place of `tickline` in every name. A dot at its end is dropped.
    pub fn new(prefix: &str) -> Self {
        Self { prefix: prefix.trim_end_matches('.').to_owned() }
    }

    /// What every name starts with, before a dot.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The delay bucket whose records wait for `hold`, such as `30s`.
    pub fn delay(&self, hold: &str) -> String {
        format!("{}.delay.{hold}", self.prefix)
    }

    /// Released runs, for the line's workers.
    pub fn runs(&self, line: &str) -> String {
        format!("{}.line.{line}.runs", self.prefix)
    }

    /// Workers' reports, for the tracker.
    pub fn events(&self, line: &str) -> String {
        format!("{}.line.{line}.events", self.prefix)
    }

    /// Messages that every worker of the line reads.
    pub fn control(&self, line: &str) -> String {
        format!("{}.line.{line}.control", self.prefix)
    }

    /// What the XXL-JOB bridges tell one another. Their readers name a group that is called the same.
    pub fn bridge(&self) -> String {
        format!("{}.bridge.xxl-job", self.prefix)
    }

    /// The line that a runs, events or control topic belongs to.
    pub fn line_of<'a>(&self, topic: &'a str) -> Option<&'a str> {
        Some(topic.strip_prefix(&self.prefix)?.strip_prefix(".line.")?.split_once('.')?.0)
    }

    /// The consumer group of a line's workers.
    pub fn worker_group(&self, line: &str) -> String {
        format!("{}.line.{line}.workers", self.prefix)
    }

    /// The consumer group of the dispatchers.
    pub fn dispatcher_group(&self) -> String {
        format!("{}.dispatcher", self.prefix)
    }

    /// The consumer group of the trackers.
    pub fn tracker_group(&self) -> String {
        format!("{}.tracker", self.prefix)
    }
}
