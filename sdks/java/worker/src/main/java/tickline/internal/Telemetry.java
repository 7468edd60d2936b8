package tickline.internal;

import io.opentelemetry.api.OpenTelemetry;
import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.metrics.DoubleHistogram;
import io.opentelemetry.api.metrics.LongUpDownCounter;
import io.opentelemetry.api.metrics.Meter;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.api.trace.propagation.W3CTraceContextPropagator;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.propagation.TextMapGetter;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import tickline.Outcome;

/** A span and metrics for each call of a handler, under the names that every Tickline SDK uses. */
final class Telemetry {
    private static final List<Double> BUCKETS =
            List.of(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0);

    private static final TextMapGetter<Run> HEADERS = new TextMapGetter<>() {
        @Override
        @SuppressWarnings("deprecation") // Older versions of the API, such as Spring Boot 3.5's, require it.
        public Iterable<String> keys(Run run) {
            return List.of("traceparent");
        }

        @Override
        public String get(Run run, String name) {
            return name.equals("traceparent") ? run.traceparent : null;
        }
    };

    private final Tracer tracer;
    private final DoubleHistogram duration;
    private final LongUpDownCounter running;
    private final String spanName;
    private final String group;
    private final Attributes line;
    private final Attributes messaging;
    private final Attributes labels;

    Telemetry(OpenTelemetry telemetry, KafkaSettings kafka) {
        Meter meter = telemetry.getMeter("tickline-worker");
        tracer = telemetry.getTracer("tickline-worker", Engine.VERSION);
        duration = meter.histogramBuilder("messaging.process.duration")
                .setDescription("Duration of processing operation.")
                .setUnit("s")
                .setExplicitBucketBoundariesAdvice(BUCKETS)
                .build();
        running = meter.upDownCounterBuilder("tickline.worker.running")
                .setDescription("Handlers that are running on this worker")
                .build();
        spanName = "process " + kafka.name("runs");
        group = kafka.name("workers");
        line = Attributes.builder().put("line", kafka.line).build();
        messaging = Attributes.builder()
                .put("messaging.destination.name", kafka.name("runs"))
                .put("messaging.operation.name", "process")
                .put("messaging.system", "kafka")
                .build();
        labels = messaging.toBuilder().putAll(line).build();
    }

    Span start(Run run, String worker) {
        // The header is W3C's, whatever propagators the application has chosen.
        Context parent = W3CTraceContextPropagator.getInstance().extract(Context.root(), run, HEADERS);
        Span span = tracer.spanBuilder(spanName)
                .setSpanKind(SpanKind.CONSUMER)
                .setParent(parent)
                .startSpan();
        if (span.isRecording()) {
            span.setAllAttributes(messaging)
                    .setAttribute("messaging.consumer.group.name", group)
                    .setAttribute("messaging.operation.type", "process")
                    .setAttribute("messaging.client.id", worker)
                    .setAttribute("messaging.message.id", run.key + ":" + run.delivery)
                    .setAttribute("tickline.stage", "handler")
                    .setAttribute("tickline.line", run.line)
                    .setAttribute("tickline.job.name", run.name)
                    .setAttribute("tickline.handler", run.handler)
                    .setAttribute("tickline.run.key", run.key)
                    .setAttribute("tickline.run.attempt", run.attempt.longValue())
                    .setAttribute("tickline.run.delivery", run.delivery.longValue());
        }
        running.add(1, line);
        return span;
    }

    void end(Span span, Ending ending, Duration took) {
        Outcome outcome = ending.outcome();
        Attributes attributes = labels;
        if (outcome.isFailure() || outcome == Outcome.CANCELLED || outcome == Outcome.NO_HANDLER) {
            String type = outcome == Outcome.FAILED
                    ? "handler_failed"
                    : outcome.name().toLowerCase(Locale.ROOT);
            attributes = labels.toBuilder().put("error.type", type).build();
            span.setAttribute("error.type", type);
            span.setStatus(StatusCode.ERROR, Limits.cut(Objects.requireNonNullElse(ending.error(), ""), 512));
        }
        duration.record(took.toNanos() / 1e9, attributes);
        running.add(-1, line);
        span.end();
    }
}
