package tickline.internal;

import static tickline.internal.Nanos.NEVER;

import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.ToLongFunction;

/**
 * The engine behind its lock. Whichever thread has news runs the engine itself, so a run passes through no queue on
 * its way to its handler.
 */
final class Monitor {
    /** A thread that sleeps until a moment that the engine names. */
    private final class Sleeper {
        final Condition wake = lock.newCondition();
        final ToLongFunction<Engine> moment;
        long until;

        Sleeper(ToLongFunction<Engine> moment) {
            this.moment = moment;
        }
    }

    private final ReentrantLock lock = new ReentrantLock();
    private final long origin = System.nanoTime();
    private final Engine engine;
    private final List<Sleeper> sleepers = new ArrayList<>();
    private List<Runnable> deferred = new ArrayList<>();
    private volatile boolean closed;

    Monitor(Engine engine) {
        this.engine = engine;
    }

    /** From inside the engine: does this once the lock is free. */
    void defer(Runnable action) {
        deferred.add(action);
    }

    void update(Consumer<Engine> change) {
        apply(locked -> {
            change.accept(locked);
            return null;
        });
    }

    <T> T apply(Function<Engine, T> change) {
        List<Runnable> actions = List.of();
        lock.lock();
        try {
            engine.setTime(now(), Instant.now());
            T answer = change.apply(engine);
            engine.advance();
            for (Sleeper sleeper : sleepers) {
                if (sleeper.moment.applyAsLong(engine) < sleeper.until) {
                    sleeper.wake.signal();
                }
            }
            if (!deferred.isEmpty()) {
                actions = deferred;
                deferred = new ArrayList<>();
            }
            return answer;
        } finally {
            lock.unlock();
            actions.forEach(Runnable::run);
        }
    }

    /** Asks without changing anything. */
    <T> T read(Function<Engine, T> question) {
        lock.lock();
        try {
            return question.apply(engine);
        } finally {
            lock.unlock();
        }
    }

    /** Sleeps until the moment, which other threads' news may move. Returns false if the monitor is closed. */
    boolean sleepUntil(ToLongFunction<Engine> moment) throws InterruptedException {
        Sleeper sleeper = new Sleeper(moment);
        lock.lock();
        try {
            sleepers.add(sleeper);
            while (!closed) {
                sleeper.until = moment.applyAsLong(engine);
                long left = sleeper.until - now();
                if (left <= 0) {
                    return true;
                } else if (sleeper.until == NEVER) {
                    sleeper.wake.await();
                } else {
                    sleeper.wake.awaitNanos(left);
                }
            }
            return false;
        } finally {
            sleepers.remove(sleeper);
            lock.unlock();
        }
    }

    long now() {
        return System.nanoTime() - origin;
    }

    boolean isClosed() {
        return closed;
    }

    /** Ends every sleep, for good. */
    void close() {
        lock.lock();
        try {
            closed = true;
            sleepers.forEach(sleeper -> sleeper.wake.signal());
        } finally {
            lock.unlock();
        }
    }
}
