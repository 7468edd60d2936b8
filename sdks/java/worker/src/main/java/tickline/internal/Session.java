package tickline.internal;

import static tickline.internal.Nanos.SECOND;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.TimeoutException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tickline.RunningWorker;
import tickline.TicklineException;

/** A worker from its start to its end: its Kafka clients, and the threads that serve them. */
public final class Session implements RunningWorker {
    private static final Logger log = LoggerFactory.getLogger(Session.class);
    private static final Duration ASK = Duration.ofSeconds(2);
    private static final int FIRST_TRIES = 5;

    private interface Task {
        void run() throws InterruptedException;
    }

    private final Config config;
    private final KafkaSettings kafka;
    private final Handlers handlers;
    private final Monitor monitor;
    private final KafkaConsumer<byte[], byte[]> control;
    private final AtomicReference<TicklineException> failure = new AtomicReference<>();
    private final CompletableFuture<Void> ended = new CompletableFuture<>();
    private volatile Reporter reporter;
    private volatile boolean kafkaAnswers;

    private Session(Config config, KafkaSettings kafka, Handlers.Options options) {
        this.config = config;
        this.kafka = kafka;
        this.handlers = new Handlers(config, kafka, options);
        this.monitor = handlers.monitor;
        this.control = new KafkaConsumer<>(kafka.controlConsumer(config.id()));
    }

    /** With {@code failFast}, it returns only once Kafka has answered. */
    public static Session start(Config config, KafkaSettings kafka, Handlers.Options options, boolean failFast) {
        if (!kafka.unknownNames().isEmpty()) {
            log.warn("Kafka's Java client does not know the properties {}", kafka.unknownNames());
        }
        Session session = null;
        try {
            session = new Session(config, kafka, options);
            if (failFast) {
                session.reachKafka();
            }
        } catch (KafkaException e) {
            if (session != null) {
                session.control.close();
            }
            throw kafkaFailure(kafka, e);
        }
        // The one thread that keeps the JVM alive. It is the worker's timer.
        Thread thread = new Thread(session::live, "tickline-worker");
        thread.setDaemon(false);
        thread.start();
        return session;
    }

    /** Several tries, because on a busy machine the first may be spent on loading Kafka's client. */
    private void reachKafka() {
        for (int tried = 1; !kafkaAnswers; tried++) {
            try {
                control.partitionsFor(kafka.name("control"), ASK);
                kafkaAnswers = true;
            } catch (TimeoutException e) {
                if (tried == FIRST_TRIES) {
                    throw e;
                }
            }
        }
    }

    /** The cause is left out, as its text may hold a secret. */
    private static TicklineException kafkaFailure(KafkaSettings kafka, Throwable error) {
        return new TicklineException(
                "cannot work with Kafka at " + kafka.brokers + ": " + kafka.describe(error)
                        + "; check its address and the TICKLINE_KAFKA_* settings",
                null);
    }

    @Override
    public String id() {
        return config.id();
    }

    @Override
    public Status status() {
        Reporter reporting = reporter;
        boolean reachesKafka = reporting != null && reporting.waited().compareTo(config.grace()) < 0;
        return monitor.read(engine -> {
            State state;
            if (ended.isDone()) {
                state = ended.isCompletedExceptionally() ? State.FAILED : State.STOPPED;
            } else if (engine.state() != Engine.State.ONLINE) {
                state = State.DRAINING;
            } else if (reporting == null) {
                state = kafkaAnswers ? State.WAITING_FOR_TOPICS : State.DISCONNECTED;
            } else {
                state = reachesKafka ? State.ONLINE : State.DISCONNECTED;
            }
            return new Status(state, engine.runs.slots.handlers(), engine.runs.slots.waiting(), engine.runs.stuck());
        });
    }

    @Override
    public CompletableFuture<Void> drain() {
        monitor.update(Engine::leave);
        return ended();
    }

    @Override
    public CompletableFuture<Void> drainNow() {
        monitor.update(Engine::hurry);
        return ended();
    }

    @Override
    public CompletableFuture<Void> ended() {
        return ended.copy();
    }

