//! The bridge's own metrics, through OpenTelemetry's global provider.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use opentelemetry::metrics::Counter;
use opentelemetry::{KeyValue, global};

use super::Apps;
use super::board::Board;

pub(super) struct Metrics {
    refusals: Counter<u64>,
    losses: Counter<u64>,
}

impl Metrics {
    pub(super) fn new(board: &Arc<Board>, apps: &Apps) -> Self {
        let (meter, board) = (global::meter("tickline-bridge"), board.clone());
        // An app stays, with 0, when its last executor has gone, so that an alert can see it.
        let counts = Mutex::new(apps.named().map(|app| (app.clone(), 0)).collect::<BTreeMap<_, _>>());
        let executors = meter.u64_observable_gauge("tickline.bridge.executors").with_callback(move |gauge| {
            let mut counts = counts.lock().unwrap_or_else(PoisonError::into_inner);
            counts.values_mut().for_each(|count| *count = 0);
            board.read(|state| counts.extend(state.registry.apps().map(|(app, all)| (app.clone(), all.len() as u64))));
            counts.iter().for_each(|(app, count)| gauge.observe(*count, &[KeyValue::new("app", app.clone())]));
        });
        executors.with_description("Executors whose registration has not expired").build();
        let counter = |name: &'static str, help: &'static str| meter.u64_counter(name).with_description(help).build();
        Self {
            refusals: counter("tickline.bridge.refusals", "Calls that the bridge refused"),
            losses: counter("tickline.bridge.losses", "Executions that were lost"),
        }
    }

    pub(super) fn refused(&self, reason: &'static str) {
        self.refusals.add(1, &[KeyValue::new("reason", reason)]);
    }

    pub(super) fn lost(&self, line: &str) {
        self.losses.add(1, &[KeyValue::new("line", line.to_owned())]);
    }
}
