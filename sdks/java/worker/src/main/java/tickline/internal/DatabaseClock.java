package tickline.internal;

import static tickline.internal.Nanos.NEVER;
import static tickline.internal.Nanos.SECOND;

import java.time.Duration;
import java.time.Instant;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The engine's time, and the database's as well as this worker knows it. */
final class DatabaseClock {
    private static final Logger log = LoggerFactory.getLogger(DatabaseClock.class);
    private static final long TOLERANCE_MS = 500;
    /** An answer that took longer bounds the offset too loosely to replace what is known. */
    private static final long PROMPT_MS = 2000;

    long now;
    Instant wall = Instant.EPOCH;

    /** How far this host is ahead of the database. Null until the first answer. */
    private Long offsetMs;

    private long unsureUntil = NEVER;
    private long askedAt = NEVER;
    private boolean answered;

    boolean hasExpired(Run run) {
        return run.startBy != null && wall.minusMillis(correctionMs()).isAfter(run.startBy);
    }

    /** The time to report. A correction is a few milliseconds out, and must not make the run look early. */
    Instant timeFor(Run run) {
        Instant time = wall.minusMillis(correctionMs());
        return correctionMs() != 0 && time.isBefore(run.fireAt) ? run.fireAt : time;
    }

    Long offsetMs() {
        return offsetMs;
    }

    /** Whether a {@code start_by} should wait for the first answer. */
    boolean isUnsure() {
        return offsetMs == null && now < unsureUntil;
    }

    long sureAt() {
        return isUnsure() ? unsureUntil : NEVER;
    }

    /** Whether the heartbeat that is sent now should ask. */
    boolean ask() {
        if (askedAt != NEVER && now < askedAt + (answered ? 60 : 10) * SECOND) {
            return false;
        }
        unsureUntil = Math.min(unsureUntil, now + 2 * SECOND);
        askedAt = now;
        answered = false;
        return true;
    }

    void learn(Control.ClockAnswer answer) {
        long least = Duration.between(answer.now(), answer.askedAt()).toMillis();
        long most = Duration.between(answer.now(), wall).toMillis();
        if (most < least) {
            // This host's clock was set back in between.
            return;
        }
        long before = correctionMs();
        boolean prompt = most - least <= PROMPT_MS;
        answered |= prompt;
        if (prompt && (least > TOLERANCE_MS || most < -TOLERANCE_MS)) {
            // A question may wait at the tracker, but the answer comes straight back.
            offsetMs = most;
        } else {
            offsetMs = Math.max(least, Math.min(most, prompt ? 0 : before));
        }
        if (correctionMs() != 0 && Math.abs(correctionMs() - before) > TOLERANCE_MS) {
            log.warn(
                    "This host's clock is {} ms ahead of the database's, so the worker corrects its times; check the host's NTP",
                    offsetMs);
        }
    }

    private long correctionMs() {
        return offsetMs == null || Math.abs(offsetMs) <= TOLERANCE_MS ? 0 : offsetMs;
    }
}
