package tickline.internal;

import java.lang.reflect.Type;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import java.util.stream.Stream;
import tickline.Context;
import tickline.Failure;
import tickline.Handler;
import tickline.JsonCodec;
import tickline.Outcome;
import tickline.StopReason;
import tickline.internal.Completion.Subtask;

/** One call of a handler: what it knows, what it has said, and whether it has been told to stop. */
public final class RunContext implements Context {
    private static final ThreadLocal<RunContext> CURRENT = new ThreadLocal<>();
    private static final long ASK_AGAIN_SECONDS = 3;

    /** A result that is JSON already. */
    private record Encoded(String json) {}

    final Run run;
    boolean capturesLogs;

    private final String worker;
    private final JsonCodec codec;
    private final Link link;
    private final RunLog log;
    private final AtomicReference<JsonObject> progress = new AtomicReference<>();

    /** Keeps checkpoints and chunks in order, if a handler has several threads. */
    private final ReentrantLock sending = new ReentrantLock();

    private final FanOut fanOut = new FanOut();
    private volatile String checkpoint;
    private volatile String reduce;

    /** Guards the three fields below, so that an interrupt reaches this handler and never the thread's next. */
    private final ReentrantLock stopping = new ReentrantLock();

    private Thread interruptible;
    private volatile StopReason stopReason;
    private volatile boolean committed;

    private Throwable thrown;
    private boolean inTransaction;

    public RunContext(Run run, String worker, JsonCodec codec, Link link) {
        this.run = run;
        this.worker = worker;
        this.codec = codec;
        this.link = link;
        this.log = new RunLog(run.logBytes);
        this.checkpoint = run.checkpoint;
    }

    public static RunContext current() {
        return CURRENT.get();
    }

    /** Calls the handler on this thread. It throws nothing, and leaves the thread uninterrupted. */
    public Ending call(Handler.Body handler) {
        String result = null;
        CURRENT.set(this);
        setInterruptible(Thread.currentThread());
        try {
            throwIfStopped();
            result = encode(handler.call(this));
        } catch (Throwable e) {
            thrown = e;
        } finally {
            setInterruptible(null);
            CURRENT.remove();
        }
        // A handler that was interrupted may return with its work half done, so only a commit proves success then.
        if (stopReason != null && !(committed && thrown == null)) {
            return Ending.stopped(stopReason, run);
        }
        return thrown == null ? succeeded(result) : failed(thrown);
    }

    /** What the handler threw, or null. */
    public Throwable thrown() {
        return thrown;
    }

    /** The first reason stays. */
    public void stop(StopReason reason) {
        stopping.lock();
        try {
            if (stopReason == null) {
                stopReason = reason;
                if (interruptible != null) {
                    interruptible.interrupt();
                }
            }
        } finally {
            stopping.unlock();
        }
    }

    /** The handler's work is to be stored with its key, so all that it emits must be kept. */
    public void beginTransaction() {
        if (inTransaction) {
            throw Failure.permanent("a run has one exactly-once transaction, and this is its second");
        }
        inTransaction = true;
        keepSubtasks();
    }

    public void keepSubtasks() {
        locked(() -> {
            fanOut.keepOrRefuse();
            return null;
        });
    }

    /** Throws if the handler has been told to stop. Otherwise no later stop interrupts it. */
    public void beginCommit() {
        setInterruptible(null);
        throwIfStopped();
    }

    public void endCommit() {
        committed = true;
    }

    /** What a duplicate would need, given the handler's result. Null if it has emitted too much to keep. */
    public Completion completion(String result) {
        List<Subtask> subtasks = locked(fanOut::kept);
        return subtasks == null ? null : new Completion(result, subtasks, reduce);
    }

    /** Says again what an earlier delivery said, and gives what the handler should return. */
    public Object replay(Completion earlier) {
        earlier.subtasks().forEach(this::add);
        reduce = earlier.reduce();
        return encoded(earlier.result());
    }

    public static Object encoded(String json) {
        return new Encoded(json);
    }

