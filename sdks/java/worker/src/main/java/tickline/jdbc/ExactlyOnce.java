package tickline.jdbc;

import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import javax.sql.DataSource;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tickline.Context;
import tickline.Failure;
import tickline.Handler;
import tickline.TicklineException;
import tickline.internal.Completion;
import tickline.internal.Errors;
import tickline.internal.RunContext;

/**
 * Runs a handler in a transaction that also inserts its run's key into {@code tickline_idempotency}. Its writes to
 * InnoDB tables then happen exactly once, even if two workers have the run at the same moment. A duplicate is answered
 * with the stored result.
 *
 * <pre>{@code
 * ExactlyOnce once = ExactlyOnce.on(dataSource);
 * worker.handler("credit", once.handler(Long.class, (ctx, connection, account) -> credit(connection, account)));
 * }</pre>
 *
 * The handler must not commit, roll back or run DDL. Each running handler holds one connection.
 */
public final class ExactlyOnce {
    /** Makes the table, for a DBA who runs it by hand. */
    public static final String CREATE_TABLE = """
            CREATE TABLE IF NOT EXISTS tickline_idempotency (
              run_key VARCHAR(400) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
              part INT UNSIGNED NOT NULL,
              parts INT UNSIGNED NOT NULL DEFAULT 1,
              completion MEDIUMBLOB NULL,
              created_at DATETIME NOT NULL,
              PRIMARY KEY (run_key, part),
              KEY by_age (created_at)
            ) ENGINE = InnoDB ROW_FORMAT = DYNAMIC""";

    @FunctionalInterface
    public interface Action<P> {
        void run(Context ctx, Connection connection, P payload) throws Exception;
    }

    @FunctionalInterface
    public interface Work {
        /** Returns the run's result, or null for none. */
        Object call(Connection connection) throws Exception;
    }

    /** For a framework that manages transactions. */
    @FunctionalInterface
    public interface Transactions {
        /**
         * Calls {@code work} in a new transaction, which commits unless that throws. Then, however it ended, calls
         * {@code afterwards} with the same connection.
         */
        Object run(Work work, Consumer<Connection> afterwards) throws Exception;
    }

    private static final Logger log = LoggerFactory.getLogger(ExactlyOnce.class);
    private static final Duration SNOOZE = Duration.ofSeconds(2);
    private static final Duration SWEEP_EVERY = Duration.ofMinutes(1);
    private static final int SWEEP_ROWS = 200;

    private final Transactions transactions;
    private final long retentionSeconds;
    private final long idleSeconds;
    private final AtomicLong sweepAt = new AtomicLong(System.nanoTime());

    private ExactlyOnce(Transactions transactions, long retentionSeconds, long idleSeconds) {
        this.transactions = transactions;
        this.retentionSeconds = retentionSeconds;
        this.idleSeconds = idleSeconds;
    }

    /** Creates the table if it is missing. If it exists, SELECT, INSERT, UPDATE and DELETE on it are enough. */
    public static ExactlyOnce on(DataSource dataSource) {
        return using((work, afterwards) -> inTransaction(dataSource, work, afterwards));
    }

    /** As {@link #on}, with a framework's transactions. */
    public static ExactlyOnce using(Transactions transactions) {
        try {
            transactions.run(
                    connection -> {
                        new KeyTable(connection).createIfMissing();
                        return null;
                    },
                    connection -> {});
        } catch (Exception e) {
            throw new TicklineException(
                    "cannot use the table tickline_idempotency: " + e.getMessage()
                            + "; this user needs SELECT, INSERT, UPDATE "
                            + "and DELETE on it, and CREATE unless ExactlyOnce.CREATE_TABLE has been run",
                    e);
        }
        return new ExactlyOnce(transactions, Duration.ofDays(30).toSeconds(), 30);
    }

    /** How long a key is kept. The default is 30 days. Give all users of one table the same, as each removes keys. */
    public ExactlyOnce retention(Duration retention) {
        return new ExactlyOnce(transactions, seconds("retention", retention, Duration.ofDays(36_500)), idleSeconds);
    }

    /**
     * How long a transaction may go without a statement before MySQL ends it. This frees the key that a frozen worker
     * holds. The default is 30 s.
     */
    public ExactlyOnce idleTimeout(Duration timeout) {
        return new ExactlyOnce(transactions, retentionSeconds, seconds("idle timeout", timeout, Duration.ofDays(23)));
    }

    /** A handler whose writes through its connection happen exactly once. */
    public <P> Handler handler(Class<P> payloadType, Action<P> action) {
        return Handler.returning(
                payloadType,
                (ctx, payload) -> call(ctx, connection -> {
                    action.run(ctx, connection, payload);
                    return null;
                }));
    }

    /**
     * Calls the work with the run's key, unless a transaction has committed that key. Call it once in a run, on the
     * handler's thread. If MySQL is away, or the commit's fate is unknown, it throws a snooze, and the next delivery
     * finds out.
     *
     * @return an opaque stand-in for the work's result, which the handler should return
     */
    public Object call(Context ctx, Work work) throws Exception {
        if (!(ctx instanceof RunContext run)) {
            throw new IllegalArgumentException("the context must be a worker's or a TestRun's");
        }
        run.beginTransaction();
        sweepIfDue();
        Attempt attempt = new Attempt(run, Objects.requireNonNull(work));
        Object result;
        try {
            result = guarded(attempt::inTransaction);
        } catch (Exception e) {
            throw attempt.explain(e);
        }
        run.endCommit();
        return attempt.earlier == null ? result : run.replay(Completion.fromBytes(attempt.earlier));
    }

