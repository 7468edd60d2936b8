package tickline.testing;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import tickline.Context;
import tickline.Handler;
import tickline.JsonCodec;
import tickline.Outcome;
import tickline.StopReason;
import tickline.internal.Ending;
import tickline.internal.JsonObject;
import tickline.internal.Link;
import tickline.internal.Run;
import tickline.internal.RunContext;

/**
 * A run with no server, for testing a handler.
 *
 * <pre>{@code
 * TestRun run = TestRun.of("orders", "close-42").attempt(2);
 * shop.close(run.context(), new CloseOrder(42));
 * assertEquals("closing order 42\n", run.log());
 * }</pre>
 *
 * Set it up first. Then give its {@link #context} to your method, or have it {@link #call} a handler as a worker would.
 */
public final class TestRun {
    /** What a worker would report. The result is JSON. */
    public record Result(
            Outcome outcome, Optional<String> result, Optional<String> error, Optional<Duration> retryAfter) {}

    /** The payload is JSON. */
    public record Subtask(String handler, String payload) {}

    /** Small, so that a reduce step is tried with several pages. */
    private static final int PAGE = 2;

    private final Run run = new Run();
    private final List<String> results = new ArrayList<>();
    private final StringBuilder log = new StringBuilder();
    private JsonCodec codec = JsonCodec.standard();
    private RunContext context;

    private TestRun(String line, String name) {
        run.line = line;
        run.name = name;
        run.handler = name;
        run.attempt = 1;
        run.delivery = 1;
        run.parents = new LinkedHashMap<>();
        run.parentStates = new LinkedHashMap<>();
    }

    /** The first attempt of a run of this job, with no payload. Its key follows from the job and the fire time. */
    public static TestRun of(String line, String name) {
        return new TestRun(line, name).fireAt(Instant.parse("2026-01-01T00:00:00Z"));
    }

    /** Call it before any method that takes a value. */
    public TestRun json(JsonCodec json) {
        codec = json;
        return this;
    }

    public TestRun handler(String handler) {
        run.handler = handler;
        return this;
    }

    public TestRun payload(Object payload) {
        return rawPayload(write(payload));
    }

    public TestRun rawPayload(String json) {
        run.payload = json;
        return this;
    }

    public TestRun fireAt(Instant time) {
        run.fireAt = time;
        run.key = run.line + "/" + run.name + "@" + time;
        return this;
    }

    /** Sets the delivery too, if that is lower. */
    public TestRun attempt(int attempt) {
        run.attempt = attempt;
        return delivery(Math.max(attempt, run.delivery));
    }

    public TestRun delivery(int delivery) {
        run.delivery = delivery;
        return this;
    }

    public TestRun shard(int index, int total) {
        run.shard = index;
        run.shards = total;
        return this;
    }

    public TestRun tenant(String tenant) {
        run.tenant = tenant;
        return this;
    }

    public TestRun routingKey(String key) {
        run.routingKey = key;
        return this;
    }

    public TestRun priority(int priority) {
        run.priority = priority;
        return this;
    }

    /** What an earlier delivery has saved. */
    public TestRun checkpoint(Object value) {
        run.checkpoint = write(value);
        return this;
    }

    /** A parent, as {@code name} or {@code line/name}, that has succeeded with this result. */
    public TestRun parent(String job, Object result) {
        run.parents.put(qualified(job), write(result));
        return parentState(job, "succeeded");
    }

    public TestRun parentState(String job, String state) {
        run.parentStates.put(qualified(job), state);
        return this;
    }

    public TestRun workflowPayload(Object payload) {
        run.workflowPayload = write(payload);
        return this;
    }

    /** Makes it a reduce step, whose subtasks returned these. */
    public TestRun subtaskResults(List<?> values) {
        values.forEach(value -> results.add(write(value)));
        run.shard = null;
        run.shards = results.size();
        return this;
    }

    public Context context() {
        return made();
    }

    /** Calls the handler on this thread. */
    public Result call(Handler handler) {
        Ending ending = made().call(handler.body());
        return new Result(
                ending.outcome(),
                Optional.ofNullable(ending.result()),
                Optional.ofNullable(ending.error()),
                Optional.ofNullable(ending.retryAfter()));
    }

    /** Tells the handler to stop. One that is in {@link #call} is interrupted. */
    public void stop(StopReason reason) {
        made().stop(reason);
    }

    /** All that was given to {@link Context#log}. */
    public String log() {
        return log.append(made().takeLog()).toString();
    }

    public List<Subtask> emitted() {
        return made().completion(null).subtasks().stream()
                .map(subtask -> new Subtask(subtask.handler(), subtask.payload()))
                .toList();
    }

    public Optional<String> reduceHandler() {
        return Optional.ofNullable(made().completion(null).reduce());
    }

    private synchronized RunContext made() {
        if (context == null) {
            context = new RunContext(run, "test-worker", codec, new NoServer());
            context.keepSubtasks();
        }
        return context;
    }

    private String qualified(String job) {
        return job.contains("/") ? job : run.line + "/" + job;
    }

    private String write(Object value) {
        try {
            return codec.write(value);
        } catch (Exception e) {
            throw new IllegalArgumentException("the value is not JSON: " + e.getMessage(), e);
        }
    }

    private final class NoServer implements Link {
        @Override
        public Future<?> checkpoint(JsonObject report) {
            return CompletableFuture.completedFuture(null);
        }

        @Override
        public Future<?> subtasks(JsonObject report) {
            return CompletableFuture.completedFuture(null);
        }

        @Override
        public Future<List<String>> results(int first) {
            return CompletableFuture.completedFuture(
                    results.stream().skip(first).limit(PAGE).toList());
        }
    }
}
