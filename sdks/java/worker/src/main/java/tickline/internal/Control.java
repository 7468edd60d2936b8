package tickline.internal;

import java.io.IOException;
import java.time.Instant;
import java.util.List;

/** A message of the control topic. What it lacks is null. */
record Control(String worker, List<Delivery> cancel, Run run, boolean drain, ClockAnswer clock, Page results) {
    record ClockAnswer(Instant askedAt, Instant now) {
        static ClockAnswer read(JsonReader json) throws IOException {
            Instant askedAt = null;
            Instant now = null;
            for (json.beginObject(); json.nextMember(); ) {
                switch (json.name()) {
                    case "asked_at" -> askedAt = json.time();
                    case "now" -> now = json.time();
                    default -> json.skip();
                }
            }
            return new ClockAnswer(json.required("asked_at", askedAt), json.required("now", now));
        }
    }

    record Page(String key, int first, List<String> results) {
        static Page read(JsonReader json) throws IOException {
            String key = null;
            int first = 0;
            List<String> results = List.of();
            for (json.beginObject(); json.nextMember(); ) {
                switch (json.name()) {
                    case "key" -> key = json.text();
                    case "first" -> first = json.integer();
                    case "results" -> results = json.list(JsonReader::raw);
                    default -> json.skip();
                }
            }
            return new Page(json.required("key", key), first, results);
        }
    }

    static Control read(JsonReader json) throws IOException {
        String worker = null;
        List<Delivery> cancel = List.of();
        Run run = null;
        boolean drain = false;
        ClockAnswer clock = null;
        Page results = null;
        for (json.beginObject(); json.nextMember(); ) {
            switch (json.name()) {
                case "worker" -> worker = json.text();
                case "cancel" -> cancel = json.list(Delivery::read);
                case "run" -> run = Run.read(json);
                case "drain" -> drain = json.flag();
                case "clock" -> clock = ClockAnswer.read(json);
                case "results" -> results = Page.read(json);
                default -> json.skip();
            }
        }
        return new Control(worker, cancel, run, drain, clock, results);
    }
}
