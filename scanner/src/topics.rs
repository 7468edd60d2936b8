//! Brings lines and their topics into being, makes a deleted topic again, and shows where one is missing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tickline_bus::{TopicSpec, line_topics};
use tickline_service::records::delay_topics;
use tickline_service::{Context, FailureStreak, Lanes, LineTask, RepeatedTask};
use tickline_store::{Line, TopicErrorWalk};
use tokio::sync::Notify;

const CHECK_EVERY: Duration = Duration::from_secs(2);

pub(crate) struct TopicKeeper {
    /// Notified when a line is first seen, so that its first job does not wait for the next check.
    pub(crate) new_line: Arc<Notify>,
    /// A refusal may last for days, and is no reason to ask more often.
    creating: FailureStreak,
    walks: Lanes<Spread>,
}

impl Default for TopicKeeper {
    fn default() -> Self {
        Self { new_line: Arc::default(), creating: FailureStreak::new("creating topics", ""), walks: Lanes::default() }
    }
}

impl RepeatedTask for TopicKeeper {
    const WHAT: &'static str = "keeping topics";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let (store, topics) = (&context.store, &context.kafka.topics);
        let lines = store.lines().await?;
        let mut specs = delay_topics(topics);
        specs.extend(lines.iter().flat_map(|line| line_topics(topics, &line.name, line.partitions)));
        let mut new = store.lines_to_plan().await?;
        // A line whose row was deleted is served, and its history removed, until it has no run left.
        let known: Vec<&str> = lines.iter().map(|line| line.name.as_str()).collect();
        new.extend(store.unlisted_line(&known).await?.map(|line| (line, None)));
        new.retain(|(name, _)| lines.iter().all(|line| line.name != *name));
        // Neither waits for the other's success: a user's lock may hold up a line's row, and Kafka refuse a topic.
        let mut registered = Ok(());
        for (line, _) in &new {
            registered = registered.and(store.ensure_line(line).await);
        }
        let is_complete = context.creates_topics
            && self.creating.check(context.cluster.ensure(&specs).await.map_err(Into::into)).is_ok();
        let existing = if is_complete { None } else { Some(context.cluster.topics().await?) };
        let is_missing = |spec: &TopicSpec| existing.as_ref().is_some_and(|topics| !topics.contains_key(&spec.name));
        note_missing(context, &lines, is_missing).await?;
        for line in store.lines_with_topic_news().await? {
            self.walks.wake(context, &line);
        }
        registered?;
        Ok(if new.is_empty() { CHECK_EVERY } else { Duration::ZERO })
    }

    fn waker(&self, _context: &Context) -> Arc<Notify> {
        self.new_line.clone()
    }
}

async fn note_missing(context: &Context, lines: &[Line], is_missing: impl Fn(&TopicSpec) -> bool) -> Result<()> {
    let topics = &context.kafka.topics;
    let known: HashMap<String, String> = context.store.topic_errors().await?.into_iter().collect();
    for Line { name: line, partitions, .. } in lines {
        let needed = line_topics(topics, line, *partitions).into_iter().chain(delay_topics(topics));
        let missing: Vec<String> = needed.filter(&is_missing).map(|spec| spec.name).collect();
        let error = (!missing.is_empty()).then(|| {
            format!(
                "runs are waiting for a Kafka topic that is missing, or hidden by ACLs: {}; ask Kafka's owner to run \
                 what `tickline topics --print --line {line}` prints",
                missing.join(", ")
            )
        });
        if error.as_ref() != known.get(line) {
            context.store.set_topic_error(line, error.as_deref()).await?;
            match error {
                Some(error) => tracing::warn!(line, error, "line lacks a topic"),
                None => tracing::info!(line, "line has its topics"),
            }
        }
    }
    Ok(())
}

#[derive(Clone, Default)]
struct Spread(TopicErrorWalk);

impl LineTask for Spread {
    const WHAT: &'static str = "showing a missing topic in jobs";

    async fn run(&mut self, context: &Context, line: &str) -> Result<bool> {
        Ok(context.store.spread_topic_error(line, &mut self.0).await?)
    }
}
