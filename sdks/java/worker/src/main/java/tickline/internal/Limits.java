package tickline.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.regex.Pattern;

/** The protocol's limits, and the cutting of what exceeds them. */
public final class Limits {
    static final int RECORD_BYTES = 768 << 10;
    static final int PAYLOAD_BYTES = 256 << 10;
    static final int VALUE_BYTES = 64 << 10;
    static final int ERROR_BYTES = 4 << 10;
    static final int NOTE_BYTES = 1 << 10;
    static final int DEPTH = 64;
    static final int SUBTASKS = 1_000_000;
    static final int KEY_CHARS = 400;

    private static final int NAME_CHARS = 191;
    private static final Pattern LINE = Pattern.compile("[a-z0-9-]{1,63}");
    private static final String CUT_MARK = "… [cut]";
    /** A user's "never" must still be safe to add to a time. */
    private static final Duration LONGEST = Duration.ofDays(30 * 365);

    private Limits() {}

    public static String requireLine(String line) {
        if (line == null || !LINE.matcher(line).matches()) {
            throw new IllegalArgumentException("\"" + line + "\" is no line name: use 1 to 63 of a-z, 0-9 and -");
        }
        return line;
    }

    public static String requireName(String what, String name) {
        return requireLength(what, name, NAME_CHARS);
    }

    public static String requireLength(String what, String text, int most) {
        int length = text == null ? 0 : text.codePointCount(0, text.length());
        if (length < 1 || length > most) {
            throw new IllegalArgumentException(what + " has 1 to " + most + " characters, not " + length);
        }
        return text;
    }

    public static String requirePayload(String json) {
        return requireJson("the payload", json, PAYLOAD_BYTES);
    }

    static String requireJson(String what, String json, int mostBytes) {
        int bytes = utf8Length(json);
        if (bytes > mostBytes) {
            throw new IllegalArgumentException(what + " has " + bytes + " bytes, over the limit of " + (mostBytes >> 10)
                    + " KiB; store it elsewhere and pass a reference");
        }
        int depth = JsonReader.depth(json);
        if (depth > DEPTH) {
            throw new IllegalArgumentException(what + " is " + depth + " levels deep, over the limit of " + DEPTH);
        }
        return json;
    }

    static Duration bounded(Duration duration) {
        if (duration.isNegative()) {
            return Duration.ZERO;
        }
        return duration.compareTo(LONGEST) > 0 ? LONGEST : duration;
    }

    static int utf8Length(String text) {
        return text.getBytes(UTF_8).length;
    }

    static String cut(String text, int mostBytes) {
        byte[] bytes = text.getBytes(UTF_8);
        return bytes.length <= mostBytes ? text : head(bytes, mostBytes - utf8Length(CUT_MARK)) + CUT_MARK;
    }

    static String cutResult(String json) {
        byte[] bytes = json.getBytes(UTF_8);
        if (bytes.length <= VALUE_BYTES) {
            return json;
        }
        // Quoting JSON at most doubles it.
        String head = head(bytes, (VALUE_BYTES - 64) / 2);
        return new JsonObject()
                .put("cut", true)
                .put("bytes", bytes.length)
                .put("head", head)
                .toString();
    }

    /** The start of the character that has this byte. */
    static int characterStart(byte[] utf8, int index) {
        int start = index;
        while (start > 0 && start < utf8.length && (utf8[start] & 0xC0) == 0x80) {
            start--;
        }
        return start;
    }

    private static String head(byte[] utf8, int mostBytes) {
        return new String(utf8, 0, characterStart(utf8, mostBytes), UTF_8);
    }
}
