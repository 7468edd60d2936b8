package tickline.internal;

import static tickline.internal.Nanos.MILLI;

import java.util.Comparator;
import java.util.NavigableSet;
import java.util.TreeSet;

/** One handler's share of the worker: its limits, and the runs that wait for it. */
final class Lane {
    /** The highest priority first, then what was sent to this worker alone, then the oldest. */
    static final Comparator<Held> BEST_FIRST = (one, other) -> {
        if (one.run.priority != other.run.priority) {
            return Integer.compare(other.run.priority, one.run.priority);
        }
        int direct = Boolean.compare(other.run.direct, one.run.direct);
        return direct != 0 ? direct : Long.compare(one.arrival, other.arrival);
    };

    private static final int QUEUE_RUNS = 128;
    private static final int QUEUE_BYTES = 8 << 20;
    /** Timers are late by about this much. The bucket makes up for it, or a small burst would cap the rate. */
    private static final long TIMER_SLACK = 2 * MILLI;
    /** Runs whose claims were held up start together. So beyond the burst, they get only this much time's tokens. */
    private static final long CLAIM_SLACK = 50 * MILLI;

    final Registration handler;
    /** Waiting runs that no other run with their key or routing key stands before. */
    final NavigableSet<Held> ready = new TreeSet<>(BEST_FIRST);

    final Demand.Ends ends = new Demand.Ends();
    int waiting;
    long waitingBytes;
    /** Runs that have a slot, and those of them whose handlers have yet to start. */
    int granted;

    int starting;
    /** For how long handlers, or the lack of a token, have kept its runs from starting. */
    long blockedFor;

    /** The time between tokens, or 0 with no rate. */
    private final long interval;

    private long bucketFullAt;

    Lane(Registration handler) {
        this.handler = handler;
        this.interval = Limits.bounded(handler.interval()).toNanos();
    }

    boolean isLimited() {
        return handler.concurrency() < Integer.MAX_VALUE || interval > 0;
    }

    boolean hasSlot() {
        boolean bunched = (starting - handler.burst() + 1.0) * interval > CLAIM_SLACK;
        return granted < handler.concurrency() && !bunched;
    }

    long tokenWait(long now) {
        return Math.max(0, (long) (bucketFullAt - now - (handler.burst() - 1.0) * interval));
    }

    boolean canStart(long now) {
        return hasSlot() && tokenWait(now) == 0;
    }

    void takeToken(long now) {
        if (interval > 0) {
            bucketFullAt = (now > bucketFullAt + TIMER_SLACK ? now : bucketFullAt) + interval;
        }
    }

    int queueRoom() {
        if (!isLimited()) {
            return Integer.MAX_VALUE;
        }
        return waitingBytes >= QUEUE_BYTES ? 0 : Math.max(0, QUEUE_RUNS - waiting);
    }

    /** The most runs that it wants at once, in a worker with so many slots. */
    long wanted(int workerSlots, long now) {
        int slots = Math.min(handler.concurrency(), workerSlots);
        long wanted = (long) slots + Math.min(ends.expectedStarts(slots), QUEUE_RUNS);
        if (interval == 0) {
            return wanted;
        }
        double tokens = handler.burst() + (double) (Demand.LEAD - Math.max(0, bucketFullAt - now)) / interval;
        return Math.min(wanted, granted + (long) Math.max(0, tokens));
    }
}
