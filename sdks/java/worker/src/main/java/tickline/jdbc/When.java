package tickline.jdbc;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import tickline.internal.Limits;

/** When a job fires. A one-shot goes to {@code run_at_ms}, which no zone of a JVM, a driver or a session can shift. */
public final class When {
    /** A job has at most one of these. */
    static final List<String> COLUMNS = List.of("schedule", "run_at", "run_at_ms");

    private static final Instant FIRST = Instant.ofEpochMilli(100_000_000_000L);
    private static final Instant LAST = Instant.parse("9999-12-31T23:59:59.999Z");
    private static final String FROM_NOW =
            "TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(3)) DIV 1000 + ?";

    private final String column;
    private final Cell cell;

    private When(String column, Cell cell) {
        this.column = column;
        this.cell = cell;
    }

    /** Once, at this time, rounded up to a millisecond. A past time fires now. */
    public static When at(Instant time) {
        if (time.isBefore(FIRST) || time.isAfter(LAST)) {
            throw new IllegalArgumentException(
                    "a job's time must lie between March 1973 and the end of the year 9999, not at " + time);
        }
        return new When("run_at_ms", Cell.of(time.plusNanos(999_999).toEpochMilli()));
    }

    /** Once, this long from now by the database's clock. */
    public static When after(Duration delay) {
        Instant now = Instant.now();
        if (delay.compareTo(Duration.between(now, FIRST)) < 0 || delay.compareTo(Duration.between(now, LAST)) > 0) {
            throw new IllegalArgumentException(
                    "a job's time must lie between March 1973 and the end of the year 9999, not after " + delay);
        }
        return new When("run_at_ms", new Cell(FROM_NOW, delay.plusNanos(999_999).toMillis()));
    }

    /** By cron, {@code @daily}, {@code @every 90s}, an RRULE and so on. One that is not valid makes the job invalid. */
    public static When schedule(String expression) {
        return new When("schedule", Cell.of(Limits.requireLength("a schedule", expression, 255)));
    }

    Map<String, Cell> cells() {
        return Map.of(column, cell);
    }
}
