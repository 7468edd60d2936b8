package tickline.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static tickline.internal.Nanos.NEVER;

import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * Reports on their way to Kafka: in order, and each under the size limit. News gathers in the open batch while the one
 * before is in flight, so a resend overtakes nothing.
 */
final class Outbox {
    /** A report's fields, in the order in which Tickline applies them. */
    enum Field {
        QUEUED,
        STARTED,
        LOGS,
        PROGRESS,
        CHECKPOINTS,
        SUBTASKS,
        FINISHED,
        RESULTS_WANTED,
        UNDECODABLE,
        HEARTBEAT
    }

    /** Reports that are sent, and acknowledged, together. */
    static final class Batch {
        final List<byte[]> records = new ArrayList<>();
        final CompletableFuture<Void> acknowledged = new CompletableFuture<>();
        private long dueAt = NEVER;
        private int bytes;
        private int endings;
    }

    /** Covers a report's own names and the worker's id. */
    private static final int OVERHEAD = 2048;

    private static final int BACKLOG_BYTES = 4 << 20;

    private final String opening;
    private final Map<Field, ByteArrayOutputStream> report = new EnumMap<>(Field.class);
    private int reportBytes;
    private Batch open = new Batch();
    private Batch inFlight;

    Outbox(String worker) {
        opening = "{\"worker\":" + JsonObject.quote(worker);
    }

    /** Returns the item's batch, which is due by {@code dueAt}. */
    Batch add(Field field, JsonObject item, long dueAt) {
        byte[] bytes = item.toString().getBytes(UTF_8);
        if (OVERHEAD + reportBytes + bytes.length >= Limits.RECORD_BYTES) {
            closeReport();
        }
        ByteArrayOutputStream items = report.computeIfAbsent(field, unused -> new ByteArrayOutputStream(512));
        if (items.size() > 0) {
            items.write(',');
        }
        items.writeBytes(bytes);
        reportBytes += bytes.length + 1;
        open.bytes += bytes.length;
        open.endings += field == Field.FINISHED ? 1 : 0;
        open.dueAt = Math.min(open.dueAt, dueAt);
        return open;
    }

    /** Somebody waits for all that was added so far. Returns the last batch that has any of it, or null. */
    Batch hurry() {
        if (open.bytes == 0) {
            return inFlight;
        }
        open.dueAt = 0;
        return open;
    }

    long dueAt() {
        return open.dueAt;
    }

    boolean isSending() {
        return inFlight != null;
    }

    /** Puts the open batch in flight. */
    Batch seal() {
        closeReport();
        inFlight = open;
        open = new Batch();
        return inFlight;
    }

    void acknowledge() {
        inFlight.acknowledged.complete(null);
        inFlight = null;
    }

    boolean isEmpty() {
        return inFlight == null && open.bytes == 0;
    }

    boolean isBackedUp() {
        return open.bytes >= BACKLOG_BYTES;
    }

    /** How many runs have ended here without Kafka knowing. */
    int unreportedEndings() {
        return open.endings + (inFlight == null ? 0 : inFlight.endings);
    }

    private void closeReport() {
        if (report.isEmpty()) {
            return;
        }
        ByteArrayOutputStream record = new ByteArrayOutputStream(reportBytes + 256);
        record.writeBytes(opening.getBytes(UTF_8));
        report.forEach((field, items) -> {
            boolean isList = field != Field.HEARTBEAT;
            String name = field.name().toLowerCase(Locale.ROOT);
            record.writeBytes((",\"" + name + (isList ? "\":[" : "\":")).getBytes(UTF_8));
            record.writeBytes(items.toByteArray());
            if (isList) {
                record.write(']');
            }
        });
        record.write('}');
        open.records.add(record.toByteArray());
        report.clear();
        reportBytes = 0;
    }
}
