package tickline.jdbc;

import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import tickline.JsonCodec;
import tickline.internal.JsonObject;
import tickline.internal.Limits;

/**
 * A job's definition, for {@link Jobs#schedule}. Each method sets the column of {@code tickline_jobs} that it is named
 * for, and returns a new job.
 *
 * <pre>{@code
 * Job.named("close-42").handler("close").after(Duration.ofMinutes(30)).payload(order)
 * }</pre>
 */
public final class Job {
    /** How to read cron. */
    public enum Dialect {
        UNIX,
        QUARTZ,
        SPRING
    }

    /** For an occurrence on a day that the calendar has off. */
    public enum DayOff {
        SKIP,
        NEXT,
        PREVIOUS
    }

    /** For occurrences that are over a minute late. */
    public enum Misfire {
        FIRE_ONCE,
        SKIP,
        CATCH_UP
    }

    /** For an occurrence while an earlier one has not ended. */
    public enum Overlap {
        ALLOW,
        SKIP,
        QUEUE,
        REPLACE
    }

    /** What a job's parents must have done. */
    public enum RunIf {
        ALL_SUCCEEDED,
        ALL_ENDED,
        ANY_FAILED,
        ANY_SUCCEEDED
    }

    /** The columns that a job may set, apart from its line and its name. */
    static final List<String> COLUMNS = List.of("""
            handler payload schedule run_at run_at_ms timezone dialect starts_at ends_at calendar day_off working_day \
            jitter timeout max_attempts backoff expires_after misfire overlap routing_key priority tenant shards \
            broadcast depends_on run_if script paused description owner tags deadline alert_after metrics managed_by""".split(" "));

    private static final DateTimeFormatter UTC =
            DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss.SSS", Locale.ROOT).withZone(ZoneOffset.UTC);

    /** A payload that has yet to be written as JSON, which takes the codec of {@link Jobs}. */
    private record Unwritten(Object payload) {}

    private final String name;
    private final Map<String, Cell> cells;

    private Job(String name, Map<String, Cell> cells) {
        this.name = name;
        this.cells = cells;
    }

    /** The name identifies the job within its line. */
    public static Job named(String name) {
        return new Job(Limits.requireName("a job's name", name), Map.of());
    }

    public String name() {
        return name;
    }

    /** What a worker runs. Every job needs one. */
    public Job handler(String handler) {
        return with("handler", Limits.requireName("a handler's name", handler));
    }

    /** What the handler gets. It is written as JSON when the job is scheduled. */
    public Job payload(Object payload) {
        return with("payload", new Unwritten(payload));
    }

    /** A payload that is JSON already. */
    public Job rawPayload(String json) {
        return with("payload", Limits.requirePayload(json));
    }

    /** Takes the place of any time or schedule that was set before. */
    public Job when(When when) {
        Map<String, Cell> changed = new HashMap<>(cells);
        When.COLUMNS.forEach(changed::remove);
        changed.putAll(when.cells());
        return new Job(name, changed);
    }

    /** See {@link When#at}. */
    public Job at(Instant time) {
        return when(When.at(time));
    }

    /** See {@link When#after}. */
    public Job after(Duration delay) {
        return when(When.after(delay));
    }

    /** See {@link When#schedule}. */
    public Job schedule(String expression) {
        return when(When.schedule(expression));
    }

    /** At this interval, however long runs take. */
    public Job every(Duration interval) {
        return schedule("@every " + text(interval));
    }

    /** This long after the last run has ended. */
    public Job fixedDelay(Duration delay) {
        return schedule("@fixed_delay " + text(delay));
    }

    /** The zone of the schedule and the calendar. The default is UTC, and never the JVM's zone. */
    public Job timezone(ZoneId zone) {
        if (zone.normalized() instanceof ZoneOffset offset && !zone.getId().contains("/")) {
            return with("timezone", offset.equals(ZoneOffset.UTC) ? "UTC" : "GMT" + offset.getId());
        }
        return with("timezone", zone.getId());
    }

    public Job dialect(Dialect dialect) {
        return with("dialect", word(dialect));
    }

    /** When the schedule starts to apply, up to January 2038. */
    public Job startsAt(Instant time) {
        return with("starts_at", timestamp("starts_at", time));
    }

    /** When it stops, up to January 2038. */
    public Job endsAt(Instant time) {
        return with("ends_at", timestamp("ends_at", time));
    }

    /** Fire only on this calendar's working days. */
    public Job calendar(String calendar) {
        return with("calendar", Limits.requireName("a calendar's name", calendar));
    }

    public Job dayOff(DayOff rule) {
        return with("day_off", word(rule));
    }

    /** Fire only on the month's nth working day. The last is -1. */
    public Job workingDay(int nth) {
        return with("working_day", nth);
    }

