package tickline;

import com.fasterxml.jackson.core.type.TypeReference;
import java.lang.reflect.Type;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.CancellationException;
import java.util.stream.Stream;
import tickline.internal.RunContext;

/**
 * One delivery of a run: what a handler knows of it, and what it can do. It is thread-safe.
 *
 * <p>Methods that wait throw {@link CancellationException} if the thread is interrupted. JSON that does not fit its
 * type, or is over a limit, gives a permanent {@link Failure}. Do not implement this interface, as it may gain methods;
 * tests have {@link tickline.testing.TestRun}.
 */
public interface Context {
    /** The context of the handler that this thread is running, if it is. */
    static Optional<Context> current() {
        return Optional.ofNullable(RunContext.current());
    }

    /** The idempotency key: opaque, and the same across deliveries and retries. */
    String key();

    String line();

    /** The job's name. */
    String name();

    /** The name of the handler that the run asks for. */
    String handler();

    /** The scheduled time, before jitter. A late or backfilled run keeps it, so use it in place of the clock. */
    Instant fireAt();

    /** Counts from 1, and rises only after a failure. */
    int attempt();

    /** Rises each time that the run is handed to workers, so it serves as a fencing token. */
    int delivery();

    /** The index, from 0, of a shard, of a broadcast's run or of a subtask. */
    OptionalInt shard();

    /** How many such runs there are. A reduce step has the number of subtasks. */
    OptionalInt shards();

    Optional<String> routingKey();

    Optional<String> tenant();

    int priority();

    Optional<Duration> timeout();

    /** The run's W3C trace context. */
    Optional<String> traceparent();

    /** This worker's id, as the history shows it. */
    String workerId();

    /** The payload's JSON, unchanged. It is the text {@code null} if the job has none. */
    String rawPayload();

    /** The payload. A job with none fits {@code Optional}, {@code JsonNode} and {@code Object}, and no other type. */
    Object payload(Type type);

    @SuppressWarnings("unchecked")
    default <T> T payload(Class<T> type) {
        return (T) payload((Type) type);
    }

    @SuppressWarnings("unchecked")
    default <T> T payload(TypeReference<T> type) {
        return (T) payload(type.getType());
    }

    /** The results of the jobs that this one depends on, as JSON, by {@code line/name}. */
    Map<String, String> rawParents();

    /** The result of the parent {@code name} or {@code line/name}. Empty if there is none, or it returned nothing. */
    <T> Optional<T> parent(String job, Class<T> type);

    /** By {@code line/name}: {@code succeeded}, {@code failed}, {@code skipped} or {@code cancelled}. */
    Map<String, String> parentStates();

    /** The payload that was given to the manual run that this run is, or follows from. */
    <T> Optional<T> workflowPayload(Class<T> type);

    /** Adds a line to the attempt's log, which reaches the history about once a second. */
    void log(String line);

    /** Says how far the handler has come. Give 0 for a total that is not known. It waits for nothing. */
    void progress(long done, long total, String note);

    /** What was last saved for this run, by this delivery or an earlier one. */
    <T> Optional<T> checkpoint(Class<T> type);

    /** Saves up to 64 KiB of JSON for the run's next delivery, and returns once Kafka has it. */
    void saveCheckpoint(Object value);

    /** Adds a subtask for any worker of the line. It runs only if this attempt succeeds. Waits while Kafka is behind. */
    void emit(String handler, Object payload);

    /** Has this handler run, with this run's payload, once all subtasks have succeeded. */
    void reduceWith(String handler);

    /**
     * In a reduce step, the subtasks' results in the order of their emitting, with null for one that returned nothing.
     * Pages are fetched as the stream is read.
     */
    <T> Stream<T> results(Class<T> type);

    /** Why the handler should stop, if it should. Its thread has then been interrupted too. */
    Optional<StopReason> stopReason();

    /** For loops that never block: throws {@link CancellationException} if the handler should stop. */
    void throwIfStopped();
}