    /** The JSON of a handler's result, or null for none. */
    public String encode(Object result) {
        if (result instanceof Encoded encoded) {
            return encoded.json();
        }
        String json = result == null ? "null" : permanently("the result is not JSON", () -> codec.write(result));
        return json.equals("null") ? null : Limits.cutResult(json);
    }

    public String takeLog() {
        return log.take().stream().map(RunLog.Piece::text).reduce("", String::concat);
    }

    /** Gives the engine the log and the progress that it has not had. */
    void tellOutput(Engine engine, Held held, boolean isLast) {
        for (RunLog.Piece piece : isLast ? log.take() : log.takeIfDue()) {
            engine.tell(held, Outbox.Field.LOGS, piece.addTo(run.id().toJson()), false);
        }
        JsonObject latest = progress.getAndSet(null);
        if (latest != null) {
            engine.tell(held, Outbox.Field.PROGRESS, latest, false);
        }
    }

    JsonObject takeLastChunk() {
        return locked(() -> fanOut.takeChunk(run.id()));
    }

    @Override
    public String key() {
        return run.key;
    }

    @Override
    public String line() {
        return run.line;
    }

    @Override
    public String name() {
        return run.name;
    }

    @Override
    public String handler() {
        return run.handler;
    }

    @Override
    public Instant fireAt() {
        return run.fireAt;
    }

    @Override
    public int attempt() {
        return run.attempt;
    }

    @Override
    public int delivery() {
        return run.delivery;
    }

    @Override
    public OptionalInt shard() {
        return run.shard == null ? OptionalInt.empty() : OptionalInt.of(run.shard);
    }

    @Override
    public OptionalInt shards() {
        return run.shards == null ? OptionalInt.empty() : OptionalInt.of(run.shards);
    }

    @Override
    public Optional<String> routingKey() {
        return Optional.ofNullable(run.routingKey);
    }

    @Override
    public Optional<String> tenant() {
        return Optional.ofNullable(run.tenant);
    }

    @Override
    public int priority() {
        return run.priority;
    }

    @Override
    public Optional<Duration> timeout() {
        return Optional.ofNullable(run.timeout);
    }

    @Override
    public Optional<String> traceparent() {
        return Optional.ofNullable(run.traceparent);
    }

    @Override
    public String workerId() {
        return worker;
    }

    @Override
    public String rawPayload() {
        return run.payload;
    }

    @Override
    public Object payload(Type type) {
        String misfit = "the payload does not fit " + type.getTypeName();
        Object payload;
        try {
            payload = codec.read(run.payload, type);
        } catch (Exception e) {
            throw Failure.badPayload(misfit, e);
        }
        if (payload == null && !type.equals(Object.class)) {
            throw Failure.badPayload(misfit + ": the job has none; give it one, or take an Optional", null);
        }
        return payload;
    }

    @Override
    public Map<String, String> rawParents() {
        return Collections.unmodifiableMap(run.parents);
    }

    @Override
    public <T> Optional<T> parent(String job, Class<T> type) {
        return decode(
                "the result of " + job, run.parents.getOrDefault(job, run.parents.get(run.line + "/" + job)), type);
    }

    @Override
    public Map<String, String> parentStates() {
        return Collections.unmodifiableMap(run.parentStates);
    }

    @Override
    public <T> Optional<T> workflowPayload(Class<T> type) {
        return decode("the workflow's payload", run.workflowPayload, type);
    }

    @Override
    public void log(String line) {
        log.append(line.endsWith("\n") ? line : line + "\n");
    }

    @Override
    public void progress(long done, long total, String note) {
        progress.set(run.id()
                .toJson()
                .put("done", Math.max(0, done))
                .put("total", Math.max(0, total))
                .put("note", note == null ? null : Limits.cut(note, Limits.NOTE_BYTES)));
    }

    @Override
    public <T> Optional<T> checkpoint(Class<T> type) {
        return decode("the checkpoint", checkpoint, type);
    }

    @Override
    public void saveCheckpoint(Object value) {
        String json = permanently(
                "cannot save the checkpoint", () -> Limits.requireJson("it", codec.write(value), Limits.VALUE_BYTES));
        await(locked(() -> {
            checkpoint = json;
            return link.checkpoint(run.id().toJson().raw("value", json));
        }));
    }

