package tickline.internal;

import java.util.ArrayList;
import java.util.List;
import tickline.Failure;
import tickline.internal.Completion.Subtask;

/** What a map step has emitted: the chunk that is filling, and a copy of all with which to answer a duplicate. */
final class FanOut {
    /** With one more payload of the largest size, a chunk still fits a record. */
    private static final int CHUNK_BYTES = 192 << 10;

    private final List<String> chunk = new ArrayList<>();
    private int chunkBytes;
    private int count;
    /** Null once they have outgrown the room. */
    private List<Subtask> kept = new ArrayList<>();

    private long room = 1 << 20;
    private boolean mustKeep;

    /** From now on, a subtask that cannot be kept is refused. */
    void keepOrRefuse() {
        room = 64 << 20;
        mustKeep = true;
    }

    /** Returns whether the chunk is full. */
    boolean add(Subtask subtask) {
        String json = subtask.toJson();
        int bytes = Limits.utf8Length(json) + 1;
        if (count >= Limits.SUBTASKS) {
            throw Failure.permanent("a step emits at most " + Limits.SUBTASKS + " subtasks");
        }
        if (mustKeep && bytes > room) {
            throw Failure.permanent("an exactly-once step emits at most 64 MiB of subtasks");
        }
        room -= bytes;
        if (room < 0) {
            kept = null;
        } else if (kept != null) {
            kept.add(subtask);
        }
        count++;
        chunk.add(json);
        chunkBytes += bytes;
        return chunkBytes >= CHUNK_BYTES;
    }

    /** The report of the subtasks that have not been reported, or null. */
    JsonObject takeChunk(Delivery step) {
        if (chunk.isEmpty()) {
            return null;
        }
        JsonObject report =
                step.toJson().put("first", count - chunk.size()).raw("items", JsonObject.array(chunk, item -> item));
        chunk.clear();
        chunkBytes = 0;
        return report;
    }

    int count() {
        return count;
    }

    /** All subtasks, or null if there were too many to keep. */
    List<Subtask> kept() {
        return kept == null ? null : List.copyOf(kept);
    }
}
