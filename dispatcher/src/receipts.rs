//! Writes down what Kafka's answers to published runs mean for them.

use anyhow::Result;
use tickline_bus::Sent;
use tickline_schemas::Delivery;
use tickline_service::{Context, observe};

/// A run on its way to Kafka.
pub(crate) struct Receipt {
    pub(crate) delivery: Delivery,
    pub(crate) sent: Sent,
    /// Whether it ends when Kafka has it, as on a line that tracks no results.
    pub(crate) ends_in_kafka: bool,
}

/// Waits for the answers in the background.
///
/// A run that no broker accepted, as when its partition had no leader, goes back to admission at once. One that got
/// no answer is left to the tracker, which waits until it can tell.
pub(crate) fn follow(context: &Context, receipts: Vec<Receipt>) {
    if !receipts.is_empty() {
        context.spawn("recording deliveries", record(context.clone(), receipts));
    }
}

async fn record(context: Context, receipts: Vec<Receipt>) -> Result<()> {
    let (mut delivered, mut unsent, store) = (Vec::new(), Vec::new(), &context.store);
    for Receipt { delivery, sent, ends_in_kafka } in receipts {
        match sent.await {
            Ok(()) if ends_in_kafka => delivered.push(delivery),
            Err(error) if error.is_unsent() => unsent.push(delivery),
            _ => {}
        }
    }
    if !delivered.is_empty() {
        let record = || store.mark_delivered(&delivered, store.now());
        observe::changed(&context.retry_until_stopped("recording deliveries", "", record).await.unwrap_or_default());
    }
    if !unsent.is_empty() {
        let runs = store.take_back_unsent(&unsent, store.now()).await;
        let runs = runs.inspect_err(|error| tracing::debug!(%error, "leaving unsent runs to the tracker"));
        observe::changed(&runs.unwrap_or_default());
    }
    Ok(())
}
