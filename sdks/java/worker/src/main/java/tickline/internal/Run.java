package tickline.internal;

import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;

/** One delivery of a run, as it came. What it lacks is null, and JSON is text. It does not change once it is read. */
public final class Run {
    public String key;
    public String line;
    public String name;
    public String handler;
    public String payload = "null";
    public Instant fireAt;
    public Integer attempt;
    public Integer delivery;
    public Duration timeout;
    public String routingKey;
    public int priority;
    public String tenant;
    public String checkpoint;
    public Integer shard;
    public Integer shards;
    public Map<String, String> parents = Map.of();
    public Map<String, String> parentStates = Map.of();
    public String workflowPayload;

    Instant startBy;
    boolean hasScript;
    long logBytes;
    String traceparent;
    /** Its record says that it may be handed back for another worker. */
    boolean movable;
    /** It came by the control topic, so it has no offset. */
    boolean direct;

    Delivery id() {
        return new Delivery(key, delivery);
    }

    /** Reads a CloudEvent. */
    static Run read(JsonReader json) throws IOException {
        Run run = null;
        for (json.beginObject(); json.nextMember(); ) {
            if (json.name().equals("data")) {
                run = readData(json);
            } else {
                json.skip();
            }
        }
        return json.required("data", run);
    }

    private static Run readData(JsonReader json) throws IOException {
        Run run = new Run();
        for (json.beginObject(); json.nextMember(); ) {
            switch (json.name()) {
                case "key" -> run.key = json.text();
                case "line" -> run.line = json.text();
                case "name" -> run.name = json.text();
                case "handler" -> run.handler = json.text();
                case "payload" -> run.payload = json.raw();
                case "fire_at" -> run.fireAt = json.time();
                case "attempt" -> run.attempt = json.integer();
                case "delivery" -> run.delivery = json.integer();
                case "timeout_ms" -> run.timeout = Limits.bounded(Duration.ofMillis(json.count()));
                case "start_by" -> run.startBy = json.time();
                case "routing_key" -> run.routingKey = json.text();
                case "priority" -> run.priority = json.integer();
                case "tenant" -> run.tenant = json.text();
                case "checkpoint" -> run.checkpoint = json.raw();
                case "shard" -> run.shard = json.integer();
                case "shards" -> run.shards = json.integer();
                case "parents" -> run.parents = json.map(JsonReader::raw);
                case "parent_states" -> run.parentStates = json.map(JsonReader::text);
                case "workflow_payload" -> run.workflowPayload = json.raw();
                case "script" -> run.hasScript = json.text() != null;
                case "log_bytes" -> run.logBytes = json.count();
                default -> json.skip();
            }
        }
        Limits.requireLength("a run's key", json.required("key", run.key), Limits.KEY_CHARS);
        json.required("line", run.line);
        json.required("name", run.name);
        json.required("handler", run.handler);
        json.required("fire_at", run.fireAt);
        json.required("attempt", run.attempt);
        json.required("delivery", run.delivery);
        return run;
    }
}
