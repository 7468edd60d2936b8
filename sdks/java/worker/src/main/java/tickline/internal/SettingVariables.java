package tickline.internal;

import java.math.BigInteger;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The variables that {@code tickline worker} has for a worker's own settings. One that is blank is not set. */
public record SettingVariables(
        Optional<Integer> concurrency, Optional<Duration> drainTimeout, Optional<Duration> grace) {
    public static final Duration LEAST_GRACE = Duration.ofMillis(500);

    private static final Pattern PART = Pattern.compile("\\G([0-9]+) *(ms|s|m|h|d) *");
    private static final Map<String, Long> UNITS =
            Map.of("ms", 1L, "s", 1000L, "m", 60_000L, "h", 3_600_000L, "d", 86_400_000L);
    private static final BigInteger MOST_MILLIS =
            BigInteger.valueOf(Duration.ofDays(36_525).toMillis());

    public static SettingVariables of(Map<String, String> variables) {
        return new SettingVariables(
                count(variables, "TICKLINE_CONCURRENCY"),
                duration(variables, "TICKLINE_DRAIN_TIMEOUT", Duration.ZERO),
                duration(variables, "TICKLINE_GRACE", LEAST_GRACE));
    }

    private static Optional<Integer> count(Map<String, String> variables, String name) {
        return text(variables, name).map(text -> {
            if (!text.matches("[0-9]{1,9}") || Integer.parseInt(text) < 1) {
                throw wrong(name, "a whole number, 1 or more", text);
            }
            return Integer.parseInt(text);
        });
    }

    private static Optional<Duration> duration(Map<String, String> variables, String name, Duration least) {
        return text(variables, name).map(text -> {
            BigInteger millis = BigInteger.ZERO;
            int end = 0;
            for (Matcher part = PART.matcher(text); part.find(); end = part.end()) {
                BigInteger unit = BigInteger.valueOf(UNITS.get(part.group(2)));
                millis = millis.add(new BigInteger(part.group(1)).multiply(unit));
            }
            if (end < text.length() || millis.compareTo(MOST_MILLIS) > 0 || millis.longValue() < least.toMillis()) {
                String range = "a duration from " + least.toMillis() + "ms to 100 years";
                throw wrong(name, range + ", in whole ms, s, m, h or d, such as 30s or 1h30m", text);
            }
            return Duration.ofMillis(millis.longValue());
        });
    }

    private static Optional<String> text(Map<String, String> variables, String name) {
        return Optional.ofNullable(variables.get(name)).map(String::strip).filter(text -> !text.isEmpty());
    }

    private static IllegalStateException wrong(String name, String wanted, String text) {
        return new IllegalStateException("%s must be %s, not \"%.40s\"".formatted(name, wanted, text));
    }
}
