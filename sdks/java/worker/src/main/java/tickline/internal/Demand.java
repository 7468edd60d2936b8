package tickline.internal;

import static tickline.internal.Nanos.MILLI;
import static tickline.internal.Nanos.SECOND;

import java.util.List;

/**
 * How hard the slots are pressed, and so how many runs to claim and to ask for. Only time that handlers spend in the
 * slots counts: a stall of Kafka fills them with claims, and is no backlog.
 */
final class Demand {
    /** The worker asks for as many runs beyond its slots as it starts in this time, which covers their way here. */
    static final long LEAD = 400 * MILLI;

    private static final int MOST_AHEAD = 1024;
    /** Longer runs lose too little to that way. */
    private static final long SHORT = 800 * MILLI;
    /** A slot with such a handler is free again sooner than Kafka takes a claim. */
    private static final long QUICK = 20 * MILLI;
    /** With so many ends in {@link #LEAD}, the worker gets through a backlog faster than MySQL could sort it. */
    private static final int FAST = 800;

    private static final long READS_ON_AFTER = 100 * MILLI;
    private static final long FULL_AFTER = 300 * MILLI;

    /** The runs that ended in the present window, and in the one before. */
    static final class Ends {
        private int count;
        private int countBefore;
        private long took;
        private long tookBefore;

        /** How many runs so many slots start within {@link #LEAD}. A few quick runs say little of the next. */
        int expectedStarts(int slots) {
            int ended = count + countBefore;
            double starts = (double) LEAD / Math.max(took + tookBefore, 1000) * ended * slots;
            return ended < 2 ? 0 : (int) Math.min(Math.round(starts), Math.min(4 * ended, MOST_AHEAD));
        }

        private int most() {
            return Math.max(count, countBefore);
        }

        private void add(long duration) {
            count++;
            took += duration;
        }

        private void turn(boolean isRecent) {
            countBefore = isRecent ? count : 0;
            tookBefore = isRecent ? took : 0;
            count = 0;
            took = 0;
        }
    }

    private final List<Lane> lanes;
    private final Ends shortEnds = new Ends();
    private final Ends quickEnds = new Ends();
    private long now;
    private long windowStart;
    /** These grow while over half of the slots have handlers, and while next to all do. Otherwise they shrink. */
    private long halfUsed;

    private long allUsed;
    private long fullUntil;
    private long cloggedUntil;

    Demand(List<Lane> lanes) {
        this.lanes = lanes;
    }

    /** Until {@code time}, this share of the slots had handlers. */
    void passTime(long time, double share, boolean hasFreeSlot) {
        long passed = Math.min(time - now, LEAD);
        now = time;
        halfUsed = moved(halfUsed, share > 0.5 ? (long) (passed * share) : -passed);
        allUsed = moved(allUsed, share >= 0.9 || !hasFreeSlot ? (long) (passed * share) : -passed);
        if (now >= windowStart + LEAD) {
            boolean isRecent = now < windowStart + 2 * LEAD;
            shortEnds.turn(isRecent);
            quickEnds.turn(isRecent);
            lanes.forEach(lane -> lane.ends.turn(isRecent));
            windowStart = now;
        }
        if (allUsed >= FULL_AFTER && share > 0 && !isFast()) {
            noteFull();
        }
    }

    void noteEnd(Lane lane, long took) {
        if (took <= SHORT) {
            shortEnds.add(took);
            lane.ends.add(took);
        }
        if (took <= QUICK) {
            quickEnds.add(took);
        }
    }

    void noteFull() {
        fullUntil = now + SECOND;
    }

    /** Many more waiting runs than were asked for show a backlog in the partitions. */
    void noteWaiting(int runs, int slots) {
        if (runs > 2 * expectedStarts(slots) + 32) {
            cloggedUntil = now + SECOND;
        }
    }

    boolean isFull() {
        return now < fullUntil;
    }

    /** Whether a run that is sent through the worker's partitions would lie behind others. */
    boolean isClogged() {
        return now < cloggedUntil;
    }

    /** Whether to take runs that there is no slot for, in order to hand them back. */
    boolean readsOn() {
        return (halfUsed >= READS_ON_AFTER || isFull()) && !isFast();
    }

    boolean isFast() {
        return shortEnds.most() >= FAST;
    }

    /** Whether all of this stays as it is while no run comes. */
    boolean isAtRest() {
        return !isFull() && !isClogged() && shortEnds.most() == 0;
    }

    int expectedStarts(int slots) {
        return shortEnds.expectedStarts(slots);
    }

    /** How many runs to claim beyond the free slots, so that quick handlers need not wait for Kafka between them. */
    int claimAhead() {
        return Math.min(quickEnds.most(), MOST_AHEAD);
    }

    private static long moved(long used, long change) {
        return Math.max(0, Math.min(LEAD, used + change));
    }
}
