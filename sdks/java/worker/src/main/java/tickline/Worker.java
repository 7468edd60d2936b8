package tickline;

import io.opentelemetry.api.GlobalOpenTelemetry;
import io.opentelemetry.api.OpenTelemetry;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import tickline.internal.Config;
import tickline.internal.Handlers;
import tickline.internal.KafkaSettings;
import tickline.internal.Limits;
import tickline.internal.Registration;
import tickline.internal.Session;
import tickline.internal.SettingVariables;
import tickline.internal.Signals;
import tickline.internal.Variables;

/**
 * Sets up a worker for one line. Start any number, in any number of processes: they share the line's runs.
 *
 * <pre>{@code
 * Worker.fromEnv("orders").handler("close", CloseOrder.class, (ctx, job) -> close(job.order())).run();
 * }</pre>
 */
public final class Worker {
    /** Hears of each call of a handler, on its thread, once it has ended. */
    @FunctionalInterface
    public interface Listener {
        void ended(Context ctx, Outcome outcome, Duration took);
    }

    private final String line;
    private final String brokers;
    private final Map<String, Object> kafkaProperties = new HashMap<>();
    private final Map<String, Registration> handlers = new LinkedHashMap<>();
    private final List<Listener> listeners = new ArrayList<>();
    private String topicPrefix = "tickline";
    private int concurrency = 64;
    private Duration grace = Duration.ofSeconds(10);
    private Duration drainTimeout = Duration.ofSeconds(25);
    private Duration cleanupTime = Duration.ofSeconds(5);
    private JsonCodec codec;
    private OpenTelemetry openTelemetry;
    private boolean virtualThreads = true;
    private boolean captureLogs = true;
    private boolean failFast = true;

    private Worker(String line, String brokers) {
        this.line = Limits.requireLine(line);
        this.brokers = brokers;
    }

    /** A worker on the Kafka at {@code brokers}: {@code host:port}, separated by commas. It reads no variables. */
    public static Worker of(String line, String brokers) {
        return new Worker(line, brokers);
    }

    /**
     * Reads {@code TICKLINE_KAFKA_BROKERS}, {@code TICKLINE_TOPIC_PREFIX}, and any other {@code TICKLINE_KAFKA_FOO_BAR}
     * as the {@linkplain #kafkaProperty property} {@code foo.bar}. {@code TICKLINE_CONCURRENCY},
     * {@code TICKLINE_DRAIN_TIMEOUT} and {@code TICKLINE_GRACE} give the settings of those names, with durations such as
     * {@code 30s}. Each variable may be in a file instead, which its name with {@code _FILE} points to.
     */
    public static Worker fromEnv(String line) {
        Map<String, String> variables = Variables.withFiles(System.getenv());
        String brokers = variables.getOrDefault("TICKLINE_KAFKA_BROKERS", "");
        if (brokers.isBlank()) {
            throw new IllegalStateException(
                    "TICKLINE_KAFKA_BROKERS is not set; set it to Kafka's address, such as localhost:9092");
        }
        Worker worker = new Worker(line, brokers);
        worker.kafkaProperties.putAll(KafkaSettings.propertiesOf(variables));
        SettingVariables settings = SettingVariables.of(variables);
        settings.concurrency().ifPresent(worker::concurrency);
        settings.drainTimeout().ifPresent(worker::drainTimeout);
        settings.grace().ifPresent(worker::grace);
        String prefix = variables.getOrDefault("TICKLINE_TOPIC_PREFIX", "");
        return prefix.isBlank() ? worker : worker.topicPrefix(prefix.strip());
    }

    /** Calls the action for runs that ask for this name, with the payload read as this type. */
    public <P> Worker handler(String name, Class<P> payloadType, Handler.Action<P> action) {
        return handler(name, Handler.of(payloadType, action));
    }

    /** For a handler that has a result, limits or no payload. */
    public Worker handler(String name, Handler handler) {
        Limits.requireName("a handler's name", name);
        Registration added =
                new Registration(name, handler.body(), handler.concurrency, handler.interval, handler.burst);
        if (handlers.putIfAbsent(name, added) != null) {
            throw new IllegalArgumentException("two handlers are named \"" + name + "\"; give each its own name");
        }
        return this;
    }

    /** The handler for every name that has none of its own. Without it, such runs wait for another worker. */
    public Worker fallback(Handler handler) {
        return handler(Registration.FALLBACK, handler);
    }

    /** Takes the place of {@code tickline} in the names of topics and groups. It must be the services' prefix. */
    public Worker topicPrefix(String prefix) {
        topicPrefix = Objects.requireNonNull(prefix);
        return this;
    }

