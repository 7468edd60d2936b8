package tickline.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A record of the runs topic: a run, or else the report that it is none. */
record Offer(Run run, JsonObject undecodable) {
    private static final Logger log = LoggerFactory.getLogger(Offer.class);

    static Offer of(ConsumerRecord<byte[], byte[]> record) {
        byte[] value = valueOf(record);
        try {
            return new Offer(withHeaders(JsonReader.read(value, Run::read), record.headers()), null);
        } catch (IllegalArgumentException e) {
            String error = Limits.cut(String.valueOf(e.getMessage()), Limits.ERROR_BYTES);
            log.warn(
                    "Setting aside {}-{} at {}, which is no run: {}",
                    record.topic(),
                    record.partition(),
                    record.offset(),
                    error);
            return new Offer(
                    null,
                    new JsonObject()
                            .put("topic", record.topic())
                            .put("partition", record.partition())
                            .put("offset", record.offset())
                            .put("error", error)
                            .put("value", Limits.cut(new String(value, UTF_8), Limits.VALUE_BYTES)));
        }
    }

    static byte[] valueOf(ConsumerRecord<byte[], byte[]> record) {
        return record.value() == null ? new byte[0] : record.value();
    }

    static Run withHeaders(Run run, Headers headers) {
        Header trace = headers.lastHeader("traceparent");
        run.traceparent = trace == null || trace.value() == null ? null : new String(trace.value(), UTF_8);
        run.movable = headers.lastHeader("tickline-movable") != null;
        return run;
    }
}
