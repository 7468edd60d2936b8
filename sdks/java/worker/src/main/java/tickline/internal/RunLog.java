package tickline.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** What a handler has logged since the last report. Of a flood it holds no more than the start and end that are kept. */
final class RunLog {
    /** @param offset how many bytes were logged before it */
    record Piece(long offset, String text) {
        JsonObject addTo(JsonObject chunk) {
            long low = Math.min(offset, 0xFFFF_FFFFL);
            return chunk.put("offset", low)
                    .put("offset_excess", offset == low ? null : Long.valueOf(offset - low))
                    .put("text", text);
        }
    }

    /** Even with every byte escaped, a piece this long fits a record. */
    private static final int PIECE_BYTES = 64 << 10;
    /** The ledger writes a log's whole row for each piece, so a long one that grows slowly is sent less often. */
    private static final int SLOW_EVERY = 5;

    private final int kept;
    /** Unsent bytes from the part of the log that is always kept, and unsent bytes from its end. */
    private final ByteArrayOutputStream head = new ByteArrayOutputStream(0);

    private final ByteArrayOutputStream tail = new ByteArrayOutputStream(0);
    private long logged;
    private long sent;
    private int putOff;

    RunLog(long lineKeeps) {
        kept = (int) Math.max(Limits.VALUE_BYTES, Math.min(lineKeeps, 4 << 20));
    }

    synchronized void append(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        int split = tail.size() > 0
                ? 0
                : Limits.characterStart(bytes, (int) Math.max(0, Math.min(bytes.length, kept / 2 - logged)));
        head.write(bytes, 0, split);
        tail.write(bytes, split, bytes.length - split);
        logged += bytes.length;
        // Trimming copies, which is too much to do for each line.
        if (tail.size() > 2 * kept) {
            byte[] end = trimmedTail();
            tail.reset();
            tail.writeBytes(end);
        }
    }

    synchronized List<Piece> takeIfDue() {
        boolean canWait = logged > Limits.VALUE_BYTES && logged - sent < Math.min(logged, kept) / 16;
        return canWait && ++putOff < SLOW_EVERY ? List.of() : take();
    }

    synchronized List<Piece> take() {
        if (logged == sent) {
            return List.of();
        }
        List<Piece> pieces = new ArrayList<>();
        byte[] end = trimmedTail();
        split(head.toByteArray(), sent, pieces);
        split(end, logged - end.length, pieces);
        head.reset();
        tail.reset();
        sent = logged;
        putOff = 0;
        return pieces;
    }

    private byte[] trimmedTail() {
        byte[] bytes = tail.toByteArray();
        int excess = Math.max(0, bytes.length + head.size() - kept);
        return Arrays.copyOfRange(bytes, Limits.characterStart(bytes, excess), bytes.length);
    }

    private static void split(byte[] bytes, long offset, List<Piece> pieces) {
        int start = 0;
        while (start < bytes.length) {
            int end = Limits.characterStart(bytes, Math.min(bytes.length, start + PIECE_BYTES));
            pieces.add(new Piece(offset + start, new String(bytes, start, end - start, UTF_8)));
            start = end;
        }
    }
}
