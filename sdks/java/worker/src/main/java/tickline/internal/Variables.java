package tickline.internal;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Variables that are given as files: {@code TICKLINE_X_FILE} names a file that holds {@code TICKLINE_X}. */
public final class Variables {
    private static final int MOST_BYTES = 1 << 20;
    private static final Pattern IN_FILE =
            Pattern.compile("(TICKLINE_(?:KAFKA_.+|TOPIC_PREFIX|CONCURRENCY|DRAIN_TIMEOUT|GRACE))_FILE");
    /** Properties whose own names end in {@code .file}. */
    private static final Pattern OWN_FILE =
            Pattern.compile("_SASL_OAUTHBEARER_(TOKEN|ASSERTION(_PRIVATE_KEY|(_JWT)?_TEMPLATE)?)_FILE$");

    private Variables() {}

    /** The environment, with each of the worker's {@code TICKLINE_X_FILE} replaced by {@code TICKLINE_X}. */
    public static Map<String, String> withFiles(Map<String, String> environment) {
        Map<String, String> variables = new TreeMap<>(environment);
        environment.forEach((name, path) -> {
            Matcher match = IN_FILE.matcher(name);
            if (path.isEmpty() || !match.matches() || OWN_FILE.matcher(name).find()) {
                return;
            }
            String given = match.group(1);
            if (!environment.getOrDefault(given, "").isEmpty()) {
                throw new IllegalStateException(given + " and " + name + " are both set; unset one");
            }
            if (given.endsWith("_LOCATION")) {
                throw new IllegalStateException(given + " names a file itself; set it in place of " + name);
            }
            variables.remove(name);
            variables.put(given, read(name, path));
        });
        return variables;
    }

    private static String read(String name, String path) {
        String text;
        try (InputStream file = Files.newInputStream(Path.of(path))) {
            byte[] content = file.readNBytes(MOST_BYTES + 1);
            if (content.length > MOST_BYTES) {
                throw unusable(name, "it is larger than 1 MiB");
            }
            text = StandardCharsets.UTF_8
                    .newDecoder()
                    .decode(ByteBuffer.wrap(content))
                    .toString();
        } catch (CharacterCodingException e) {
            throw unusable(name, "it must be saved as UTF-8 text");
        } catch (IOException | InvalidPathException e) {
            // Its message repeats the path, and the secret itself may be in that place.
            throw unusable(name, "it cannot be read (" + e.getClass().getSimpleName() + ")");
        }
        String value = text.replaceAll("^\\x{FEFF}|[\r\n]+\\z", "");
        if (value.isEmpty() || value.indexOf(0) >= 0) {
            throw unusable(name, value.isEmpty() ? "it is empty" : "it must be saved as UTF-8 text");
        }
        return value;
    }

    private static IllegalStateException unusable(String name, String why) {
        return new IllegalStateException("cannot use the file that " + name + " names: " + why);
    }
}
