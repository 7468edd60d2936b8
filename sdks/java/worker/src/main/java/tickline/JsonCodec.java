package tickline;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.lang.reflect.Type;
import tickline.internal.Jackson;

/** Turns payloads, results and checkpoints into objects and back. It must be thread-safe. */
public interface JsonCodec {
    Object read(String json, Type type) throws Exception;

    String write(Object value) throws Exception;

    /**
     * Jackson 2, with {@code java.time} as ISO text and {@code Optional}. It ignores unknown fields, refuses a missing
     * or fractional value for an integer, and rounds no number.
     */
    static JsonCodec standard() {
        return Jackson.STANDARD;
    }

    /** Your own Jackson 2 mapper. */
    static JsonCodec of(ObjectMapper mapper) {
        return new Jackson(mapper);
    }
}