    private void live() {
        List<Thread> threads = new ArrayList<>();
        try {
            handlers.warmUp();
            ControlReader reader = new ControlReader(control, kafka.name("control"), id(), monitor, handlers::handOut);
            // Before the first heartbeat, as the worker gets runs on the control topic from then on.
            if (awaitTopics() && catchUp(reader)) {
                Intake intake = new Intake(new KafkaConsumer<>(kafka.groupConsumer(id())), monitor);
                reporter = new Reporter(kafka, id(), monitor);
                threads.add(spawn("reporter", this::report));
                threads.add(spawn("intake", () -> intake.run(kafka.name("runs"))));
                threads.add(spawn("control", () -> {
                    try (control) {
                        reader.run();
                    }
                }));
                log.info("Worker {} of line {} is online, with {} slots", id(), kafka.line, config.concurrency());
                keepTime();
            }
        } catch (InterruptedException | RuntimeException | Error e) {
            fail(e);
        } finally {
            end(threads);
        }
    }

    private boolean awaitTopics() throws InterruptedException {
        long remindAt = 0;
        while (isWanted()) {
            String obstacle;
            try {
                boolean exist = List.of("control", "runs", "events").stream()
                        .noneMatch(topic ->
                                control.partitionsFor(kafka.name(topic), ASK).isEmpty());
                kafkaAnswers = true;
                if (exist) {
                    return true;
                }
                obstacle = "the topics of line " + kafka.line + ", which come with its first job";
            } catch (TimeoutException e) {
                kafkaAnswers = false;
                obstacle = "Kafka at " + kafka.brokers;
            }
            if (monitor.now() >= remindAt) {
                remindAt = monitor.now() + 60 * SECOND;
                log.info("Waiting for {}", obstacle);
            }
            Thread.sleep(250);
        }
        return false;
    }

    private boolean catchUp(ControlReader reader) {
        while (isWanted()) {
            if (reader.catchUp()) {
                return true;
            }
        }
        return false;
    }

    private boolean isWanted() {
        return monitor.read(Engine::state) == Engine.State.ONLINE;
    }

    private void keepTime() throws InterruptedException {
        while (!monitor.read(Engine::hasLeft) && monitor.sleepUntil(engine -> engine.hasLeft() ? 0 : engine.wakeAt())) {
            monitor.update(engine -> {});
        }
    }

    private void report() throws InterruptedException {
        try (Reporter reporting = reporter) {
            reporting.run();
        } finally {
            // With no way to report, there is nothing to drain for.
            monitor.update(Engine::hurry);
        }
    }

    private Thread spawn(String name, Task task) {
        Runnable guarded = () -> {
            try {
                task.run();
            } catch (InterruptedException | RuntimeException | Error e) {
                fail(e);
            }
        };
        Thread thread = new Thread(guarded, "tickline-" + name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    /** Drains, and then ends with the error. */
    private void fail(Throwable error) {
        if (!monitor.isClosed()) {
            TicklineException cause = error instanceof KafkaException
                    ? kafkaFailure(kafka, error)
                    : new TicklineException("the worker cannot go on: " + Errors.describe(error), error);
            log.error("The worker has failed", cause);
            failure.compareAndSet(null, cause);
            monitor.update(Engine::leave);
        }
    }

    private void end(List<Thread> threads) {
        try {
            monitor.close();
            handlers.close();
            int unreported = monitor.read(engine -> engine.outbox.unreportedEndings());
            if (unreported > 0) {
                failure.compareAndSet(
                        null,
                        new TicklineException(
                                "the worker left while Kafka was away, with the end of " + unreported
                                        + " runs unreported; they will run again",
                                null));
            }
            if (threads.isEmpty()) {
                control.close();
            }
            // The clients close on their own threads, and may wait long for a Kafka that is away.
            for (Thread thread : threads) {
                thread.join(500);
            }
            log.info("Worker {} has left", id());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } finally {
            if (failure.get() == null) {
                ended.complete(null);
            } else {
                ended.completeExceptionally(failure.get());
            }
        }
    }
}
