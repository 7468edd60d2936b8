package tickline.internal;

import java.time.Instant;
import tickline.StopReason;

/** A run that this worker has claimed. It is guarded by the engine's lock. */
final class Held {
    enum Phase {
        /** For a slot, a token or a key. */
        WAITING,
        /** It has its slot, and waits for its claim to be complete. */
        STARTING,
        RUNNING,
        /** Its end is reported, but its handler goes on. It keeps its slot and its keys. */
        STUCK,
        GONE
    }

    final Run run;
    final Lane lane;
    /** Rises in the order of arrival. */
    final long arrival;
    /** What it adds to a heartbeat. */
    final int listedBytes;

    Phase phase = Phase.WAITING;
    boolean committed;
    /** The batch that says {@code started}, once there is one. */
    Outbox.Batch announcement;
    /** When it came, and once it runs, when it started. */
    long since;

    Instant startedAt;
    /** Its lane's {@code blockedFor} when it came. */
    long blockedBefore;
    /** Its timeout. Once it is told to stop, when it counts as stuck. */
    long alarmAt = Nanos.NEVER;

    StopReason toldToStop;

    Held(Run run, Lane lane, long arrival) {
        this.run = run;
        this.lane = lane;
        this.arrival = arrival;
        this.listedBytes = Limits.utf8Length(JsonObject.quote(run.key)) + 32;
        this.committed = run.direct;
    }

    /** About how much memory it takes. */
    long weight() {
        long weight = 512L + run.payload.length();
        weight += run.checkpoint == null ? 0 : run.checkpoint.length();
        weight += run.workflowPayload == null ? 0 : run.workflowPayload.length();
        for (String result : run.parents.values()) {
            weight += result.length();
        }
        return 2 * weight;
    }
}
