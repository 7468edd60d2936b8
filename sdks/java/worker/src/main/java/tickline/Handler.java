package tickline;

import java.time.Duration;
import java.util.Objects;

/**
 * The code for a handler's name, and its limits within one worker. It is immutable.
 *
 * <pre>{@code
 * Handler.of(Sms.class, gateway::send).concurrency(4).rate(20, Duration.ofSeconds(1))
 * Handler.returning(Page.class, (ctx, page) -> countWords(page))
 * }</pre>
 */
public final class Handler {
    /** Takes a payload. */
    @FunctionalInterface
    public interface Action<P> {
        void run(Context ctx, P payload) throws Exception;
    }

    /** Takes a payload, and returns the run's result, or null for none. */
    @FunctionalInterface
    public interface Function<P> {
        Object call(Context ctx, P payload) throws Exception;
    }

    /** Takes the context alone. */
    @FunctionalInterface
    public interface Task {
        void run(Context ctx) throws Exception;
    }

    /** Takes the context alone, and returns the run's result, or null for none. */
    @FunctionalInterface
    public interface Body {
        Object call(Context ctx) throws Exception;
    }

    private final Body body;
    final int concurrency;
    final Duration interval;
    final int burst;

    private Handler(Body body, int concurrency, Duration interval, int burst) {
        this.body = Objects.requireNonNull(body);
        this.concurrency = concurrency;
        this.interval = interval;
        this.burst = burst;
    }

    public static <P> Handler of(Class<P> payloadType, Action<P> action) {
        return of(ctx -> action.run(ctx, ctx.payload(payloadType)));
    }

    public static Handler of(Task task) {
        return returning(ctx -> {
            task.run(ctx);
            return null;
        });
    }

    public static <P> Handler returning(Class<P> payloadType, Function<P> function) {
        return returning(ctx -> function.call(ctx, ctx.payload(payloadType)));
    }

    public static Handler returning(Body body) {
        return new Handler(body, Integer.MAX_VALUE, Duration.ZERO, 1);
    }

    /** At most this many at once. A run that waits for its handler's limits takes none of the worker's slots. */
    public Handler concurrency(int runs) {
        return new Handler(body, Worker.positive("a handler's concurrency", runs), interval, burst);
    }

    /** At most this many starts in that time, evenly spaced. */
    public Handler rate(int starts, Duration per) {
        if (per.isNegative() || per.isZero()) {
            throw new IllegalArgumentException("the period of a handler's rate must be more than zero, not " + per);
        }
        return new Handler(body, concurrency, per.dividedBy(Worker.positive("a handler's rate", starts)), burst);
    }

    /** With a rate: how many may start at once after a quiet time. The default is 1. */
    public Handler burst(int starts) {
        return new Handler(body, concurrency, interval, Worker.positive("a handler's burst", starts));
    }

    /** Internal: it is public only for the SDK's other packages, and may change in any release. */
    public Body body() {
        return body;
    }
}
