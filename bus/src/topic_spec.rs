//! Topics as they should be.

use std::time::Duration;

use tickline_schemas::Topics;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// A topic as it should be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicSpec {
    /// Its whole name.
    pub name: String,
    /// The fewest partitions that it may have.
    pub partitions: u32,
    /// Topic settings, applied when it is created.
    pub config: Vec<(&'static str, String)>,
}

impl TopicSpec {
    /// A topic that keeps each record for `retention`, and at most a third longer.
    pub fn new(name: String, partitions: u32, retention: Duration) -> Self {
        let config = vec![
            ("retention.ms", retention.as_millis().to_string()),
            // Kafka deletes whole segments, and by default keeps one open for a week.
            ("segment.ms", (retention / 3).as_millis().to_string()),
            ("cleanup.policy", "delete".into()),
            // A broker's default may be one that a worker's Kafka client cannot read.
            ("compression.type", "producer".into()),
        ];
        Self { name, partitions, config }
    }
}

/// The one topic of the XXL-JOB bridges.
pub fn bridge_topic(topics: &Topics) -> TopicSpec {
    read_whole(topics.bridge())
}

/// A topic that each of its readers reads whole when it starts, so it stays small.
fn read_whole(name: String) -> TopicSpec {
    let mut spec = TopicSpec::new(name, 1, 7 * DAY);
    spec.config.extend([("retention.bytes", (64 << 20).to_string()), ("segment.bytes", (8 << 20).to_string())]);
    spec
}

/// The runs, events and control topics of a line.
pub fn line_topics(topics: &Topics, line: &str, partitions: u32) -> Vec<TopicSpec> {
    let control = read_whole(topics.control(line));
    // Well under the seven days after which Kafka forgets an absent group's offsets, or its runs would be read again.
    let kept = 3 * DAY;
    vec![TopicSpec::new(topics.runs(line), partitions, kept), TopicSpec::new(topics.events(line), 1, kept), control]
}

/// The `min.insync.replicas` for so many copies: two wherever a broker can still be lost.
pub fn min_in_sync(replicas: u32) -> u32 {
    if replicas >= 3 { 2 } else { 1 }
}
