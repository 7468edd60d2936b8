package tickline.internal;

import static tickline.internal.Nanos.MILLI;
import static tickline.internal.Nanos.NEVER;
import static tickline.internal.Nanos.SECOND;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeSet;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tickline.Outcome;
import tickline.StopReason;
import tickline.internal.Held.Phase;
import tickline.internal.Outbox.Field;

/** The runs that this worker holds, from their claim to their end. */
final class Runs {
    private static final Logger log = LoggerFactory.getLogger(Runs.class);
    /** A movable run is handed back when handlers have kept it from a slot for this long. */
    private static final long PATIENCE = 600 * MILLI;
    /** A heartbeat lists every run, and must fit one record. */
    private static final int LISTED_BYTES = 700 << 10;

    private static final int LONGEST_LISTED = 1024;

    final Slots slots;
    final Demand demand;
    private final DatabaseClock clock;
    private final Outbox outbox;
    private final Engine.Effects effects;
    private final long cleanupTime;

    private final Map<Delivery, Held> held = new LinkedHashMap<>();
    /** Deliveries whose handlers have run. A slow broker may store a record twice, seconds apart. */
    private final Latest<Delivery, Boolean> spent = new Latest<>(100_000);

    private final NavigableSet<Held> alarms =
            new TreeSet<>(Comparator.<Held>comparingLong(run -> run.alarmAt).thenComparingLong(run -> run.arrival));
    private List<Held> uncommitted = new ArrayList<>();
    private List<Held> starting = new ArrayList<>();
    private long arrivals;
    private int listedBytes;
    private int stuck;
    /** The last run that came could be handed back, so the next probably can too. */
    private boolean getsMovable;

    Runs(Config config, DatabaseClock clock, Outbox outbox, Engine.Effects effects) {
        this.slots = new Slots(
                config.concurrency(), config.handlers().stream().map(Lane::new).toList());
        this.demand = new Demand(slots.lanes);
        this.clock = clock;
        this.outbox = outbox;
        this.effects = effects;
        this.cleanupTime = Limits.bounded(config.cleanupTime()).toNanos();
    }

    void passTime(long passed) {
        double share = slots.passTime(passed, clock.now);
        demand.passTime(clock.now, getsMovable ? share : 0, slots.hasFreeSlot());
    }

    /** How many more runs the worker should take. */
    int room() {
        int overflow = getsMovable && demand.readsOn() ? slots.overflowRoom() : 0;
        int listable = Math.max(0, LISTED_BYTES - listedBytes) / LONGEST_LISTED;
        return Math.min(Math.max(slots.room(demand.claimAhead(), clock.now), overflow), listable);
    }

    /** The most runs that the worker wants at once. Behind a backlog, the best run of all must be waiting here. */
    long wanted() {
        int usable = slots.concurrency - stuck;
        return (long) usable + Math.max(demand.expectedStarts(usable), demand.isClogged() ? 1 : 0);
    }

    /** Whether waits or the demand can change by the mere passing of time. */
    boolean needWatching() {
        return getsMovable && !(held.isEmpty() && demand.isAtRest());
    }

    long wakeAt() {
        return Math.min(alarms.isEmpty() ? NEVER : alarms.first().alarmAt, slots.nextTokenAt(clock.now));
    }

    /** All whose end has not been reported. */
    List<Held> listed() {
        return select(run -> run.phase != Phase.STUCK);
    }

    int stuck() {
        return stuck;
    }

    boolean haveAllEnded() {
        return held.size() == stuck;
    }

    boolean knows(Run run) {
        return held.containsKey(run.id()) || spent.get(run.id()) != null;
    }

    /** Claims a run: as {@code started} if it gets a slot, and else as {@code queued}. */
    void add(Run run, Lane lane) {
        Held added = new Held(run, lane, arrivals++);
        added.since = clock.now;
        getsMovable = run.movable || (run.direct && getsMovable);
        held.put(run.id(), added);
        listedBytes += added.listedBytes;
        if (!added.committed) {
            uncommitted.add(added);
        }
        slots.add(added);
        grantSlots();
        if (added.phase == Phase.WAITING) {
            // Behind quick handlers a slot is moments away, and a second report would cost more than that.
            int ahead = demand.claimAhead();
            if (ahead > 0 && (run.movable ? slots.waiting() <= ahead : !run.direct) && slots.lacksOnlyASlot(added)) {
                added.announcement = claim(Field.STARTED, run);
            } else {
                claim(Field.QUEUED, run);
            }
        }
    }

    /** Without its offset committed a run is not ours. It is left out of heartbeats, so Tickline takes it back. */
    void settleClaim(boolean committed) {
        List<Held> claimed = uncommitted;
        uncommitted = new ArrayList<>();
        for (Held run : claimed) {
            run.committed = committed;
            if (!committed && run.phase != Phase.GONE) {
                forget(run);
            }
        }
        startClaimed();
    }

    void grantSlots() {
        for (Held run = slots.grant(clock.now); run != null; run = slots.grant(clock.now)) {
            if (clock.hasExpired(run.run)) {
                end(run, Ending.of(Outcome.EXPIRED));
            } else {
                if (run.announcement == null) {
                    run.announcement = claim(Field.STARTED, run.run);
                }
                startIfClaimed(run);
            }
        }
    }

