package tickline.internal;

import static tickline.internal.Nanos.MILLI;
import static tickline.internal.Nanos.NEVER;
import static tickline.internal.Nanos.SECOND;

import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tickline.Outcome;
import tickline.StopReason;
import tickline.internal.Held.Phase;
import tickline.internal.Outbox.Field;

/**
 * One worker's life by the protocol, with no I/O, no thread and no clock. Call {@link #setTime}, say what has happened,
 * and call {@link #advance}. Do so again by {@link #wakeAt} at the latest.
 */
final class Engine {
    /** What the engine asks of its handlers. These are called inside the engine's methods, so they must not block. */
    interface Effects {
        void start(Held run);

        void stop(Held run, StopReason reason);

        /** Asks for the run's log and progress, through {@link Engine#tell}. */
        void collectOutput(Held run);
    }

    enum State {
        ONLINE,
        DRAINING,
        OFFLINE
    }

    /** What has become of the records that were last offered. */
    enum Claim {
        PENDING,
        /** Kafka has their answers, so their offsets are to be committed. */
        REPORTED,
        /** They are left to their partitions' next owner. */
        DECLINED
    }

    static final String VERSION =
            Objects.requireNonNullElse(Engine.class.getPackage().getImplementationVersion(), "dev");

    private static final Logger log = LoggerFactory.getLogger(Engine.class);
    private static final long LOOK_EVERY = 50 * MILLI;
    private static final long BEATS_APART = 200 * MILLI;
    /** How long a leaving worker waits for Kafka, if no result depends on it. */
    private static final long FAREWELL_WAIT = 6 * SECOND;

    final Runs runs;
    final Outbox outbox;
    private final Config config;
    private final Effects effects;
    private final DatabaseClock clock = new DatabaseClock();
    private final Map<String, Lane> lanes = new LinkedHashMap<>();
    /** By key, the last delivery that is cancelled. */
    private final Latest<String, Integer> cancels = new Latest<>(100_000);

    /** Runs that have not had their answer: from the partitions, and from the control topic. */
    private List<Offer> offered;

    private final List<Run> direct = new ArrayList<>();
    private Outbox.Batch answers;
    private boolean declined;
    private List<Integer> partitions = List.of();

    private Capacity told;
    private long toldAt;
    private long heartbeatAt;
    private long sweepAt;
    private long lookAt;

    private State state = State.ONLINE;
    /** While draining, until when handlers may run. Once offline, until when Kafka may take the last reports. */
    private long deadline = NEVER;

    private boolean intakeClosed;
    private boolean saidOffline;

    Engine(Config config, Effects effects) {
        this.config = config;
        this.effects = effects;
        this.outbox = new Outbox(config.id());
        this.runs = new Runs(config, clock, outbox, effects);
        runs.slots.lanes.forEach(lane -> lanes.put(lane.handler.name(), lane));
        this.told = capacity();
    }

    void setTime(long now, Instant wall) {
        // A longer gap is the process standing still, which is no handler's doing.
        long passed = Math.min(now - clock.now, 2 * LOOK_EVERY);
        clock.now = now;
        clock.wall = wall;
        runs.passTime(passed);
    }

    /** Does all that has become possible. */
    void advance() {
        if (state == State.DRAINING && clock.now >= deadline) {
            runs.stopAll(run -> true, Outcome.RETURNED, StopReason.DRAINING);
        }
        int stuck = runs.stuck();
        runs.ringAlarms();
        if (runs.stuck() != stuck) {
            heartbeatAt = clock.now;
        }
        runs.grantSlots();
        if (clock.now >= sweepAt) {
            sweepAt = clock.now + SECOND;
            runs.sweep();
            // While Kafka is behind, logs wait where their size is bounded.
            if (!outbox.isBackedUp()) {
                runs.select(run -> run.phase == Phase.RUNNING).forEach(effects::collectOutput);
            }
            announceCapacity();
        }
        answerArrivals();
        if (clock.now >= lookAt && runs.needWatching()) {
            lookAt = clock.now + LOOK_EVERY;
            runs.handBackOverdue();
            announceCapacity();
        }
        runs.grantSlots();
        if (state == State.DRAINING && runs.haveAllEnded()) {
            enter(State.OFFLINE, Math.max(outbox.unreportedEndings() > 0 ? deadline : 0, clock.now + FAREWELL_WAIT));
        }
    }

