package tickline.internal;

import java.util.List;
import java.util.Map;

/** What a heartbeat says that the worker can take. */
record Capacity(long runs, Map<String, Long> handlers, List<Integer> partitions, boolean full) {
    /** Whether one who was last told {@code told} is misled by now. */
    boolean differsMuchFrom(Capacity told) {
        return full != told.full
                || !partitions.equals(told.partitions)
                || isOff(runs, told.runs)
                || handlers.entrySet().stream().anyMatch(own -> isOff(own.getValue(), told.handlers.get(own.getKey())));
    }

    JsonObject toJson() {
        JsonObject limited = new JsonObject();
        handlers.forEach(limited::put);
        return new JsonObject()
                .put("runs", runs)
                .raw("handlers", handlers.isEmpty() ? null : limited.toString())
                .raw("partitions", partitions.isEmpty() ? null : JsonObject.array(partitions, String::valueOf))
                .put("full", full);
    }

    private static boolean isOff(long now, long told) {
        return Math.abs(now - told) > told / 4;
    }
}
