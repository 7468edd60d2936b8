package session

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"tickline.invalid/tickline/internal/kafka"
	"tickline.invalid/tickline/internal/wire"
)

// telemetry makes a span and measurements for each handler's call, under the same names as the other SDKs. It uses
// OpenTelemetry's global providers, which do nothing until the program sets them.
type telemetry struct {
	tracer   trace.Tracer
	duration metric.Float64Histogram
	running  metric.Int64UpDownCounter
	spanName string
	ofSpans  []attribute.KeyValue
	ofLine   metric.MeasurementOption
	ofCalls  metric.MeasurementOption
}

func newTelemetry(cluster *kafka.Cluster, worker string) *telemetry {
	const scope = "tickline-worker"
	line, messaging := attribute.String("line", cluster.Line), []attribute.KeyValue{
		attribute.String("messaging.system", "kafka"),
		attribute.String("messaging.operation.name", "process"),
		attribute.String("messaging.destination.name", cluster.Name("runs")),
	}
	meter := otel.Meter(scope, metric.WithInstrumentationVersion(wire.Version))
	duration, durationErr := meter.Float64Histogram("messaging.process.duration",
		metric.WithUnit("s"), metric.WithDescription("Duration of processing operation."),
		metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600))
	running, runningErr := meter.Int64UpDownCounter("tickline.worker.running",
		metric.WithDescription("Handlers that are running on this worker"))
	if err := errors.Join(durationErr, runningErr); err != nil {
		otel.Handle(err)
	}
	t := &telemetry{
		tracer:   otel.Tracer(scope, trace.WithInstrumentationVersion(wire.Version)),
		duration: duration,
		running:  running,
		spanName: "process " + cluster.Name("runs"),
		ofSpans: append(slices.Clone(messaging),
			attribute.String("messaging.operation.type", "process"),
			attribute.String("messaging.consumer.group.name", cluster.Name("workers")),
			attribute.String("messaging.client.id", worker),
			attribute.String("tickline.stage", "handler"),
			attribute.String("tickline.line", cluster.Line)),
		ofLine:  metric.WithAttributes(line),
		ofCalls: metric.WithAttributes(append(messaging, line)...),
	}
	running.Add(context.Background(), 0, t.ofLine)
	return t
}

// start returns the handler's context, which continues the run's trace, and what to call at the handler's end.
func (t *telemetry) start(ctx context.Context, run *wire.Run) (context.Context, func(wire.Ending)) {
	// The global propagator would read nothing unless the program has set one. A span around the worker is no parent.
	carrier := propagation.MapCarrier{"traceparent": run.Traceparent}
	parent := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
	ctx, span := t.tracer.Start(trace.ContextWithSpanContext(ctx, parent), t.spanName, trace.WithSpanKind(trace.SpanKindConsumer))
	if span.IsRecording() {
		span.SetAttributes(t.ofSpans...)
		span.SetAttributes(
			attribute.String("messaging.message.id", run.Key+":"+strconv.FormatUint(uint64(run.Number), 10)),
			attribute.String("tickline.job.name", run.Name),
			attribute.String("tickline.handler", run.Handler),
			attribute.String("tickline.run.key", run.Key),
			attribute.Int("tickline.run.attempt", run.Attempt),
			attribute.Int64("tickline.run.delivery", int64(run.Number)))
	}
	t.running.Add(ctx, 1, t.ofLine)
	began := time.Now()
	return ctx, func(ending wire.Ending) {
		options := []metric.RecordOption{t.ofCalls}
		if outcome := ending.Outcome; outcome.IsFailure() || outcome == wire.Cancelled || outcome == wire.NoHandler {
			kind := attribute.String("error.type", string(outcome))
			if outcome == wire.Failed {
				kind = attribute.String("error.type", "handler_failed")
			}
			options = append(options, metric.WithAttributes(kind))
			span.SetAttributes(kind)
			span.SetStatus(codes.Error, wire.Cut(ending.Error, 512))
		}
		t.duration.Record(ctx, time.Since(began).Seconds(), options...)
		t.running.Add(ctx, -1, t.ofLine)
		span.End()
	}
}
