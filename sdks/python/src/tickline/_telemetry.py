"""A span and two metrics for each run, through OpenTelemetry's API. With no provider set, they do nothing."""

import time
from collections.abc import Callable

from opentelemetry import context, metrics, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ._attempt import Attempt
from ._json import cut
from ._protocol.runs import Ending

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0)
_NO_ERRORS = ("succeeded", "snoozed", "returned")


class Telemetry:
    def __init__(self, line: str, topic: str, group: str, version: str) -> None:
        meter = metrics.get_meter("tickline-worker", version)
        self._tracer = trace.get_tracer("tickline-worker", version)
        self._duration = meter.create_histogram(
            "messaging.process.duration",
            "s",
            "Duration of processing operation.",
            explicit_bucket_boundaries_advisory=_BUCKETS,
        )
        self._running = meter.create_up_down_counter(
            "tickline.worker.running", description="Handlers that are running on this worker"
        )
        # The header is W3C's, whatever propagator the program has chosen.
        self._propagator = TraceContextTextMapPropagator()
        self._span_name, self._group, self._line = f"process {topic}", group, {"line": line}
        self._messaging = {
            "messaging.destination.name": topic,
            "messaging.operation.name": "process",
            "messaging.system": "kafka",
        }
        self._running.add(0, self._line)

    def begin(self, attempt: Attempt) -> Callable[[Ending], None]:
        """Makes the run's span the current one. Call what it returns with the ending, in the same context."""
        run, since = attempt.run, time.monotonic()
        carrier = {"traceparent": attempt.traceparent} if attempt.traceparent else {}
        parent = self._propagator.extract(carrier, context.Context())
        span = self._tracer.start_span(self._span_name, parent, trace.SpanKind.CONSUMER)
        if span.is_recording():
            span.set_attributes(
                {
                    **self._messaging,
                    "messaging.consumer.group.name": self._group,
                    "messaging.operation.type": "process",
                    "messaging.client.id": attempt.worker_id,
                    "messaging.message.id": f"{run.key}:{run.delivery}",
                    "tickline.stage": "handler",
                    "tickline.line": run.line,
                    "tickline.job.name": run.name,
                    "tickline.handler": run.handler,
                    "tickline.run.key": run.key,
                    "tickline.run.attempt": run.attempt,
                    "tickline.run.delivery": run.delivery,
                }
            )
        token = context.attach(trace.set_span_in_context(span, parent))
        self._running.add(1, self._line)

        def end(ending: Ending) -> None:
            labels = self._line | self._messaging
            if ending.outcome not in _NO_ERRORS:
                labels["error.type"] = "handler_failed" if ending.outcome == "failed" else ending.outcome
                span.set_attribute("error.type", labels["error.type"])
                span.set_status(trace.StatusCode.ERROR, cut(ending.error or "", 512))
            self._duration.record(time.monotonic() - since, labels)
            self._running.add(-1, self._line)
            span.end()
            context.detach(token)

        return end
