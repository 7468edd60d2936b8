package tickline.internal;

import io.opentelemetry.api.OpenTelemetry;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.context.Scope;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.MDC;
import tickline.Handler;
import tickline.JsonCodec;
import tickline.Outcome;
import tickline.StopReason;
import tickline.Worker;
import tickline.internal.Outbox.Field;

/** Runs handlers for the engine, each on a thread of its own, and brings their news back. */
public final class Handlers implements Engine.Effects {
    /** What handlers run with. */
    public record Options(
            JsonCodec codec,
            OpenTelemetry telemetry,
            List<Worker.Listener> listeners,
            boolean virtualThreads,
            boolean captureLogs) {}

    private static final Logger log = LoggerFactory.getLogger(Handlers.class);

    final Monitor monitor;
    private final Engine engine;
    private final String worker;
    private final Options options;
    private final Telemetry telemetry;
    private final ExecutorService threads;
    private final Map<Held, Call> calls = new ConcurrentHashMap<>();
    /** By key, this process's latest successes, in about 16 MiB. It is guarded by itself. */
    private final Latest<String, byte[]> successes =
            new Latest<>(16 << 20, (key, stored) -> key.length() + stored.length + 128);
    /** The call whose end the engine is being told. It is guarded by the engine's lock. */
    private Call ending;

    Handlers(Config config, KafkaSettings kafka, Options options) {
        this.worker = config.id();
        this.options = options;
        this.telemetry = new Telemetry(options.telemetry(), kafka);
        this.threads = newThreads(options.virtualThreads());
        this.engine = new Engine(config, this);
        this.monitor = new Monitor(engine);
        if (options.captureLogs()) {
            LogCapture.install();
        }
    }

    /** Loads what the first run would otherwise wait for. */
    void warmUp() {
        try {
            options.codec().write(options.codec().read("{\"ready\":[1]}", Object.class));
        } catch (Exception e) {
            log.debug("The JSON codec does not take plain objects", e);
        }
    }

    @Override
    public void start(Held run) {
        Call call = new Call(run);
        calls.put(run, call);
        if (ending != null && ending.successor == null) {
            // That thread is about to be free, and waking another would cost more than a short handler does.
            ending.successor = call;
        } else {
            monitor.defer(call::spawn);
        }
    }

    @Override
    public void stop(Held run, StopReason reason) {
        RunContext context = calls.get(run).context;
        monitor.defer(() -> context.stop(reason));
    }

    @Override
    public void collectOutput(Held run) {
        calls.get(run).context.tellOutput(engine, run, run.toldToStop != null);
    }

    void handOut(Control.Page page) {
        for (Call call : calls.values()) {
            CompletableFuture<List<String>> reader =
                    call.held.run.key.equals(page.key()) ? call.readers.remove(page.first()) : null;
            if (reader != null) {
                reader.complete(page.results());
            }
        }
    }

    void close() {
        threads.shutdownNow();
    }

    private static ExecutorService newThreads(boolean virtual) {
        if (virtual && Runtime.version().feature() >= 21) {
            try {
                return (ExecutorService) Executors.class
                        .getMethod("newVirtualThreadPerTaskExecutor")
                        .invoke(null);
            } catch (ReflectiveOperationException e) {
                throw new LinkageError("this JVM should have virtual threads", e);
            }
        }
        AtomicInteger count = new AtomicInteger();
        return Executors.newCachedThreadPool(task -> {
            Thread thread = new Thread(task, "tickline-handler-" + count.incrementAndGet());
            // A handler that never stops must not keep the process from leaving.
            thread.setDaemon(true);
            return thread;
        });
    }

    private final class Call implements Link {
        final Held held;
        final RunContext context;
        /** Those who wait for a page of results, by its first index. */
        final Map<Integer, CompletableFuture<List<String>>> readers = new ConcurrentHashMap<>();

        Call successor;

        Call(Held held) {
            this.held = held;
            this.context = new RunContext(held.run, worker, options.codec(), this);
            context.capturesLogs = options.captureLogs();
        }

