//! Brings lines and their topics into being, makes a deleted topic again, and shows where one is missing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tickline_bus::{TopicErrors, TopicSpec, line_topics};
use tickline_schemas::limits::cut_text;
use tickline_service::records::{all_topics, delay_topics};
use tickline_service::{Context, FailureStreak, Lanes, LineTask, RepeatedTask};
use tickline_store::{Line, TopicErrorWalk};
use tokio::sync::Notify;

const CHECK_EVERY: Duration = Duration::from_secs(2);
/// A refusal may last for days.
const RETRY_REFUSED_EVERY: Duration = Duration::from_secs(10);
/// While all is well, what another process or a deleted row has left behind is looked for only this often.
const TIDY_EVERY: Duration = Duration::from_secs(10);
const REASON_BYTES: usize = 1_000;

pub(crate) struct TopicKeeper {
    /// Notified when a line is first seen, so that its first job does not wait for the next check.
    pub(crate) new_line: Arc<Notify>,
    creating: FailureStreak,
    /// These are not asked for again until `retry_at`.
    refused: TopicErrors,
    retry_at: Instant,
    tidy_at: Instant,
    registrations: Lanes<Register>,
    walks: Lanes<Spread>,
}

impl Default for TopicKeeper {
    fn default() -> Self {
        let new_line = Arc::<Notify>::default();
        Self {
            registrations: Lanes::new(Register(new_line.clone())),
            new_line,
            creating: FailureStreak::new("creating topics", ""),
            refused: TopicErrors::new(),
            retry_at: Instant::now(),
            tidy_at: Instant::now(),
            walks: Lanes::default(),
        }
    }
}

impl RepeatedTask for TopicKeeper {
    const WHAT: &'static str = "keeping topics";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let (store, tidies) = (&context.store, Instant::now() >= self.tidy_at);
        let lines = store.lines().await?;
        let names: Vec<&str> = lines.iter().map(|line| line.name.as_str()).collect();
        let known: HashSet<&str> = names.iter().copied().collect();
        let with_jobs = store.lines_to_plan().await?.into_iter().map(|(line, _)| line);
        // A line whose row was deleted is served, and its history removed, until it has no run left.
        let with_runs = if tidies { store.unlisted_line(&names).await? } else { None };
        let has_unlisted = with_runs.is_some();
        for line in with_jobs.chain(with_runs).filter(|line| !known.contains(line.as_str())) {
            self.registrations.wake(context, &line);
        }
        let is_complete = match context.creates_topics {
            true => context.stop.run_until_cancelled(self.create(context, &lines)).await,
            false => Some(false),
        };
        let Some(is_complete) = is_complete.filter(|is_complete| tidies || !is_complete) else {
            return Ok(CHECK_EVERY);
        };
        let existing = if is_complete { None } else { Some(context.cluster.topics().await?) };
        let is_missing = |topic: &String| existing.as_ref().is_some_and(|topics| !topics.contains_key(topic));
        self.note_missing(context, &lines, is_missing).await?;
        let news = store.lines_with_topic_news().await?;
        news.iter().for_each(|line| self.walks.wake(context, line));
        let is_well = is_complete && news.is_empty() && !has_unlisted;
        self.tidy_at = Instant::now() + if is_well { TIDY_EVERY } else { Duration::ZERO };
        Ok(CHECK_EVERY)
    }

    fn waker(&self, _context: &Context) -> Arc<Notify> {
        self.new_line.clone()
    }
}

impl TopicKeeper {
    /// Returns whether every topic is as it should be.
    async fn create(&mut self, context: &Context, lines: &[Line]) -> bool {
        let mut specs = all_topics(&context.kafka.topics, lines.iter().map(|line| (&line.name, &line.partitions)));
        let retries = Instant::now() >= self.retry_at;
        specs.retain(|spec| retries || !self.refused.contains_key(&spec.name));
        let first_error = match context.cluster.provide(&specs).await {
            Ok(errors) => {
                let (mut refused, others): (TopicErrors, _) = errors.into_iter().partition(|(_, why)| why.is_refused());
                if retries {
                    self.refused.clear();
                    self.retry_at = Instant::now() + RETRY_REFUSED_EVERY;
                }
                self.refused.append(&mut refused);
                others.values().chain(self.refused.values()).next().cloned()
            }
            Err(error) => Some(error),
        };
        self.creating.check(first_error.map_or(Ok(()), |error| Err(error.into()))).is_ok()
    }

    async fn note_missing(
        &self,
        context: &Context,
        lines: &[Line],
        is_missing: impl Fn(&String) -> bool,
    ) -> Result<()> {
        let topics = &context.kafka.topics;
        let missing_of = |specs: Vec<TopicSpec>| specs.into_iter().map(|spec| spec.name).filter(&is_missing);
        let shared: Vec<String> = missing_of(delay_topics(topics)).collect();
        let known = context.store.topic_errors().await?;
        for Line { name: line, partitions, .. } in lines {
            let missing: Vec<String> =
                missing_of(line_topics(topics, line, *partitions)).chain(shared.clone()).collect();
            let error = (!missing.is_empty()).then(|| self.explain(context, line, &missing));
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

    /// A transient error is left to the log: each change of this text is written to all of the line's jobs.
    fn explain(&self, context: &Context, line: &str, missing: &[String]) -> String {
        let (names, script) = (missing.join(", "), format!("`tickline topics --print --line {line}`"));
        match missing.iter().find_map(|topic| self.refused.get(topic)) {
            Some(refusal) => format!(
                "runs are waiting for a Kafka topic that Kafka refuses: {names}; {}. Kafka's owner must allow it, or \
                 run what {script} prints",
                cut_text(refusal.to_string(), REASON_BYTES)
            ),
            None if context.creates_topics => {
                format!(
                    "runs are waiting for a Kafka topic that is still being created: {names}; the scanner's log says why"
                )
            }
            None => format!(
                "runs are waiting for a Kafka topic that is missing, or hidden by ACLs: {names}; ask Kafka's owner to \
                 run what {script} prints"
            ),
        }
    }
}

/// Gives a line its row, apart from the other lines, since a user's lock may hold that up.
#[derive(Clone)]
struct Register(Arc<Notify>);

impl LineTask for Register {
    const WHAT: &'static str = "adding a line";

    async fn run(&mut self, context: &Context, line: &str) -> Result<bool> {
        context.store.ensure_line(line).await?;
        self.0.notify_one();
        Ok(false)
    }
}

#[derive(Clone, Default)]
struct Spread(TopicErrorWalk);

impl LineTask for Spread {
    const WHAT: &'static str = "showing a missing topic in jobs";

    async fn run(&mut self, context: &Context, line: &str) -> Result<bool> {
        Ok(context.store.spread_topic_error(line, &mut self.0).await?)
    }
}
