package tickline.spring;

import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.util.Locale;
import java.util.function.ToIntFunction;
import org.springframework.beans.factory.ObjectProvider;
import tickline.RunningWorker.Status;
import tickline.Worker;

/** Gives Micrometer a timer for handlers, and gauges of what the worker holds. */
record WorkerMetrics(ObjectProvider<MeterRegistry> registries, TicklineWorker bean, String line)
        implements TicklineWorkerCustomizer {
    @Override
    public void customize(Worker worker) {
        registries.ifUnique(registry -> {
            gauge(registry, "running", "Handlers that are at work", Status::running);
            gauge(registry, "waiting", "Runs that wait in the worker", Status::waiting);
            gauge(registry, "stuck", "Handlers that were told to stop and have not", Status::stuck);
            worker.listener((ctx, outcome, took) -> Timer.builder("tickline.handler")
                    .description("Calls of handlers")
                    .tags(
                            "line",
                            line,
                            "handler",
                            ctx.handler(),
                            "outcome",
                            outcome.name().toLowerCase(Locale.ROOT))
                    .register(registry)
                    .record(took));
        });
    }

    private void gauge(MeterRegistry registry, String name, String description, ToIntFunction<Status> value) {
        Gauge.builder(
                        "tickline.handlers." + name,
                        () -> bean.worker()
                                .map(worker -> value.applyAsInt(worker.status()))
                                .orElse(0))
                .description(description)
                .tag("line", line)
                .register(registry);
    }
}