    /** Start up to this much later, to spread load. */
    public Job jitter(Duration most) {
        return with("jitter", text(most));
    }

    /** The longest that one attempt may take. */
    public Job timeout(Duration timeout) {
        return with("timeout", text(timeout));
    }

    /** Attempts in all, the first included. The default is 1. */
    public Job maxAttempts(int attempts) {
        return with("max_attempts", attempts);
    }

    /** The wait before the first retry. It doubles for each further one. */
    public Job backoff(Duration wait) {
        return with("backoff", text(wait));
    }

    /** Do not start a run that is later than this. */
    public Job expiresAfter(Duration lateness) {
        return with("expires_after", text(lateness));
    }

    public Job misfire(Misfire rule) {
        return with("misfire", word(rule));
    }

    public Job overlap(Overlap rule) {
        return with("overlap", word(rule));
    }

    /** Runs with one key go one at a time, in order. */
    public Job routingKey(String key) {
        return with("routing_key", Limits.requireLength("a routing key", key, 255));
    }

    /** Among runs that wait, higher starts first. The default is 0. */
    public Job priority(int priority) {
        return with("priority", priority);
    }

    /** Whom it is for. Waiting runs are served tenant by tenant. */
    public Job tenant(String tenant) {
        return with("tenant", Limits.requireName("a tenant", tenant));
    }

    /** This many runs for each occurrence. */
    public Job shards(int shards) {
        return with("shards", shards);
    }

    /** One run on each worker. */
    public Job broadcast(boolean broadcast) {
        return with("broadcast", broadcast);
    }

    /** Its parents, each as {@code name} or {@code line/name}. */
    public Job dependsOn(String... parents) {
        return with("depends_on", names(parents));
    }

    public Job runIf(RunIf condition) {
        return with("run_if", word(condition));
    }

    /** For a worker that runs scripts. */
    public Job script(String script) {
        return with("script", Objects.requireNonNull(script));
    }

    /** Unless this is called, a job that exists stays paused or not, as it is. */
    public Job paused(boolean paused) {
        return with("paused", paused);
    }

    public Job description(String description) {
        return with("description", Objects.requireNonNull(description));
    }

    /** Who looks after it. */
    public Job owner(String owner) {
        return with("owner", Limits.requireLength("an owner", owner, 255));
    }

    /** Labels for search, bulk actions and alert routes. */
    public Job tags(String... tags) {
        return with("tags", names(tags));
    }

    /** Alert if an occurrence has not succeeded this long after its fire time. */
    public Job deadline(Duration deadline) {
        return with("deadline", text(deadline));
    }

    /** Alert only from this many failed runs in a row. */
    public Job alertAfter(int failures) {
        return with("alert_after", failures);
    }

    /** Export its last success and its last duration as metrics. */
    public Job metrics(boolean metrics) {
        return with("metrics", metrics);
    }

    /** What keeps the job's definition. Unless this is called, a job that exists keeps its own. */
    public Job managedBy(String manager) {
        return with("managed_by", Limits.requireLength("managed_by", manager, 255));
    }

    @Override
    public String toString() {
        return "Job " + name;
    }

    /** The columns that are set, ready to be written. */
    Map<String, Cell> cells(JsonCodec codec) {
        if (!cells.containsKey("handler")) {
            throw new IllegalArgumentException("the job " + name + " has no handler; call handler(...) on it");
        }
        if (cells.containsKey("payload") && cells.get("payload").value() instanceof Unwritten unwritten) {
            try {
                return rawPayload(codec.write(unwritten.payload())).cells;
            } catch (Exception e) {
                throw new IllegalArgumentException(
                        "cannot write the payload of the job " + name + ": " + e.getMessage(), e);
            }
        }
        return cells;
    }

    private Job with(String column, Object value) {
        Map<String, Cell> changed = new HashMap<>(cells);
        changed.put(column, Cell.of(value));
        return new Job(name, changed);
    }

    private static String names(String[] names) {
        return names.length == 0 ? null : JsonObject.strings(List.of(names));
    }

    private static String word(Enum<?> choice) {
        return choice.name().toLowerCase(Locale.ROOT);
    }

    private static String text(Duration duration) {
        if (duration.isNegative()) {
            throw new IllegalArgumentException("a job's durations cannot be negative, as " + duration + " is");
        }
        long millis = duration.plusNanos(999_999).toMillis();
        return millis % 1000 == 0 ? millis / 1000 + "s" : millis + "ms";
    }

    /** As text, because drivers convert times between zones. {@link Jobs} runs its statement in UTC. */
    private static String timestamp(String column, Instant time) {
        if (time.getEpochSecond() < 1 || time.getEpochSecond() > Integer.MAX_VALUE) {
            throw new IllegalArgumentException(column + " must lie between 1970 and 2038-01-19, not at " + time);
        }
        return UTC.format(time);
    }
}