    long wakeAt() {
        long at = Math.min(Math.min(sweepAt, runs.wakeAt()), clock.sureAt());
        at = Math.min(at, runs.needWatching() ? lookAt : NEVER);
        return Math.min(at, deadline > clock.now ? deadline : NEVER);
    }

    State state() {
        return state;
    }

    boolean hasLeft() {
        return state == State.OFFLINE && ((saidOffline && outbox.isEmpty() && intakeClosed) || clock.now >= deadline);
    }

    /** How many records to offer now. */
    int room() {
        return state == State.ONLINE && !outbox.isBackedUp() ? runs.room() : 0;
    }

    /** Takes records of the runs topic. No more may come until these are committed or declined. */
    void offer(List<Offer> records) {
        offered = records;
    }

    Claim claim() {
        if (offered != null) {
            return Claim.PENDING;
        } else if (declined) {
            return Claim.DECLINED;
        }
        return answers == null || answers.acknowledged.isDone() ? Claim.REPORTED : Claim.PENDING;
    }

    void committed(boolean succeeded) {
        runs.settleClaim(succeeded);
        if (!succeeded) {
            heartbeatAt = clock.now;
        }
    }

    void assigned(List<Integer> owned) {
        partitions = owned;
        announceCapacity();
    }

    void intakeClosed() {
        intakeClosed = true;
    }

    /** Obeys a message that is for this worker or for all. Of one from before the worker began, only cancels count. */
    void obey(Control message, boolean isOld) {
        for (Delivery cancel : message.cancel()) {
            cancels.put(
                    cancel.key(), Math.max(cancel.number(), Objects.requireNonNullElse(cancels.get(cancel.key()), 0)));
        }
        if (isOld) {
            return;
        }
        if (!message.cancel().isEmpty()) {
            runs.stopAll(this::isCancelled, Outcome.CANCELLED, StopReason.CANCELLED);
        }
        if (message.clock() != null && message.worker() != null) {
            clock.learn(message.clock());
        }
        if (message.run() != null) {
            message.run().direct = true;
            direct.add(message.run());
        }
        if (message.drain()) {
            leave();
        }
    }

    /** Reports a running handler's news. Returns its batch, or null if the run's end has been reported. */
    Outbox.Batch tell(Held run, Field field, JsonObject news, boolean isAwaited) {
        return run.phase == Phase.RUNNING ? outbox.add(field, news, isAwaited ? clock.now : runs.leisure()) : null;
    }

    long reportAt() {
        return outbox.isSending() ? NEVER : Math.min(outbox.dueAt(), heartbeatAt);
    }

    /** The reports to send now, or null. A heartbeat comes after all other news, so it is exact at its place. */
    Outbox.Batch takeReports() {
        if (reportAt() > clock.now) {
            return null;
        }
        if (heartbeatAt <= clock.now) {
            outbox.add(Field.HEARTBEAT, heartbeat(), clock.now);
        }
        return outbox.seal();
    }

    void acknowledged() {
        outbox.acknowledge();
        runs.startClaimed();
    }

    void leave() {
        if (state == State.ONLINE) {
            enter(
                    State.DRAINING,
                    clock.now + Limits.bounded(config.drainTimeout()).toNanos());
            runs.endWaiting(Outcome.RETURNED, run -> true);
            log.info("The worker is draining, with {} runs", runs.listed().size());
        }
    }

    /** Leaves, and waits no longer for handlers or for Kafka. */
    void hurry() {
        leave();
        deadline = clock.now;
    }

    private void enter(State next, long until) {
        state = next;
        deadline = until;
        heartbeatAt = clock.now;
    }

