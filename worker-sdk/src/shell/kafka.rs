//! Connecting to Kafka, and writing reports to it.

use std::time::{Duration, Instant};

use tickline_bus::{Outgoing, Publisher};
use tickline_schemas::Report;
use tokio::sync::oneshot;

use crate::{Error, Worker};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const REMIND_EVERY: Duration = Duration::from_secs(60);
const RESEND_PAUSE: Duration = Duration::from_millis(100);
const WARN_EVERY: Duration = Duration::from_secs(30);

pub(super) struct Reporter {
    publisher: Publisher,
    topic: String,
}

impl Reporter {
    /// Waits for the line's topics.
    pub(super) async fn connect(worker: &Worker) -> Result<Self, tickline_bus::Error> {
        let (line, topics) = (&worker.line, &worker.settings.topics);
        tickline_bus::check(&worker.settings).await?;
        let mut eager = worker.settings.clone();
        // The outbox batches by itself.
        eager.properties.entry("linger.ms".into()).or_insert_with(|| "0".into());
        let publisher = Publisher::new(&eager)?;

        let mut told: Option<Instant> = None;
        for topic in [topics.runs(line), topics.control(line), topics.events(line)] {
            while let Err(error) = publisher.partitions(&topic).await {
                if told.is_none_or(|at| at.elapsed() > REMIND_EVERY) {
                    told = Some(Instant::now());
                    match error.is_missing_topic() {
                        true => tracing::info!(topic, "waiting for the line's topics, which come with its first job"),
                        false => tracing::warn!(%error, "waiting for the line's topics"),
                    }
                }
                tokio::time::sleep(LOOK_EVERY).await;
            }
        }
        Ok(Self { publisher, topic: topics.events(line) })
    }

    /// Sends each report until it is acknowledged, and then tells `waiters`. Fails only for one that is too large.
    pub(super) async fn send(&self, reports: Vec<Report>, waiters: Vec<oneshot::Sender<()>>) -> Result<(), Error> {
        for report in reports {
            let (value, topic) = (serde_json::to_vec(&report).map_err(Error::new)?, self.topic.clone());
            let record = Outgoing { topic, key: Some(report.worker), partition: None, value, headers: Vec::new() };
            let mut warned: Option<Instant> = None;
            while let Err(error) = self.publisher.send(record.clone()).await {
                if error.is_too_large() {
                    return Err(Error::new(error));
                }
                if warned.is_none_or(|at| at.elapsed() > WARN_EVERY) {
                    tracing::warn!(%error, "cannot report; handlers go on, and their results are kept until Kafka takes them");
                    warned = Some(Instant::now());
                }
                tokio::time::sleep(RESEND_PAUSE).await;
                // Asking makes the producer notice a topic that has come back.
                let _ = self.publisher.partitions(&self.topic).await;
            }
            if warned.is_some() {
                tracing::info!("reports reach Kafka again");
            }
        }
        waiters.into_iter().for_each(|waiter| waiter.send(()).unwrap_or_default());
        Ok(())
    }
}