        void spawn() {
            try {
                threads.execute(() -> serve(this));
            } catch (RejectedExecutionException | OutOfMemoryError e) {
                monitor.update(
                        locked -> end(Ending.of(Outcome.RETURNED, "the worker could not start a thread: " + e), null));
            }
        }

        /** Returns the call that this thread should make next, or null. */
        Call run() {
            Ending end = Ending.of(Outcome.PANICKED, "the SDK failed around the handler; see the worker's log");
            try {
                end = observed();
            } catch (RuntimeException | Error e) {
                log.error("Cannot run the handler of {}", held.run.key, e);
            }
            Ending reported = end;
            JsonObject lastChunk = end.subtasks() == null ? null : context.takeLastChunk();
            return monitor.apply(locked -> {
                ending = this;
                try {
                    end(reported, lastChunk);
                    locked.runs.grantSlots();
                    return successor;
                } finally {
                    ending = null;
                }
            });
        }

        private void end(Ending end, JsonObject lastChunk) {
            context.tellOutput(engine, held, true);
            if (lastChunk != null) {
                engine.tell(held, Field.SUBTASKS, lastChunk, false);
            }
            calls.remove(held);
            engine.runs.end(held, end);
        }

        private Ending observed() {
            Run run = held.run;
            long began = System.nanoTime();
            Span span = telemetry.start(run, worker);
            MDC.put("run.key", run.key);
            MDC.put("run.handler", run.handler);
            MDC.put("run.attempt", run.attempt.toString());
            MDC.put("run.delivery", run.delivery.toString());
            try (Scope scope = span.makeCurrent()) {
                Ending end = answer();
                Duration took = Duration.ofNanos(System.nanoTime() - began);
                telemetry.end(span, end, took);
                for (Worker.Listener listener : options.listeners()) {
                    try {
                        listener.ended(context, end.outcome(), took);
                    } catch (RuntimeException e) {
                        log.warn("A listener failed", e);
                    }
                }
                return end;
            } finally {
                MDC.clear();
            }
        }

        /** Calls the handler, unless the run has succeeded here before. */
        private Ending answer() {
            byte[] earlier;
            synchronized (successes) {
                earlier = successes.get(held.run.key);
            }
            Handler.Body body = earlier == null
                    ? held.lane.handler.body()
                    : unused -> context.replay(Completion.fromBytes(earlier));
            Ending end = context.call(body);
            if (end.outcome() == Outcome.SUCCEEDED) {
                Completion completion = context.completion(end.result());
                if (completion != null) {
                    byte[] stored = completion.toBytes();
                    synchronized (successes) {
                        successes.put(held.run.key, stored);
                    }
                }
            } else if (end.outcome().isFailure()) {
                log.warn("Attempt {} of {} failed: {}", held.run.attempt, held.run.key, end.error(), context.thrown());
            }
            return end;
        }

        @Override
        public Future<?> checkpoint(JsonObject report) {
            return send(Field.CHECKPOINTS, report);
        }

        @Override
        public Future<?> subtasks(JsonObject report) {
            return send(Field.SUBTASKS, report);
        }

        @Override
        public Future<List<String>> results(int first) {
            CompletableFuture<List<String>> page = readers.computeIfAbsent(first, unused -> new CompletableFuture<>());
            tell(Field.RESULTS_WANTED, new JsonObject().put("key", held.run.key).put("first", first));
            return page;
        }

        private Future<?> send(Field field, JsonObject report) {
            return tell(field, report).acknowledged;
        }

        private Outbox.Batch tell(Field field, JsonObject report) {
            Outbox.Batch batch = monitor.apply(locked -> locked.tell(held, field, report, true));
            if (batch == null) {
                throw new CancellationException("the run has ended");
            }
            return batch;
        }
    }

    private static void serve(Call first) {
        Call call = first;
        while (call != null) {
            call = call.run();
        }
    }
}