    /** Starts the handlers of the runs whose claims have become complete. */
    void startClaimed() {
        List<Held> candidates = starting;
        starting = new ArrayList<>();
        candidates.stream().filter(run -> run.phase == Phase.STARTING).forEach(this::startIfClaimed);
    }

    /** Of the runs that are meant, ends those with no handler yet, and tells the others to stop. */
    void stopAll(Predicate<Run> meant, Outcome outcome, StopReason reason) {
        for (Held run : select(candidate -> meant.test(candidate.run))) {
            if (run.phase == Phase.WAITING || run.phase == Phase.STARTING) {
                end(run, Ending.of(outcome));
            } else {
                stop(run, reason);
            }
        }
    }

    void endWaiting(Outcome outcome, Predicate<Held> meant) {
        select(run -> run.phase == Phase.WAITING && meant.test(run)).forEach(run -> end(run, Ending.of(outcome)));
    }

    /** Hands back the runs that another worker might start sooner. */
    void handBackOverdue() {
        if (!demand.isFast()) {
            demand.noteWaiting(slots.waiting(), slots.concurrency);
            int before = slots.waiting();
            endWaiting(Outcome.BUSY, run -> run.run.movable && run.lane.blockedFor - run.blockedBefore >= PATIENCE);
            if (slots.waiting() < before) {
                demand.noteFull();
            }
        }
    }

    /** Gives up waiting runs that are too late, or were wrongly said to start. */
    void sweep() {
        endWaiting(Outcome.EXPIRED, run -> clock.hasExpired(run.run));
        if (slots.handlers() >= slots.concurrency) {
            endWaiting(Outcome.BUSY, run -> run.announcement != null && clock.now > run.since + SECOND);
        }
    }

    void ringAlarms() {
        while (!alarms.isEmpty() && alarms.first().alarmAt <= clock.now) {
            Held run = alarms.first();
            if (run.toldToStop == null) {
                stop(run, StopReason.TIMED_OUT);
            } else {
                giveUp(run);
            }
        }
    }

    /** Reports the run's end, unless that was done when it got stuck, and frees what it holds. */
    void end(Held run, Ending ending) {
        if (run.phase == Phase.STUCK) {
            stuck--;
            log.info("The handler of {}, which did not stop, has ended", run.run.key);
        } else {
            if (run.phase == Phase.RUNNING) {
                demand.noteEnd(run.lane, clock.now - run.since);
            }
            report(run.run, run.startedAt, ending);
        }
        forget(run);
    }

    void report(Run run, Instant startedAt, Ending ending) {
        Instant at = clock.timeFor(run);
        // The clock may have been set back or corrected meanwhile.
        at = startedAt != null && at.isBefore(startedAt) ? startedAt : at;
        outbox.add(
                Field.FINISHED,
                ending.addTo(run.id().toJson().put("started_at", startedAt).put("at", at)),
                leisure());
    }

    /** By when to send what nobody waits for. Sent at once, it would make the next claim wait behind it. */
    long leisure() {
        return clock.now + (demand.claimAhead() >= 40 ? 12 : 5) * MILLI;
    }

    private Outbox.Batch claim(Field field, Run run) {
        return outbox.add(field, run.id().toJson().put("at", clock.timeFor(run)), clock.now);
    }

    private void startIfClaimed(Held run) {
        if (!run.committed || !run.announcement.acknowledged.isDone()) {
            starting.add(run);
        } else if (clock.hasExpired(run.run)) {
            end(run, Ending.of(Outcome.EXPIRED));
        } else {
            slots.launch(run);
            run.announcement = null;
            run.since = clock.now;
            run.startedAt = clock.timeFor(run.run);
            setAlarm(run, run.run.timeout == null ? NEVER : clock.now + run.run.timeout.toNanos());
            effects.start(run);
        }
    }

    private void stop(Held run, StopReason reason) {
        if (run.phase == Phase.RUNNING && run.toldToStop == null) {
            run.toldToStop = reason;
            setAlarm(run, clock.now + cleanupTime);
            effects.stop(run, reason);
        }
    }

    private void giveUp(Held run) {
        String advice =
                "the handler did not stop and may still be running; have it heed interrupts or call ctx.throwIfStopped()";
        log.error("Giving up on {}: {}", run.run.key, advice);
        effects.collectOutput(run);
        Ending ending = Ending.stopped(run.toldToStop, run.run);
        report(run.run, run.startedAt, Ending.of(ending.outcome(), ending.error() + "; " + advice));
        setAlarm(run, NEVER);
        run.phase = Phase.STUCK;
        stuck++;
    }

    private void forget(Held run) {
        setAlarm(run, NEVER);
        slots.remove(run);
        held.remove(run.run.id());
        listedBytes -= run.listedBytes;
        if (run.startedAt != null) {
            spent.put(run.run.id(), true);
        }
    }

    private void setAlarm(Held run, long at) {
        alarms.remove(run);
        run.alarmAt = at;
        if (at != NEVER) {
            alarms.add(run);
        }
    }

    /** Oldest first. */
    List<Held> select(Predicate<Held> meant) {
        return held.values().stream().filter(meant).toList();
    }
}
