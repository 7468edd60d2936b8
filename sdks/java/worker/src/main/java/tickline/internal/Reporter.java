package tickline.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static tickline.internal.Nanos.NEVER;
import static tickline.internal.Nanos.SECOND;

import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.errors.RetriableException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tickline.TicklineException;

/** Writes the engine's reports to the events topic, each until it is acknowledged. */
final class Reporter implements AutoCloseable {
    private static final Logger log = LoggerFactory.getLogger(Reporter.class);

    private final KafkaSettings kafka;
    private final String worker;
    private final String topic;
    private final Monitor monitor;
    private Producer<byte[], byte[]> producer;
    private volatile long waitingSince = NEVER;
    private long warnedAt = NEVER;

    Reporter(KafkaSettings kafka, String worker, Monitor monitor) {
        this.kafka = kafka;
        this.worker = worker;
        this.topic = kafka.name("events");
        this.monitor = monitor;
        this.producer = new KafkaProducer<>(kafka.producer(worker));
    }

    void run() throws InterruptedException {
        while (monitor.sleepUntil(Engine::reportAt)) {
            Outbox.Batch batch = monitor.apply(Engine::takeReports);
            if (batch != null) {
                for (byte[] report : batch.records) {
                    if (!deliver(report)) {
                        return;
                    }
                }
                monitor.update(Engine::acknowledged);
            }
        }
    }

    /** For how long Kafka has left a report unacknowledged. */
    Duration waited() {
        return Duration.ofNanos(Math.max(0, monitor.now() - waitingSince));
    }

    @Override
    public void close() {
        producer.close(Duration.ZERO);
    }

    /** Returns false if the worker has ended first. */
    private boolean deliver(byte[] report) throws InterruptedException {
        waitingSince = monitor.now();
        Future<?> sent = null;
        while (!monitor.isClosed()) {
            try {
                if (sent == null) {
                    sent = producer.send(new ProducerRecord<>(topic, worker.getBytes(UTF_8), report));
                }
                sent.get(1, TimeUnit.SECONDS);
                if (warnedAt != NEVER) {
                    log.info("Reports reach Kafka again");
                }
                waitingSince = NEVER;
                warnedAt = NEVER;
                return true;
            } catch (TimeoutException e) {
                // The producer is still trying.
                if (waited().toSeconds() >= 5) {
                    warn("it does not answer");
                }
            } catch (ExecutionException | KafkaException e) {
                recover(e instanceof ExecutionException ? e.getCause() : e);
                sent = null;
            }
        }
        return false;
    }

    private void recover(Throwable error) throws InterruptedException {
        if (error instanceof RecordTooLargeException) {
            throw new TicklineException(
                    "Kafka refuses a report for its size; " + topic + " and the client must take records of 768 KiB",
                    error);
        }
        warn(kafka.describe(error));
        Thread.sleep(100);
        if (!(error instanceof RetriableException)) {
            // An idempotent producer may refuse everything after such an error.
            close();
            Thread.sleep(400);
            producer = new KafkaProducer<>(kafka.producer(worker));
        }
    }

    private void warn(String why) {
        if (warnedAt == NEVER || monitor.now() > warnedAt + 30 * SECOND) {
            warnedAt = monitor.now();
            log.warn("Cannot report to Kafka: {}. Handlers go on, and their results are kept until it takes them", why);
        }
    }
}