    /**
     * Sets a property of Kafka's consumer and producer. librdkafka's names for TLS files and for a SASL user are
     * understood too. Properties on which the protocol rests, such as {@code acks}, cannot be changed.
     */
    public Worker kafkaProperty(String name, Object value) {
        kafkaProperties.put(name, Objects.requireNonNull(value, name));
        return this;
    }

    /** How many handlers run at once, whatever the number of partitions. The default is 64. */
    public Worker concurrency(int runs) {
        concurrency = positive("the worker's concurrency", runs);
        return this;
    }

    /** How long the worker may be silent before its runs go to others. The default is 10 s, and the least 500 ms. */
    public Worker grace(Duration silence) {
        if (silence.compareTo(SettingVariables.LEAST_GRACE) < 0) {
            throw new IllegalArgumentException(
                    "the worker's grace must be 500 ms or more, not " + silence.toMillis() + " ms");
        }
        grace = silence;
        return this;
    }

    /** How long a leaving worker waits for its handlers before it stops them. The default is 25 s. */
    public Worker drainTimeout(Duration timeout) {
        drainTimeout = Objects.requireNonNull(timeout);
        return this;
    }

    /** How long an interrupted handler may take to end, before its run is reported without it. The default is 5 s. */
    public Worker cleanupTime(Duration time) {
        cleanupTime = Objects.requireNonNull(time);
        return this;
    }

    /** The default is {@link JsonCodec#standard}. */
    public Worker json(JsonCodec json) {
        codec = Objects.requireNonNull(json);
        return this;
    }

    /** Where spans and metrics go. The default is the global instance, as of the worker's start. */
    public Worker openTelemetry(OpenTelemetry telemetry) {
        openTelemetry = Objects.requireNonNull(telemetry);
        return this;
    }

    public Worker listener(Listener listener) {
        listeners.add(Objects.requireNonNull(listener));
        return this;
    }

    /** Whether handlers get virtual threads on Java 21 and later. They do by default. */
    public Worker virtualThreads(boolean wanted) {
        virtualThreads = wanted;
        return this;
    }

    /** Whether what a handler's thread logs through Logback goes to its run's log too. It does by default. */
    public Worker captureLogs(boolean wanted) {
        captureLogs = wanted;
        return this;
    }

    /** Whether starting fails if Kafka does not answer within 10 s, as it does by default. If not, the worker waits. */
    public Worker failFast(boolean wanted) {
        failFast = wanted;
        return this;
    }

    /**
     * Works until SIGTERM, SIGINT or an operator's drain, and returns when it has drained. A second signal ends the
     * wait for handlers. While it runs, those signals do not end the JVM.
     *
     * @throws TicklineException if Kafka refuses the worker, or has not taken its last results
     */
    public void run() {
        CompletableFuture<RunningWorker> started = new CompletableFuture<>();
        AtomicBoolean signalled = new AtomicBoolean();
        Runnable onSignal = () -> {
            boolean isSecond = signalled.getAndSet(true);
            var unused = started.thenCompose(worker -> isSecond ? worker.drainNow() : worker.drain());
        };
        try (Signals signals = new Signals(onSignal)) {
            RunningWorker worker = start();
            started.complete(worker);
            worker.join();
        }
    }

    /**
     * Starts the worker in the background, and leaves signals alone. Each call starts another.
     *
     * @throws TicklineException if Kafka's address, the password or another setting is wrong
     */
    public RunningWorker start() {
        if (handlers.isEmpty()) {
            throw new IllegalStateException("the worker has no handler; add one before starting it");
        }
        KafkaSettings kafka = new KafkaSettings(brokers, topicPrefix, line, kafkaProperties);
        String host = hostName();
        String id = "%.100s-%s-%.8s".formatted(host, ProcessHandle.current().pid(), UUID.randomUUID());
        return Session.start(
                new Config(id, host, concurrency, grace, drainTimeout, cleanupTime, List.copyOf(handlers.values())),
                kafka,
                new Handlers.Options(
                        Objects.requireNonNullElseGet(codec, JsonCodec::standard),
                        Objects.requireNonNullElseGet(openTelemetry, GlobalOpenTelemetry::get),
                        List.copyOf(listeners),
                        virtualThreads,
                        captureLogs),
                failFast);
    }

    static int positive(String what, int value) {
        if (value < 1) {
            throw new IllegalArgumentException(what + " must be 1 or more, not " + value);
        }
        return value;
    }

    private static String hostName() {
        try {
            return InetAddress.getLocalHost().getHostName();
        } catch (UnknownHostException e) {
            return System.getenv().getOrDefault("HOSTNAME", "unknown");
        }
    }
}
