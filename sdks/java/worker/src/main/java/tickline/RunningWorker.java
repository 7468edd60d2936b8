package tickline;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** A worker that has been {@linkplain Worker#start started}. It keeps the JVM alive until it has ended. */
public interface RunningWorker extends AutoCloseable {
    enum State {
        /** Kafka answers, but the line has no job yet. */
        WAITING_FOR_TOPICS,
        ONLINE,
        /** Kafka has not answered yet, or has taken no report for as long as the worker's grace. */
        DISCONNECTED,
        DRAINING,
        STOPPED,
        FAILED
    }

    /**
     * What the worker is doing.
     *
     * @param running handlers that are at work, the stuck included
     * @param waiting runs that wait in the worker for their turn
     * @param stuck handlers that were told to stop and have not
     */
    record Status(State state, int running, int waiting, int stuck) {}

    /** Its name in the history: the host, the process id and a random part. */
    String id();

    Status status();

    /** Takes no more runs, waits for handlers up to the drain timeout, and hands the rest back. Gives {@link #ended}. */
    CompletableFuture<Void> drain();

    /** As {@link #drain}, but it stops the handlers at once. */
    CompletableFuture<Void> drainNow();

    /**
     * Done when the worker has left, also on an operator's request. It has a {@link TicklineException} if the worker
     * could not go on, or left with results that Kafka had not taken.
     */
    CompletableFuture<Void> ended();

    /** Waits until the worker has {@linkplain #ended ended}. */
    default void join() {
        try {
            ended().join();
        } catch (CompletionException e) {
            throw new TicklineException(e.getCause().getMessage(), e.getCause().getCause());
        }
    }

    /** Drains, and waits for that. */
    @Override
    default void close() {
        var unused = drain();
        join();
    }
}
