package tickline.internal;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.time.Instant;
import java.util.Collection;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * Writes one JSON object as text, and leaves out members that are null. Reports are put together from such pieces, so
 * their size is known as they grow, and users' JSON passes through untouched.
 */
public final class JsonObject {
    private final StringBuilder text = new StringBuilder(160).append('{');

    public static String strings(Collection<String> values) {
        return array(values, JsonObject::quote);
    }

    static <T> String array(Collection<T> values, Function<T, String> toJson) {
        return values.stream().map(toJson).collect(Collectors.joining(",", "[", "]"));
    }

    static String quote(String value) {
        return appendQuoted(new StringBuilder(), value).toString();
    }

    JsonObject put(String name, String value) {
        if (value != null) {
            appendQuoted(member(name), value);
        }
        return this;
    }

    JsonObject put(String name, Instant value) {
        return value == null ? this : put(name, value.toString());
    }

    JsonObject put(String name, Number value) {
        return value == null ? this : raw(name, value.toString());
    }

    /** False is every flag's default, and is left out. */
    JsonObject put(String name, boolean value) {
        return value ? raw(name, "true") : this;
    }

    JsonObject raw(String name, String json) {
        if (json != null) {
            member(name).append(json);
        }
        return this;
    }

    @Override
    public String toString() {
        return text + "}";
    }

    private StringBuilder member(String name) {
        return appendQuoted(text.length() > 1 ? text.append(',') : text, name).append(':');
    }

    private static StringBuilder appendQuoted(StringBuilder into, String value) {
        JsonStringEncoder.getInstance().quoteAsString(value, into.append('"'));
        return into.append('"');
    }
}
