package tickline;

import java.time.Duration;
import java.util.Objects;
import java.util.Optional;

/**
 * Thrown by a handler to say what should become of its run. Any other exception fails the attempt, which is then
 * retried after the job's {@code backoff}. A failure keeps its meaning as the cause of another exception.
 */
public final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final Outcome outcome;
    private final Duration delay;

    private Failure(Outcome outcome, Duration delay, String message, Throwable cause) {
        super(Objects.requireNonNull(message, "a failure needs a message"), cause);
        this.outcome = outcome;
        this.delay = delay;
    }

    /** Fails the run for good, whatever attempts it has left. */
    public static Failure permanent(String why) {
        return permanent(why, null);
    }

    public static Failure permanent(String why, Throwable cause) {
        return new Failure(Outcome.FAILED_PERMANENTLY, null, why, cause);
    }

    /** Fails the run for good, because of its payload. The cause may be null. */
    public static Failure badPayload(String why, Throwable cause) {
        return new Failure(Outcome.BAD_PAYLOAD, null, why, cause);
    }

    /** Fails the attempt. The next, if there is one, comes after this delay in place of the job's backoff. */
    public static Failure retryAfter(Duration delay, String why) {
        return new Failure(Outcome.FAILED, Objects.requireNonNull(delay), why, null);
    }

    /** Has the run delivered again after this delay. It uses no attempt. */
    public static Failure snooze(Duration delay) {
        return snooze(delay, "the handler asked to be called later", null);
    }

    public static Failure snooze(Duration delay, String why, Throwable cause) {
        return new Failure(Outcome.SNOOZED, Objects.requireNonNull(delay), why, cause);
    }

    /** Ends the run as skipped, with the steps that need its success. No one is alerted. */
    public static Failure nothingToDo() {
        return new Failure(Outcome.NOTHING_TO_DO, null, "there was nothing to do", null);
    }

    /** For a {@linkplain Worker#fallback fallback}: leaves the run to a worker that has its handler. */
    public static Failure noHandler(String why) {
        return new Failure(Outcome.NO_HANDLER, null, why, null);
    }

    public Outcome outcome() {
        return outcome;
    }

    public Optional<Duration> delay() {
        return Optional.ofNullable(delay);
    }
}
