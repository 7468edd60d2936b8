package tickline.conformance;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import tickline.Context;
import tickline.Outcome;
import tickline.Worker;

/** Writes the lines of tests/chaos/journal.rs. Each is one unbuffered write, so it survives a SIGKILL. */
final class ChaosJournal implements Worker.Listener {
    private final ObjectMapper json = new ObjectMapper();
    /** The deliveries that have reached the handler, until the worker has heard of their end. */
    private final Set<Context> called = ConcurrentHashMap.newKeySet();
    /** Not a channel, which an interrupt of one handler would close for all. */
    private FileOutputStream file;

    private long calls;

    /** Returns the call's number. */
    synchronized long start(Context ctx, int revision) throws IOException {
        if (file == null) {
            file = new FileOutputStream(new File("journals/java", ctx.workerId()), true);
        }
        called.add(ctx);
        write(
                "start",
                ++calls,
                ctx.key(),
                ctx.line() + "/" + ctx.name(),
                ctx.fireAt().toEpochMilli(),
                ctx.handler(),
                ctx.shard().isPresent() ? Integer.toString(ctx.shard().getAsInt()) : "-",
                ctx.attempt(),
                ctx.delivery(),
                revision,
                ctx.priority(),
                ctx.tenant().orElse("-"));
        return calls;
    }

    void note(String what, long call, Chaos.Checkpoint checkpoint) throws IOException {
        write(what, call, json.writeValueAsString(checkpoint));
    }

    /** Only a listener hears of a duplicate that the worker answers from its memory. */
    @Override
    public synchronized void ended(Context ctx, Outcome outcome, Duration took) {
        if (!called.remove(ctx) && outcome == Outcome.SUCCEEDED) {
            write("recalled", ++calls, ctx.key(), ctx.delivery());
        }
    }

    synchronized void write(String what, long call, Object... fields) {
        StringBuilder line = new StringBuilder(what + "\t" + call + "\t" + System.currentTimeMillis());
        for (Object field : fields) {
            line.append('\t').append(field);
        }
        try {
            file.write(line.append('\n').toString().getBytes(UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException("cannot write the journal", e);
        }
    }
}