    @Override
    public void emit(String handler, Object payload) {
        add(permanently(
                "cannot emit a subtask",
                () -> new Subtask(
                        Limits.requireName("a handler's name", handler), Limits.requirePayload(codec.write(payload)))));
    }

    @Override
    public void reduceWith(String handler) {
        reduce = permanently("cannot reduce", () -> Limits.requireName("a handler's name", handler));
    }

    @Override
    public <T> Stream<T> results(Class<T> type) {
        if (run.shard != null) {
            throw Failure.permanent("only a reduce step can read subtasks' results");
        }
        // A page is fetched only when the one before it has been used up.
        record Cursor(int first, List<String> page) {}
        int total = shards().orElse(0);
        return Stream.iterate(new Cursor(0, List.of()), cursor -> cursor.first() < total, cursor -> {
                    int next = cursor.first() + cursor.page().size();
                    return new Cursor(next, next < total ? fetch(next) : List.of());
                })
                .flatMap(cursor -> {
                    List<T> page = new ArrayList<>();
                    for (String json : cursor.page()) {
                        page.add(decode("the result of subtask " + (cursor.first() + page.size()), json, type)
                                .orElse(null));
                    }
                    return page.stream();
                });
    }

    @Override
    public Optional<StopReason> stopReason() {
        return Optional.ofNullable(stopReason);
    }

    @Override
    public void throwIfStopped() {
        if (stopReason != null) {
            throw new CancellationException(
                    "the handler was told to stop: " + stopReason.name().toLowerCase(Locale.ROOT));
        }
    }

    private Ending succeeded(String result) {
        int count = locked(fanOut::count);
        return new Ending(
                Outcome.SUCCEEDED,
                null,
                null,
                result,
                count > 0 || reduce != null ? Integer.valueOf(count) : null,
                reduce);
    }

    private static Ending failed(Throwable error) {
        String text = Errors.describe(error);
        return Errors.failureIn(error)
                .map(failure ->
                        new Ending(failure.outcome(), text, failure.delay().orElse(null), null, null, null))
                .orElseGet(() -> Ending.of(error instanceof Error ? Outcome.PANICKED : Outcome.FAILED, text));
    }

    private void add(Subtask subtask) {
        Future<?> sent = locked(() -> fanOut.add(subtask) ? link.subtasks(fanOut.takeChunk(run.id())) : null);
        if (sent != null) {
            await(sent);
        }
    }

    private List<String> fetch(int first) {
        List<String> page = null;
        while (page == null) {
            page = await(link.results(first), ASK_AGAIN_SECONDS);
        }
        if (page.isEmpty()) {
            throw Failure.permanent("the subtasks' results are no longer kept; raise the line's retention");
        }
        return page;
    }

    private void await(Future<?> sent) {
        await(sent, Long.MAX_VALUE);
    }

    /** Null if the time is up. */
    private <T> T await(Future<T> answer, long seconds) {
        try {
            return answer.get(seconds, TimeUnit.SECONDS);
        } catch (TimeoutException e) {
            return null;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new CancellationException("the handler was interrupted");
        } catch (ExecutionException e) {
            throw new IllegalStateException(e.getCause());
        }
    }

    private <T> Optional<T> decode(String what, String json, Class<T> type) {
        return Optional.ofNullable(json).map(text -> {
            @SuppressWarnings("unchecked") // Class.cast would refuse the box of a primitive.
            T value = (T) permanently("cannot read " + what, () -> codec.read(text, type));
            return value;
        });
    }

    /** A retry would not help with what this refuses. */
    private static <T> T permanently(String what, Callable<T> conversion) {
        try {
            return conversion.call();
        } catch (Exception e) {
            throw Failure.permanent(what + ": " + e.getMessage(), e);
        }
    }

    private <T> T locked(Supplier<T> action) {
        sending.lock();
        try {
            return action.get();
        } finally {
            sending.unlock();
        }
    }

    private void setInterruptible(Thread thread) {
        stopping.lock();
        try {
            interruptible = thread;
            Thread.interrupted();
        } finally {
            stopping.unlock();
        }
    }
}
