//! Applies a batch of one partition's reports, whatever stands in the way.

use anyhow::{Result, ensure};
use tickline_bus::{Partition, Record};
use tickline_schemas::{Report, limits};
use tickline_service::records::undecodable;
use tickline_service::{Context, observe};
use tickline_store::Error;
use tokio::sync::Semaphore;

/// A record of an events topic.
pub(crate) struct Item {
    record: Record,
    report: Report,
}

impl Item {
    /// A record that is no report becomes a report of just that.
    pub(crate) fn decode(record: Record) -> Self {
        let report = parse(&record.value).unwrap_or_else(|error| set_aside(&record, &error));
        Self { record, report }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.record.value.len()
    }

    pub(crate) fn ends(&self) -> usize {
        self.report.finished.len()
    }

    pub(crate) fn events(&self) -> usize {
        1 + self.report.queued.len() + self.report.started.len() + self.report.finished.len()
    }
}

fn parse(value: &[u8]) -> Result<Report> {
    let report: Report = serde_json::from_slice(value)?;
    let is_named = (1..=limits::NAME_CHARS).contains(&report.worker.chars().count());
    let is_marker = report.marker.is_some() && report.worker.is_empty();
    ensure!(is_named || is_marker, "a report's `worker` must have 1 to {} characters", limits::NAME_CHARS);
    Ok(report)
}

fn set_aside(record: &Record, error: &anyhow::Error) -> Report {
    Report { undecodable: vec![undecodable(record, error)], ..Report::default() }
}

/// Returns the offset after the batch, or `None` if the process stopped before MySQL took it.
pub(crate) async fn fold(context: &Context, permits: &Semaphore, partition: &Partition, batch: &[Item]) -> Option<i64> {
    let line = context.kafka.topics.line_of(&partition.topic)?;
    let apply = async |reports: Vec<&Report>| persist(context, permits, line, partition.index, reports).await;
    if apply(batch.iter().map(|item| &item.report).collect()).await?.is_err() {
        // One of them holds a value that MySQL refuses, and must not block the line.
        for item in batch {
            if let Err(error) = apply(vec![&item.report]).await? {
                let _ = apply(vec![&set_aside(&item.record, &error.into())]).await?;
            }
        }
    }
    Some(batch.last()?.record.offset + 1)
}

/// Tries until MySQL takes the reports or refuses them for good.
async fn persist(
    context: &Context,
    permits: &Semaphore,
    line: &str,
    partition: i32,
    reports: Vec<&Report>,
) -> Option<Result<(), Error>> {
    let reports: Vec<(i32, &Report)> = reports.into_iter().map(|report| (partition, report)).collect();
    let record = || async {
        let _permit = permits.acquire().await?;
        let since = context.store.now();
        match context.store.fold_reports(line, &reports, since).await {
            Err(error) if !error.is_bad_data() => anyhow::bail!(error),
            outcome => Ok((outcome, since)),
        }
    };
    let (outcome, since) = context.retry_until_stopped("recording results", line, record).await?;
    Some(outcome.map(|folded| {
        observe::metrics::undecodable(reports.iter().map(|(_, report)| report.undecodable.len()).sum());
        observe::folded(line, &folded, since, context.store.now());
        // Not waited for: a worker's next heartbeat, or its next request, brings each of them again.
        for control in &folded.controls {
            drop(context.send_control(line, control));
        }
    }))
}
