package tickline.internal;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.errors.TimeoutException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads all of the control topic, in no group. */
final class ControlReader {
    private static final Logger log = LoggerFactory.getLogger(ControlReader.class);
    private static final Duration POLL = Duration.ofMillis(250);
    private static final Duration ASK = Duration.ofSeconds(2);

    private final KafkaConsumer<byte[], byte[]> consumer;
    private final String topic;
    private final String worker;
    private final Monitor monitor;
    private final Consumer<Control.Page> pages;
    /** Where each partition ended when the worker began, until it has been read that far. */
    private Map<TopicPartition, Long> oldUpTo;

    ControlReader(
            KafkaConsumer<byte[], byte[]> consumer,
            String topic,
            String worker,
            Monitor monitor,
            Consumer<Control.Page> pages) {
        this.consumer = consumer;
        this.topic = topic;
        this.worker = worker;
        this.monitor = monitor;
        this.pages = pages;
    }

    /** Reads some of what was there before the worker, and tells whether that was the last of it. */
    boolean catchUp() {
        try {
            if (oldUpTo == null) {
                followPartitions();
                oldUpTo = new HashMap<>(consumer.endOffsets(consumer.assignment(), ASK));
            }
            oldUpTo.entrySet().removeIf(end -> consumer.position(end.getKey(), ASK) >= end.getValue());
            if (oldUpTo.isEmpty()) {
                return true;
            }
            read();
        } catch (TimeoutException e) {
            log.debug("Kafka has not answered yet", e);
        }
        return false;
    }

    void run() throws InterruptedException {
        while (!monitor.isClosed()) {
            try {
                step();
            } catch (AuthenticationException e) {
                // As when a token's provider is down. The client has logged it.
                Thread.sleep(POLL.toMillis());
            }
        }
    }

    private void step() throws InterruptedException {
        try {
            followPartitions();
        } catch (TimeoutException e) {
            log.debug("Kafka has not answered yet", e);
        }
        if (consumer.assignment().isEmpty()) {
            Thread.sleep(POLL.toMillis());
        } else {
            read();
        }
    }

    /** The client answers from its cache. A topic that is deleted loses its positions here, and so is read anew. */
    private void followPartitions() {
        Set<TopicPartition> partitions = consumer.partitionsFor(topic, ASK).stream()
                .map(info -> new TopicPartition(topic, info.partition()))
                .collect(Collectors.toSet());
        if (!partitions.equals(consumer.assignment())) {
            consumer.assign(partitions);
        }
    }

    private void read() {
        List<Consumer<Engine>> orders = new ArrayList<>();
        for (ConsumerRecord<byte[], byte[]> record : consumer.poll(POLL)) {
            Control message;
            try {
                message = JsonReader.read(Offer.valueOf(record), Control::read);
            } catch (IllegalArgumentException e) {
                log.warn("Ignoring the unreadable control message at {}: {}", record.offset(), e.getMessage());
                continue;
            }
            if (message.worker() != null && !message.worker().equals(worker)) {
                continue;
            }
            if (message.run() != null) {
                Offer.withHeaders(message.run(), record.headers());
            }
            if (message.results() != null) {
                pages.accept(message.results());
            }
            boolean isOld = record.offset() < oldUpTo.getOrDefault(new TopicPartition(topic, record.partition()), 0L);
            orders.add(engine -> engine.obey(message, isOld));
        }
        if (!orders.isEmpty()) {
            monitor.update(engine -> orders.forEach(order -> order.accept(engine)));
        }
    }
}
