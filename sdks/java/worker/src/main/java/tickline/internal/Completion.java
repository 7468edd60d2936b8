package tickline.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.List;

/** All that it takes to answer the duplicate of a success. Every SDK stores the same JSON for it. */
public record Completion(String result, List<Subtask> subtasks, String reduce) {
    /** The payload is JSON. */
    public record Subtask(String handler, String payload) {
        String toJson() {
            return new JsonObject()
                    .put("handler", handler)
                    .raw("payload", payload)
                    .toString();
        }

        static Subtask read(JsonReader json) throws IOException {
            String handler = null;
            String payload = "null";
            for (json.beginObject(); json.nextMember(); ) {
                switch (json.name()) {
                    case "handler" -> handler = json.text();
                    case "payload" -> payload = json.raw();
                    default -> json.skip();
                }
            }
            return new Subtask(json.required("handler", handler), payload);
        }
    }

    public static Completion fromBytes(byte[] stored) {
        return JsonReader.read(stored, json -> {
            String result = null;
            List<Subtask> subtasks = List.of();
            String reduce = null;
            for (json.beginObject(); json.nextMember(); ) {
                switch (json.name()) {
                    case "result" -> result = json.raw();
                    case "subtasks" -> subtasks = json.list(Subtask::read);
                    case "reduce" -> reduce = json.text();
                    default -> json.skip();
                }
            }
            return new Completion(result, subtasks, reduce);
        });
    }

    public byte[] toBytes() {
        return new JsonObject()
                .raw("result", result)
                .raw("subtasks", subtasks.isEmpty() ? null : JsonObject.array(subtasks, Subtask::toJson))
                .put("reduce", reduce)
                .toString()
                .getBytes(UTF_8);
    }
}
