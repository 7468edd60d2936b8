package tickline.spring;

import java.time.Duration;
import java.util.Map;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The starter's settings.
 *
 * @param line The line whose jobs the application runs and schedules.
 * @param topicPrefix Starts the names of topics and groups. It must be the services' prefix.
 */
@ConfigurationProperties("tickline")
public record TicklineProperties(
        String line,
        @DefaultValue("tickline") String topicPrefix,
        @DefaultValue Kafka kafka,
        @DefaultValue Worker worker,
        @DefaultValue Jobs jobs,
        @DefaultValue Schedules schedules,
        @DefaultValue ExactlyOnce exactlyOnce) {
    /**
     * How to reach Kafka.
     *
     * @param brokers Kafka's addresses, as host:port, separated by commas.
     * @param properties Properties of Kafka's consumer and producer.
     */
    public record Kafka(String brokers, @DefaultValue Map<String, String> properties) {
        /** Names only, as the values may be secrets. */
        @Override
        public String toString() {
            return "Kafka" + properties.keySet();
        }
    }

    /**
     * The worker.
     *
     * @param enabled Whether this process runs its handlers.
     * @param concurrency How many handlers run at once. The default is TICKLINE_CONCURRENCY, or else 64.
     * @param grace How long the worker may be silent before its runs go to others. The default is TICKLINE_GRACE, or
     *     else 10s.
     * @param drainTimeout How long a leaving worker waits for its handlers before it stops them. The default is
     *     TICKLINE_DRAIN_TIMEOUT, or else 25s.
     * @param cleanupTime How long an interrupted handler may take to end.
     * @param virtualThreads Whether handlers get virtual threads on Java 21 and later.
     * @param captureLogs Whether what a handler logs through Logback goes to its run's log too.
     * @param failFast Whether the application fails to start if Kafka does not answer.
     */
    public record Worker(
            @DefaultValue("true") boolean enabled,
            Integer concurrency,
            Duration grace,
            Duration drainTimeout,
            @DefaultValue("5s") Duration cleanupTime,
            @DefaultValue("true") boolean virtualThreads,
            @DefaultValue("true") boolean captureLogs,
            @DefaultValue("true") boolean failFast) {}

    /**
     * Where jobs are written.
     *
     * @param schema The schema of Tickline's tables, if it is not the data source's own.
     * @param table The table of jobs, or a team's view of it.
     */
    public record Jobs(
            String schema, @DefaultValue("tickline_jobs") String table) {}

    /**
     * The jobs that annotations declare.
     *
     * @param enabled Whether to write them at start-up.
     * @param managedBy What marks them as this application's. The default is "spring:" and the application's name.
     */
    public record Schedules(@DefaultValue("true") boolean enabled, String managedBy) {}

    /**
     * Exactly-once handlers.
     *
     * @param retention How long a run's key is kept.
     * @param idleTimeout How long a handler's transaction may go without a statement before MySQL ends it.
     */
    public record ExactlyOnce(
            @DefaultValue("30d") Duration retention,
            @DefaultValue("30s") Duration idleTimeout) {}
}
