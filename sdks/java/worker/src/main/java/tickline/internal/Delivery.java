package tickline.internal;

import java.io.IOException;

/** Names one delivery of a run. */
record Delivery(String key, int number) {
    static Delivery read(JsonReader json) throws IOException {
        String key = null;
        Integer number = null;
        for (json.beginObject(); json.nextMember(); ) {
            switch (json.name()) {
                case "key" -> key = json.text();
                case "delivery" -> number = json.integer();
                default -> json.skip();
            }
        }
        return new Delivery(json.required("key", key), json.required("delivery", number));
    }

    /** How everything that is reported of a delivery begins. */
    JsonObject toJson() {
        return new JsonObject().put("key", key).put("delivery", number);
    }
}
