package tickline.internal;

import static tickline.internal.Nanos.MILLI;
import static tickline.internal.Nanos.NEVER;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.TimeoutException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes records from the line's group, one claim at a time.
 *
 * <p>Kafka's Java client hands out records in the middle of a cooperative rebalance, and then refuses to commit until
 * it has been polled to the rebalance's end. So a claim may have to span polls. If one of them takes partitions away,
 * the claim is committed in the callback, before their next owner can read them.
 */
final class Intake implements ConsumerRebalanceListener {
    private static final Logger log = LoggerFactory.getLogger(Intake.class);
    /** A poll returns as soon as there are records. This bounds how late a drain is noticed. */
    private static final Duration POLL = Duration.ofMillis(100);
    /** A worker that wants no records still polls this often, to serve rebalances. */
    private static final long POLL_EVERY = 100 * MILLI;

    private static final Duration REBALANCE_STEP = Duration.ofMillis(10);
    private static final Duration COMMIT = Duration.ofSeconds(5);

    private final Consumer<byte[], byte[]> consumer;
    private final Monitor monitor;
    /** Records that have been fetched and not yet offered. They are dropped with their partitions. */
    private final Map<TopicPartition, Deque<ConsumerRecord<byte[], byte[]>>> fetched = new HashMap<>();
    /** The offsets of the claim that is under way. */
    private final Map<TopicPartition, OffsetAndMetadata> uncommitted = new HashMap<>();

    private boolean paused;
    private long polledAt;

    Intake(Consumer<byte[], byte[]> consumer, Monitor monitor) {
        this.consumer = consumer;
        this.monitor = monitor;
    }

    /** Ends the claim that it has begun before it obeys a drain, and then leaves the group. */
    void run(String topic) throws InterruptedException {
        try (consumer) {
            consumer.subscribe(List.of(topic), this);
            while (awaitRoom()) {
                int room = monitor.read(Engine::room);
                if (room > 0 && fetched.isEmpty()) {
                    poll(POLL, false);
                    room = monitor.read(Engine::room);
                } else if (monitor.now() >= polledAt + POLL_EVERY) {
                    poll(Duration.ZERO, true);
                }
                if (room > 0 && !fetched.isEmpty()) {
                    claim(room);
                }
            }
        } finally {
            monitor.update(Engine::intakeClosed);
        }
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        if (paused) {
            consumer.pause(partitions);
        }
        announce(List.of());
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        if (!uncommitted.isEmpty() && !monitor.isClosed()) {
            tryToCommit();
        }
        onPartitionsLost(partitions);
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        if (partitions.stream().anyMatch(uncommitted::containsKey)) {
            drop("the worker has lost their partitions");
        }
        partitions.forEach(fetched::remove);
        announce(partitions);
    }

    /** Waits until the worker wants records or a poll is due. Returns false once it is leaving. */
    private boolean awaitRoom() throws InterruptedException {
        long pollAt = polledAt + POLL_EVERY;
        return monitor.sleepUntil(engine -> engine.state() != Engine.State.ONLINE || engine.room() > 0 ? 0 : pollAt)
                && monitor.read(Engine::state) == Engine.State.ONLINE;
    }

    private void poll(Duration timeout, boolean pause) throws InterruptedException {
        if (pause && !paused) {
            consumer.pause(consumer.assignment());
        } else if (paused && !pause) {
            consumer.resume(consumer.paused());
        }
        paused = pause;
        ConsumerRecords<byte[], byte[]> records = ConsumerRecords.empty();
        try {
            records = consumer.poll(timeout);
        } catch (AuthenticationException e) {
            // As when a token's provider is down. The client has logged it, and its heartbeats resume only on a rejoin.
            consumer.enforceRebalance();
            Thread.sleep(POLL.toMillis());
        }
        polledAt = monitor.now();
        for (TopicPartition partition : records.partitions()) {
            fetched.computeIfAbsent(partition, unused -> new ArrayDeque<>()).addAll(records.records(partition));
        }
    }

    private void claim(int room) throws InterruptedException {
        List<ConsumerRecord<byte[], byte[]>> records = takeOldest(room);
        List<Offer> offers = records.stream().map(Offer::of).toList();
        monitor.update(engine -> engine.offer(offers));
        if (!monitor.sleepUntil(engine -> engine.claim() == Engine.Claim.PENDING ? NEVER : 0)
                || monitor.read(Engine::claim) == Engine.Claim.DECLINED) {
            return;
        }
        for (ConsumerRecord<byte[], byte[]> record : records) {
            uncommitted.put(
                    new TopicPartition(record.topic(), record.partition()), new OffsetAndMetadata(record.offset() + 1));
        }
        while (!uncommitted.isEmpty() && !monitor.isClosed()) {
            if (!tryToCommit()) {
                poll(REBALANCE_STEP, true);
            }
        }
    }

    /** Merges the partitions by their records' times, and keeps each one's order. */
    private List<ConsumerRecord<byte[], byte[]>> takeOldest(int most) {
        Queue<Deque<ConsumerRecord<byte[], byte[]>>> partitions = new PriorityQueue<>(
                Comparator.comparingLong(records -> records.getFirst().timestamp()));
        partitions.addAll(fetched.values());
        List<ConsumerRecord<byte[], byte[]>> taken = new ArrayList<>();
        while (taken.size() < most && !partitions.isEmpty()) {
            Deque<ConsumerRecord<byte[], byte[]>> oldest = partitions.remove();
            taken.add(oldest.removeFirst());
            if (!oldest.isEmpty()) {
                partitions.add(oldest);
            }
        }
        fetched.values().removeIf(Deque::isEmpty);
        return taken;
    }

    /** Returns false if the claim is still open. */
    private boolean tryToCommit() {
        try {
            consumer.commitSync(Map.copyOf(uncommitted), COMMIT);
        } catch (RebalanceInProgressException | TimeoutException e) {
            return false;
        } catch (KafkaException e) {
            drop(e.toString());
            return true;
        }
        uncommitted.clear();
        monitor.update(engine -> engine.committed(true));
        return true;
    }

    private void drop(String why) {
        log.warn("Dropping runs that could not be claimed, and will come again: {}", why);
        uncommitted.clear();
        monitor.update(engine -> engine.committed(false));
    }

    private void announce(Collection<TopicPartition> leaving) {
        List<Integer> owned = consumer.assignment().stream()
                .filter(partition -> !leaving.contains(partition))
                .map(TopicPartition::partition)
                .sorted()
                .toList();
        monitor.update(engine -> engine.assigned(owned));
    }
}