    /** Removes the keys that are past the retention, and tells how many rows went. Handlers do this once a minute. */
    public long removeExpired() {
        try {
            long removed = 0;
            int rows;
            do {
                rows = (Integer) guarded(connection -> {
                    KeyTable table = new KeyTable(connection);
                    int deleted = 0;
                    for (KeyTable.Part part : table.olderThan(retentionSeconds, SWEEP_ROWS)) {
                        deleted += table.delete(part);
                    }
                    return deleted;
                });
                removed += rows;
            } while (rows > 0);
            return removed;
        } catch (Exception e) {
            throw new TicklineException("cannot remove old idempotency keys: " + e.getMessage(), e);
        }
    }

    /** In a transaction that MySQL ends if this process falls silent. */
    private Object guarded(Work work) throws Exception {
        return transactions.run(
                connection -> {
                    new KeyTable(connection).limitSilence(idleSeconds);
                    try {
                        return work.call(connection);
                    } finally {
                        // On a virtual thread, a pending interrupt would close the socket under the rollback.
                        Thread.interrupted();
                    }
                },
                connection -> {
                    try {
                        new KeyTable(connection).restoreTimeouts();
                    } catch (SQLException e) {
                        log.debug("Cannot restore a session's timeouts, so it is probably gone", e);
                    }
                });
    }

    private void sweepIfDue() {
        long due = sweepAt.get();
        if (System.nanoTime() - due >= 0 && sweepAt.compareAndSet(due, System.nanoTime() + SWEEP_EVERY.toNanos())) {
            Runnable sweep = () -> {
                try {
                    removeExpired();
                } catch (TicklineException e) {
                    log.warn("{}", e.getMessage());
                }
            };
            Thread thread = new Thread(sweep, "tickline-idempotency-sweep");
            thread.setDaemon(true);
            thread.start();
        }
    }

    private static Object inTransaction(DataSource dataSource, Work work, Consumer<Connection> afterwards)
            throws Exception {
        try (Connection connection = dataSource.getConnection()) {
            boolean autoCommit = connection.getAutoCommit();
            connection.setAutoCommit(false);
            Object result;
            try {
                result = work.call(connection);
                connection.commit();
            } catch (Throwable e) {
                try {
                    connection.rollback();
                    connection.setAutoCommit(autoCommit);
                } catch (SQLException unfinished) {
                    e.addSuppressed(unfinished);
                }
                throw e;
            } finally {
                afterwards.accept(connection);
            }
            connection.setAutoCommit(autoCommit);
            return result;
        }
    }

    private static long seconds(String what, Duration duration, Duration most) {
        if (duration.toSeconds() < 1) {
            throw new IllegalArgumentException("the " + what + " must be 1 s or more, not " + duration);
        }
        return Math.min(duration.toSeconds(), most.toSeconds());
    }

    /** One transaction, and how far it came. */
    private final class Attempt {
        private final RunContext run;
        private final Work work;
        private byte[] earlier;
        private boolean hasBegunWork;
        private boolean hasEndedWork;
        private boolean hasWrittenKey;
        private long began;

        Attempt(RunContext run, Work work) {
            this.run = run;
            this.work = work;
        }

        Object inTransaction(Connection connection) throws Exception {
            KeyTable table = new KeyTable(connection);
            earlier = table.lock(run.key());
            if (earlier != null) {
                return null;
            }
            began = System.nanoTime();
            hasBegunWork = true;
            String result = run.encode(work.call(connection));
            run.beginCommit();
            hasEndedWork = true;
            if (!table.complete(run.key(), run.completion(result).toBytes())) {
                throw new TicklineException(
                        "MySQL rolled the handler's transaction back, as after a deadlock; do not swallow such errors",
                        null);
            }
            hasWrittenKey = true;
            return RunContext.encoded(result);
        }

        Exception explain(Exception error) {
            if (!hasBegunWork) {
                return Failure.snooze(SNOOZE, "cannot lock the run's key in tickline_idempotency", error);
            }
            if (!hasEndedWork || Errors.chain(error).noneMatch(this::isLostConnection)) {
                return error;
            }
            if (System.nanoTime() - began >= Duration.ofSeconds(idleSeconds).toNanos()) {
                // This would happen on every delivery, so it uses an attempt.
                return new TicklineException(
                        "cannot commit; if the handler made no statement for " + idleSeconds
                                + " s, raise the idle timeout",
                        error);
            }
            return Failure.snooze(SNOOZE, "the connection was lost at the commit", error);
        }

        private boolean isLostConnection(Throwable error) {
            if (!(error instanceof SQLException sql)) {
                return false;
            }
            if (sql.getSQLState() != null) {
                return sql.getSQLState().startsWith("08");
            }
            // Hikari says only this of a connection that it has seen break, and Spring throws the rollback's error in
            // place of the commit's. Before the key is written, it may be the handler that closed the connection.
            return hasWrittenKey && "Connection is closed".equals(sql.getMessage());
        }
    }
}
