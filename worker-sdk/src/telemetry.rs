//! A span and metrics for each handler's run, through OpenTelemetry's global providers. With none, they do nothing.

use std::sync::Arc;
use std::time::Instant;

use opentelemetry::global::{self, BoxedTracer};
use opentelemetry::metrics::{Histogram, UpDownCounter};
use opentelemetry::trace::{
    Span as _, SpanBuilder, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, TraceState,
};
use opentelemetry::{InstrumentationScope, KeyValue};
use tickline_schemas::Outcome;
use tickline_schemas::limits::cut_text;

use crate::protocol::Ending;
use crate::{Context, Worker};

/// In seconds.
const BUCKETS: [f64; 16] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0];
const ERROR_BYTES: usize = 512;

/// One worker's instruments, from the providers that were global when it started.
pub(crate) struct Telemetry {
    tracer: BoxedTracer,
    duration: Histogram<f64>,
    running: UpDownCounter<i64>,
    span_name: String,
    group: KeyValue,
    /// The line comes first.
    labels: [KeyValue; 4],
}

impl Telemetry {
    pub(crate) fn new(worker: &Worker) -> Arc<Self> {
        let scope = InstrumentationScope::builder("tickline-worker").with_version(env!("CARGO_PKG_VERSION")).build();
        let (meter, topics) = (global::meter_with_scope(scope.clone()), &worker.settings.topics);
        let topic = topics.runs(&worker.line);
        let shared = |name: &'static str, text: &str| KeyValue::new(name, Arc::<str>::from(text));
        let duration = meter.f64_histogram("messaging.process.duration").with_unit("s").with_boundaries(BUCKETS.into());
        let running = meter.i64_up_down_counter("tickline.worker.running");
        let telemetry = Self {
            tracer: global::tracer_with_scope(scope),
            duration: duration.with_description("Duration of processing operation.").build(),
            running: running.with_description("Handlers that are running on this worker").build(),
            span_name: format!("process {topic}"),
            group: shared("messaging.consumer.group.name", &topics.worker_group(&worker.line)),
            labels: [
                shared("line", &worker.line),
                shared("messaging.destination.name", &topic),
                KeyValue::new("messaging.operation.name", "process"),
                KeyValue::new("messaging.system", "kafka"),
            ],
        };
        telemetry.running.add(0, &telemetry.labels[..1]);
        Arc::new(telemetry)
    }

    /// A handler is about to start.
    pub(crate) fn start(self: Arc<Self>, run: &Context) -> Processing {
        let mut parent = opentelemetry::Context::new();
        if let Some(release) = run.traceparent().and_then(parse_traceparent) {
            parent = parent.with_remote_span_context(release);
        }
        let span = SpanBuilder::from_name(self.span_name.clone()).with_kind(SpanKind::Consumer);
        let mut span = span.start_with_context(&self.tracer, &parent);
        if span.is_recording() {
            let data = &run.0.run;
            span.set_attributes(self.labels[1..].iter().cloned().chain([
                self.group.clone(),
                KeyValue::new("messaging.operation.type", "process"),
                KeyValue::new("messaging.client.id", run.worker_id().to_owned()),
                KeyValue::new("messaging.message.id", format!("{}:{}", data.key, data.delivery)),
                KeyValue::new("tickline.stage", "handler"),
                KeyValue::new("tickline.line", data.line.clone()),
                KeyValue::new("tickline.job.name", data.name.clone()),
                KeyValue::new("tickline.handler", data.handler.clone()),
                KeyValue::new("tickline.run.key", data.key.clone()),
                KeyValue::new("tickline.run.attempt", i64::from(data.attempt)),
                KeyValue::new("tickline.run.delivery", i64::from(data.delivery)),
            ]));
        }
        self.running.add(1, &self.labels[..1]);
        Processing { context: parent.with_span(span), since: Instant::now(), telemetry: self }
    }
}

/// One handler at work.
pub(crate) struct Processing {
    /// Current while the handler runs, so that its own spans join the run's trace.
    pub(crate) context: opentelemetry::Context,
    since: Instant,
    telemetry: Arc<Telemetry>,
}

impl Processing {
    pub(crate) fn end(self, ending: &Ending) {
        let (Telemetry { duration, labels, .. }, span) = (&*self.telemetry, self.context.span());
        let seconds = self.since.elapsed().as_secs_f64();
        if let Some(kind) = error_type(ending.outcome) {
            let error = KeyValue::new("error.type", kind);
            duration.record(seconds, &[labels.as_slice(), std::slice::from_ref(&error)].concat());
            span.set_attribute(error);
            span.set_status(Status::error(cut_text(ending.error.clone().unwrap_or_default(), ERROR_BYTES)));
        } else {
            duration.record(seconds, labels);
        }
        span.end();
    }
}

impl Drop for Processing {
    fn drop(&mut self) {
        self.telemetry.running.add(-1, &self.telemetry.labels[..1]);
    }
}

fn error_type(outcome: Outcome) -> Option<&'static str> {
    Some(match outcome {
        Outcome::Failed => "handler_failed",
        Outcome::FailedPermanently => "failed_permanently",
        Outcome::BadPayload => "bad_payload",
        Outcome::Panicked => "panicked",
        Outcome::TimedOut => "timed_out",
        Outcome::Cancelled => "cancelled",
        Outcome::NoHandler => "no_handler",
        Outcome::Succeeded | Outcome::Snoozed | Outcome::Returned | Outcome::Busy | Outcome::Expired => return None,
    })
}

/// Read here, as the global propagator does nothing unless the program has set one.
fn parse_traceparent(header: &str) -> Option<SpanContext> {
    let mut fields = header.split('-');
    let mut next = |digits| fields.next().filter(|field| field.len() == digits);
    let (_version, trace, span, flags) = (next(2)?, next(32)?, next(16)?, next(2)?);
    let flags = TraceFlags::new(u8::from_str_radix(flags, 16).ok()?);
    let (trace, span) = (TraceId::from_hex(trace).ok()?, SpanId::from_hex(span).ok()?);
    Some(SpanContext::new(trace, span, flags, true, TraceState::NONE)).filter(SpanContext::is_valid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_traceparent_makes_a_parent() {
        let (trace, span) = ("ab".repeat(16), "cd".repeat(8));
        let sampled = |header: String| parse_traceparent(&header).map(|parent| parent.is_sampled());
        assert_eq!(sampled(format!("00-{trace}-{span}-01")), Some(true));
        assert_eq!(sampled(format!("00-{trace}-{span}-00")), Some(false));
        assert_eq!(sampled(format!("00-{trace}-{span}")), None);
        assert_eq!(sampled(format!("00-{trace}-{}-01", "0".repeat(16))), None);
        assert_eq!(sampled(format!("00-{span}-{trace}-01")), None);
    }
}
