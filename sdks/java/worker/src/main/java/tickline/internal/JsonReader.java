package tickline.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParseException;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import java.io.IOException;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Reads the protocol's messages. Users' JSON inside them is taken as text, so no number is ever rounded. */
final class JsonReader {
    private static final JsonFactory FACTORY = newFactory();

    /** Reads the value that the reader stands on. */
    interface Shape<T> {
        T read(JsonReader json) throws IOException;
    }

    private final byte[] bytes;
    private final JsonParser parser;

    private JsonReader(byte[] bytes, JsonParser parser) {
        this.bytes = bytes;
        this.parser = parser;
    }

    /** Takes whatever MySQL takes as a payload. */
    static JsonFactory newFactory() {
        return JsonFactory.builder()
                .disable(JsonFactory.Feature.INTERN_FIELD_NAMES)
                .disable(JsonFactory.Feature.FAIL_ON_SYMBOL_HASH_OVERFLOW)
                .streamReadConstraints(StreamReadConstraints.builder()
                        .maxNumberLength(Limits.RECORD_BYTES)
                        .maxNameLength(Limits.RECORD_BYTES)
                        .build())
                .build();
    }

    /** Throws {@link IllegalArgumentException} unless the bytes are one value of this shape. */
    static <T> T read(byte[] bytes, Shape<T> shape) {
        try (JsonParser parser = FACTORY.createParser(bytes)) {
            JsonReader json = new JsonReader(bytes, parser);
            json.expect(parser.nextToken() != null, "a value");
            json.expect(parser.currentTokenLocation().getByteOffset() >= 0, "UTF-8");
            T value = shape.read(json);
            json.expect(parser.nextToken() == null, "nothing more");
            return value;
        } catch (JsonProcessingException e) {
            throw new IllegalArgumentException(e.getOriginalMessage(), e);
        } catch (IOException | DateTimeParseException e) {
            throw new IllegalArgumentException(e.getMessage(), e);
        }
    }

    /** As MySQL counts it: a scalar is a level too. */
    static int depth(String text) {
        return read(text.getBytes(UTF_8), json -> {
            int open = 0;
            int deepest = 0;
            do {
                JsonToken token = json.parser.currentToken();
                if (token.isStructEnd()) {
                    open--;
                } else {
                    deepest = Math.max(deepest, open + 1);
                    open += token.isStructStart() ? 1 : 0;
                }
            } while (open > 0 && json.parser.nextToken() != null);
            return deepest;
        });
    }

    void beginObject() throws IOException {
        expect(parser.isExpectedStartObjectToken(), "an object");
    }

    /** Moves to the value of the object's next member that is not null, and gives false at the object's end. */
    boolean nextMember() throws IOException {
        while (parser.nextToken() == JsonToken.FIELD_NAME) {
            if (parser.nextToken() != JsonToken.VALUE_NULL) {
                return true;
            }
        }
        return false;
    }

    String name() throws IOException {
        return parser.currentName();
    }

    void skip() throws IOException {
        parser.skipChildren();
    }

    String text() throws IOException {
        expect(parser.hasToken(JsonToken.VALUE_STRING), "text");
        return parser.getText();
    }

    boolean flag() throws IOException {
        return parser.getBooleanValue();
    }

    int integer() throws IOException {
        expect(parser.isExpectedNumberIntToken(), "an integer");
        return parser.getIntValue();
    }

    /** A count. One that is too large for a long reads as the largest. */
    long count() throws IOException {
        expect(parser.isExpectedNumberIntToken() && parser.getDoubleValue() >= 0, "an integer from 0");
        return (long) parser.getDoubleValue();
    }

    Instant time() throws IOException {
        return OffsetDateTime.parse(text()).toInstant();
    }

    /** The value as it was written. */
    String raw() throws IOException {
        int start = (int) parser.currentTokenLocation().getByteOffset();
        parser.skipChildren().finishToken();
        return new String(bytes, start, (int) parser.currentLocation().getByteOffset() - start, UTF_8);
    }

    <T> List<T> list(Shape<T> item) throws IOException {
        expect(parser.isExpectedStartArrayToken(), "a list");
        List<T> items = new ArrayList<>();
        while (parser.nextToken() != JsonToken.END_ARRAY) {
            items.add(item.read(this));
        }
        return items;
    }

    <T> Map<String, T> map(Shape<T> value) throws IOException {
        beginObject();
        Map<String, T> members = new LinkedHashMap<>();
        while (parser.nextToken() == JsonToken.FIELD_NAME) {
            parser.nextToken();
            members.put(name(), value.read(this));
        }
        return members;
    }

    <T> T required(String name, T value) throws IOException {
        if (value == null) {
            throw new JsonParseException(parser, "the field " + name + " is missing");
        }
        return value;
    }

    private void expect(boolean isSo, String what) throws IOException {
        if (!isSo) {
            throw new JsonParseException(parser, "expected " + what + (name() == null ? "" : " for " + name()));
        }
    }
}
