package tickline.conformance;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.util.RawValue;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LongSummaryStatistics;
import java.util.Map;
import tickline.Context;
import tickline.Failure;
import tickline.Handler;
import tickline.Worker;

/** The worker program that sdks/conformance/README.md specifies. */
public final class Main {
    record Typed(long n) {}

    private final OutputStream journal;

    private Main(OutputStream journal) {
        this.journal = journal;
    }

    public static void main(String[] args) throws IOException {
        Main program = new Main(new FileOutputStream(System.getenv("CONFORMANCE_JOURNAL"), true));
        Worker.fromEnv(System.getenv("CONFORMANCE_LINE"))
                .failFast(false)
                .concurrency(setting("CONCURRENCY"))
                .grace(Duration.ofMillis(setting("GRACE_MS")))
                .drainTimeout(Duration.ofMillis(setting("DRAIN_MS")))
                .cleanupTime(Duration.ofMillis(setting("CLEANUP_MS")))
                .handler("echo", program.noted(JsonNode.class, (ctx, payload) -> payload))
                .handler("typed", program.noted(Typed.class, (ctx, payload) -> payload.n() + 1))
                .handler("context", program.noted(JsonNode.class, (ctx, payload) -> describe(ctx)))
                .handler("sum", program.noted(JsonNode.class, (ctx, payload) -> sum(ctx)))
                .handler("act", program.noted(JsonNode.class, program::act))
                .handler("limited", program.noted(JsonNode.class, program::act).concurrency(2))
                .run();
    }

    private static int setting(String name) {
        return Integer.parseInt(System.getenv("CONFORMANCE_" + name));
    }

    private <P> Handler noted(Class<P> type, Handler.Function<P> function) {
        return Handler.returning(type, (ctx, payload) -> {
            note(ctx, "start");
            return function.call(ctx, payload);
        });
    }

    private void note(Context ctx, String event) throws IOException {
        ObjectNode line = JsonNodeFactory.instance
                .objectNode()
                .put("event", event)
                .put("key", ctx.key())
                .put("delivery", ctx.delivery());
        journal.write((line + "\n").getBytes(UTF_8));
    }

    private static JsonNode describe(Context ctx) {
        ObjectNode known = JsonNodeFactory.instance
                .objectNode()
                .put("key", ctx.key())
                .put("line", ctx.line())
                .put("name", ctx.name())
                .put("handler", ctx.handler())
                .put("tenant", ctx.tenant().orElse(null))
                .put("routing_key", ctx.routingKey().orElse(null))
                .put("traceparent", ctx.traceparent().orElse(null))
                .put("attempt", ctx.attempt())
                .put("delivery", ctx.delivery())
                .put("priority", ctx.priority())
                .put("fire_at_ms", ctx.fireAt().toEpochMilli());
        ctx.shard().ifPresent(shard -> known.put("shard", shard));
        ctx.shards().ifPresent(shards -> known.put("shards", shards));
        ctx.checkpoint(JsonNode.class).ifPresent(value -> known.set("checkpoint", value));
        ctx.workflowPayload(JsonNode.class).ifPresent(value -> known.set("workflow_payload", value));
        ObjectNode parents = known.putObject("parents");
        ctx.rawParents().forEach((job, result) -> parents.putRawValue(job, new RawValue(result)));
        ctx.parentStates().forEach(known.putObject("parent_states")::put);
        return known;
    }

    private static Map<String, Long> sum(Context ctx) {
        LongSummaryStatistics all = ctx.results(Long.class)
                .mapToLong(result -> result == null ? 0 : result)
                .summaryStatistics();
        return Map.of("count", all.getCount(), "sum", all.getSum());
    }

    private JsonNode act(Context ctx, JsonNode steps) throws Exception {
        JsonNode result = null;
        for (JsonNode step : steps) {
            if (step.path("delivery").asInt(ctx.delivery()) != ctx.delivery()) {
                continue;
            }
            String error = step.path("error").asText();
            switch (step.get("do").asText()) {
                case "wait", "block" ->
                    awaitFile(
                            ctx,
                            Path.of(step.get("file").asText()),
                            step.get("do").asText().equals("wait"));
                case "log" -> repeat(step, () -> ctx.log(step.get("text").asText() + "\n"));
                case "progress" ->
                    ctx.progress(
                            step.get("done").asLong(),
                            step.get("total").asLong(),
                            step.get("note").asText());
                case "checkpoint" -> {
                    ctx.saveCheckpoint(step.get("value"));
                    note(ctx, "saved");
                }
                case "emit" -> repeat(step, () -> ctx.emit(step.get("handler").asText(), step.get("payload")));
                case "reduce" -> ctx.reduceWith(step.get("handler").asText());
                case "return" -> result = step.get("value");
                case "fail" ->
                    throw step.has("retry_after_ms")
                            ? Failure.retryAfter(
                                    Duration.ofMillis(step.get("retry_after_ms").asLong()), error)
                            : new IOException(error);
                case "fail_permanently" -> throw Failure.permanent(error);
                case "snooze" ->
                    throw Failure.snooze(Duration.ofMillis(step.get("ms").asLong()));
                case "nothing_to_do" -> throw Failure.nothingToDo();
                case "crash" -> throw new AssertionError(error);
                default -> throw Failure.permanent("no such step: " + step);
            }
        }
        note(ctx, "end");
        return result;
    }

    private static void repeat(JsonNode step, Runnable action) {
        for (long done = 0; done < step.get("times").asLong(); done++) {
            action.run();
        }
    }

    private void awaitFile(Context ctx, Path file, boolean heedsStop) throws IOException, InterruptedException {
        while (!Files.exists(file)) {
            try {
                Thread.sleep(20);
            } catch (InterruptedException e) {
                if (heedsStop) {
                    note(ctx, "stopped");
                    throw e;
                }
            }
        }
    }
}
