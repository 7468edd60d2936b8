package tickline.internal;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import tickline.internal.Held.Phase;

/** Which waiting run goes next: slots, handlers' limits, routing keys, and one delivery of a key at a time. */
final class Slots {
    private static final int MOST_WAITING = 2048;
    private static final int MOST_TO_HAND_BACK = 1024;
    private static final int MOST_WAITING_BYTES = 32 << 20;

    final int concurrency;
    final List<Lane> lanes;
    /** Runs join both queues as they arrive, so no two wait for each other. A queue's first run has its turn. */
    private final Map<String, Deque<Held>> byKey = new HashMap<>();

    private final Map<String, Deque<Held>> byRoutingKey = new HashMap<>();
    private int waiting;
    private long waitingBytes;
    private int granted;
    private int starting;

    Slots(int concurrency, List<Lane> lanes) {
        this.concurrency = concurrency;
        this.lanes = lanes;
    }

    void add(Held held) {
        held.blockedBefore = held.lane.blockedFor;
        countWaiting(held, 1);
        byKey.computeIfAbsent(held.run.key, unused -> new ArrayDeque<>(1)).add(held);
        if (held.run.routingKey != null) {
            byRoutingKey
                    .computeIfAbsent(held.run.routingKey, unused -> new ArrayDeque<>(1))
                    .add(held);
        }
        readyIfItsTurn(held);
    }

    /** Gives a slot and a token to the best run that can start, if there is one. */
    Held grant(long now) {
        if (!hasFreeSlot() || waiting == 0) {
            return null;
        }
        Held best = null;
        for (Lane lane : lanes) {
            if (!lane.ready.isEmpty()
                    && lane.canStart(now)
                    && (best == null || Lane.BEST_FIRST.compare(lane.ready.first(), best) < 0)) {
                best = lane.ready.first();
            }
        }
        if (best != null) {
            best.lane.ready.pollFirst();
            best.lane.takeToken(now);
            best.phase = Phase.STARTING;
            countWaiting(best, -1);
            countGranted(best, 1);
            countStarting(best, 1);
        }
        return best;
    }

    void launch(Held held) {
        held.phase = Phase.RUNNING;
        countStarting(held, -1);
    }

    /** Frees all that the run holds or waits for. */
    void remove(Held held) {
        if (held.phase == Phase.WAITING) {
            held.lane.ready.remove(held);
            countWaiting(held, -1);
        } else {
            countGranted(held, -1);
            countStarting(held, held.phase == Phase.STARTING ? -1 : 0);
        }
        held.phase = Phase.GONE;
        Held nextOfKey = leave(byKey, held.run.key, held);
        Held nextOfRoute = held.run.routingKey == null ? null : leave(byRoutingKey, held.run.routingKey, held);
        readyIfItsTurn(nextOfKey);
        readyIfItsTurn(nextOfRoute);
    }

    /** Counts this time towards the waits. Returns the share of the slots that have handlers. */
    double passTime(long passed, long now) {
        double share = (double) handlers() / concurrency;
        for (Lane lane : lanes) {
            if (lane.waiting > 0) {
                double own = (double) (lane.granted - lane.starting) / lane.handler.concurrency();
                lane.blockedFor += lane.tokenWait(now) > 0 ? passed : (long) (passed * Math.max(share, own));
            }
        }
        return share;
    }

    boolean hasFreeSlot() {
        return granted < concurrency;
    }

    /** How many slots have a handler, as opposed to a claim that Kafka has yet to take. */
    int handlers() {
        return granted - starting;
    }

    int waiting() {
        return waiting;
    }

    boolean lacksOnlyASlot(Held held) {
        return held.run.routingKey == null && !held.lane.isLimited() && held.lane.ready.contains(held);
    }

    boolean hasStuckDeliveryOf(String key) {
        Deque<Held> deliveries = byKey.get(key);
        return deliveries != null && deliveries.getFirst().phase == Phase.STUCK;
    }

    /** How many more runs to take, if {@code ahead} of them may wait for a slot. */
    int room(int ahead, long now) {
        long slots = (long) concurrency + ahead - granted;
        long queues = 0;
        for (Lane lane : lanes) {
            slots -= lane.canStart(now) ? lane.ready.size() : 0;
            queues += lane.queueRoom();
        }
        return roomUpTo(Math.min(Math.min(slots, queues), MOST_WAITING - waiting));
    }

    /** How many more runs to take while the worker reads on only to hand them back. */
    int overflowRoom() {
        return roomUpTo(MOST_TO_HAND_BACK - waiting);
    }

    /** When a run that waits for nothing but a token gets it. */
    long nextTokenAt(long now) {
        long at = Nanos.NEVER;
        if (hasFreeSlot()) {
            for (Lane lane : lanes) {
                if (!lane.ready.isEmpty() && lane.hasSlot()) {
                    at = Math.min(at, now + lane.tokenWait(now));
                }
            }
        }
        return at;
    }

    private int roomUpTo(long runs) {
        return waitingBytes >= MOST_WAITING_BYTES ? 0 : (int) Math.max(0, runs);
    }

    private void readyIfItsTurn(Held held) {
        if (held != null
                && held.phase == Phase.WAITING
                && byKey.get(held.run.key).getFirst() == held
                && (held.run.routingKey == null
                        || byRoutingKey.get(held.run.routingKey).getFirst() == held)) {
            held.lane.ready.add(held);
        }
    }

    /** Returns the run that is first in the queue now. */
    private static Held leave(Map<String, Deque<Held>> queues, String key, Held held) {
        Deque<Held> queue = queues.get(key);
        queue.remove(held);
        if (queue.isEmpty()) {
            queues.remove(key);
        }
        return queue.peekFirst();
    }

    private void countWaiting(Held held, int change) {
        long bytes = change * held.weight();
        waiting += change;
        waitingBytes += bytes;
        held.lane.waiting += change;
        held.lane.waitingBytes += bytes;
    }

    private void countGranted(Held held, int change) {
        granted += change;
        held.lane.granted += change;
    }

    private void countStarting(Held held, int change) {
        starting += change;
        held.lane.starting += change;
    }
}