    private void answerArrivals() {
        if (state != State.ONLINE && offered != null) {
            offered = null;
            declined = true;
        }
        if ((offered == null && direct.isEmpty()) || (state == State.ONLINE && awaitsClock())) {
            return;
        }
        direct.forEach(this::answer);
        direct.clear();
        if (offered != null) {
            for (Offer offer : offered) {
                if (offer.run() == null) {
                    outbox.add(Field.UNDECODABLE, offer.undecodable(), clock.now);
                } else {
                    answer(offer.run());
                }
            }
            offered = null;
            answers = outbox.hurry();
        }
    }

    private boolean awaitsClock() {
        return clock.isUnsure()
                && (direct.stream().anyMatch(run -> run.startBy != null)
                        || (offered != null
                                && offered.stream()
                                        .anyMatch(offer -> offer.run() != null && offer.run().startBy != null)));
    }

    private void answer(Run run) {
        if (runs.knows(run)) {
            return;
        }
        Lane lane = lanes.getOrDefault(run.handler, lanes.get(Registration.FALLBACK));
        Ending refusal = refusal(run, lane);
        if (refusal == null) {
            runs.add(run, lane);
        } else {
            runs.report(run, null, refusal);
        }
    }

    /** Why the run ends before it is claimed, if it does. */
    private Ending refusal(Run run, Lane lane) {
        if (isCancelled(run)) {
            return Ending.of(Outcome.CANCELLED);
        } else if (state != State.ONLINE) {
            return Ending.of(Outcome.RETURNED);
        } else if (run.hasScript) {
            return Ending.of(
                    Outcome.NO_HANDLER,
                    "the job has a script, and worker " + config.id()
                            + " runs none; start tickline worker --allow-scripts");
        } else if (lane == null) {
            return Ending.of(
                    Outcome.NO_HANDLER, "worker " + config.id() + " has no handler named \"" + run.handler + "\"");
        } else if (clock.hasExpired(run)) {
            return Ending.of(Outcome.EXPIRED);
        }
        boolean mayGoElsewhere = run.movable || (!run.direct && run.routingKey == null);
        boolean wouldWaitLong = lane.queueRoom() == 0 || runs.slots.hasStuckDeliveryOf(run.key);
        return mayGoElsewhere && wouldWaitLong ? Ending.of(Outcome.BUSY) : null;
    }

    private boolean isCancelled(Run run) {
        Integer last = cancels.get(run.key);
        return last != null && run.delivery <= last;
    }

    private Capacity capacity() {
        Map<String, Long> limited = new LinkedHashMap<>();
        lanes.forEach((name, lane) -> {
            if (lane.isLimited()) {
                limited.put(name, lane.wanted(config.concurrency(), clock.now));
            }
        });
        return new Capacity(
                runs.wanted(), limited, runs.demand.isClogged() ? List.of() : partitions, runs.demand.isFull());
    }

    /** Brings the next heartbeat forward, if the last has become misleading. */
    private void announceCapacity() {
        if (capacity().differsMuchFrom(told)) {
            heartbeatAt = Math.min(heartbeatAt, toldAt + BEATS_APART);
        }
    }

    private JsonObject heartbeat() {
        told = capacity();
        toldAt = clock.now;
        heartbeatAt = clock.now + Limits.bounded(config.grace()).toNanos() / 5;
        saidOffline = state == State.OFFLINE;
        return new JsonObject()
                .put("at", clock.wall)
                .put("state", state.name().toLowerCase(Locale.ROOT))
                .raw("handlers", JsonObject.strings(lanes.keySet()))
                .put("concurrency", config.concurrency())
                .raw(
                        "runs",
                        JsonObject.array(
                                runs.listed(), run -> run.run.id().toJson().toString()))
                .put("grace_ms", Limits.bounded(config.grace()).toMillis())
                .put("host", config.host())
                .put("client", "tickline-java/" + VERSION)
                .put("stuck", runs.stuck())
                .put("clock_wanted", !saidOffline && clock.ask())
                .put("clock_offset_ms", clock.offsetMs())
                .raw("capacity", told.toJson().toString());
    }
}
