//! The bridge's own metrics, through OpenTelemetry's global provider.

use std::sync::Arc;

use opentelemetry::metrics::Counter;
use opentelemetry::{KeyValue, global};

use super::board::Board;

pub(super) struct Metrics {
    refusals: Counter<u64>,
    losses: Counter<u64>,
}

impl Metrics {
    pub(super) fn new(board: &Arc<Board>) -> Self {
        let (meter, board) = (global::meter("tickline-bridge"), board.clone());
        let executors = meter.u64_observable_gauge("tickline.bridge.executors").with_callback(move |gauge| {
            board.read(|state| {
                for (app, executors) in state.registry.apps() {
                    gauge.observe(executors.len() as u64, &[KeyValue::new("app", app.clone())]);
                }
            });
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
