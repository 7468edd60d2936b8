package tickline.system;

import static org.assertj.core.api.Assertions.assertThat;
import static tickline.rig.Rig.sql;

import com.mysql.cj.jdbc.MysqlDataSource;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.mariadb.jdbc.MariaDbDataSource;
import tickline.Failure;
import tickline.Handler;
import tickline.Outcome;
import tickline.StopReason;
import tickline.jdbc.ExactlyOnce;
import tickline.rig.Rig;
import tickline.testing.TestRun;

class ExactlyOnceTest {
    private static ExactlyOnce once;

    @BeforeAll
    static void connect() {
        MysqlDataSource source = new MysqlDataSource();
        source.setUrl(Rig.jdbcUrl());
        once = ExactlyOnce.on(source);
        sql("CREATE TABLE credits (name VARCHAR(100))");
    }

    private static void execute(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    /** Writes a row for its job, and then does the rest. */
    private static Handler credit(ExactlyOnce store, ExactlyOnce.Work rest) {
        return Handler.returning(ctx -> store.call(ctx, connection -> {
            execute(connection, "INSERT INTO credits VALUES ('" + ctx.name() + "')");
            return rest.call(connection);
        }));
    }

    private static TestRun run(String name) {
        return TestRun.of("once", name);
    }

    private static CompletableFuture<TestRun.Result> inBackground(TestRun run, Handler handler) {
        return CompletableFuture.supplyAsync(() -> run.call(handler), task -> new Thread(task).start());
    }

    private static int credits(String name) {
        return sql("SELECT 1 FROM credits WHERE name = ?", name).size();
    }

    @Test
    void ofManyDeliveriesAtOnceOneWritesAndAllGiveItsResult() throws SQLException {
        ExactlyOnce otherDriver = ExactlyOnce.on(new MariaDbDataSource(Rig.jdbcUrl("mariadb")));
        List<CompletableFuture<TestRun.Result>> calls = Stream.of(1, 2, 3, 4, 5, 6)
                .map(delivery -> inBackground(
                        run("race"), credit(delivery % 2 == 0 ? once : otherDriver, connection -> delivery)))
                .toList();
        assertThat(calls.stream().map(CompletableFuture::join).distinct())
                .singleElement()
                .matches(result -> result.result().isPresent());
        assertThat(credits("race")).isEqualTo(1);
    }

    @Test
    void aFailureAStopAndNothingToDoRollBackAndLeaveTheKeyFree() {
        TestRun stopped = run("undone");
        assertThat(List.of(
                        run("undone").call(credit(once, connection -> {
                            throw new SQLException("no");
                        })),
                        run("undone").call(credit(once, connection -> {
                            throw Failure.nothingToDo();
                        })),
                        stopped.call(credit(once, connection -> {
                            stopped.stop(StopReason.CANCELLED);
                            return null;
                        }))))
                .map(TestRun.Result::outcome)
                .containsExactly(Outcome.FAILED, Outcome.NOTHING_TO_DO, Outcome.CANCELLED);
        assertThat(credits("undone")).isZero();
        assertThat(run("undone").call(credit(once, connection -> null)).outcome())
                .isEqualTo(Outcome.SUCCEEDED);
        assertThat(credits("undone")).isEqualTo(1);
    }

    @Test
    void writesAfterASwallowedRollbackAreNotCommitted() {
        TestRun.Result result = run("swallowed").call(credit(once, connection -> {
            connection.rollback();
            execute(connection, "INSERT INTO credits VALUES ('swallowed')");
            return null;
        }));
        assertThat(result.error().orElseThrow()).contains("rolled the handler's transaction back");
        assertThat(credits("swallowed")).isZero();
    }

    @Test
    void aDuplicateOfAMapStepEmitsAllItsSubtasksAgain() {
        TestRun first = run("map");
        TestRun second = run("map");
        Handler map = credit(once, connection -> {
            Stream.iterate(0, index -> index < 30, index -> index + 1)
                    .forEach(index -> first.context().emit("h", index + "订".repeat(20_000)));
            first.context().reduceWith("total");
            return null;
        });
        first.call(map);
        second.call(map);
        assertThat(second.emitted()).hasSize(30).isEqualTo(first.emitted());
        assertThat(second.reduceHandler()).contains("total");
        assertThat(sql(
                        "SELECT part FROM tickline_idempotency WHERE run_key = ?",
                        first.context().key()))
                .hasSize(4);
    }

    @Test
    void aKeyThatAnotherSdkHasStoredIsAnsweredExactly() {
        TestRun run = run("foreign");
        String stored =
                "{\"result\":{\"n\": 123456789012345678901234567890},\"subtasks\":[{\"handler\":\"h\",\"payload\":null}],\"new\":1}";
        sql(
                "INSERT INTO tickline_idempotency VALUES (?, 0, 1, ?, UTC_TIMESTAMP())",
                run.context().key(),
                stored);
        assertThat(run.call(credit(once, connection -> 1)).result())
                .contains("{\"n\": 123456789012345678901234567890}");
        assertThat(run.emitted()).containsExactly(new TestRun.Subtask("h", "null"));
        assertThat(credits("foreign")).isZero();
    }

    @Test
    void aFrozenHandlerLosesItsKeyToTheNextDelivery() {
        CountDownLatch frozen = new CountDownLatch(1);
        CountDownLatch thaw = new CountDownLatch(1);
        CompletableFuture<TestRun.Result> first =
                inBackground(run("frozen"), credit(once.idleTimeout(Duration.ofSeconds(3)), connection -> {
                    frozen.countDown();
                    thaw.await();
                    return 1;
                }));
        Rig.await("the first delivery", () -> frozen.getCount() == 0 || first.isDone());
        assertThat(run("frozen").call(credit(once, connection -> 2)).result()).isEqualTo(Optional.of("2"));
        thaw.countDown();
        assertThat(first.join().error().orElseThrow()).contains("raise the idle timeout");
        assertThat(credits("frozen")).isEqualTo(1);
    }

    @Test
    void aConnectionThatIsLostAtTheCommitUsesNoAttempt() {
        TestRun.Result result = run("lost").call(credit(once, connection -> {
            sql("KILL " + value(connection, "CONNECTION_ID()"));
            return null;
        }));
        assertThat(result.outcome()).isEqualTo(Outcome.SNOOZED);
        assertThat(credits("lost")).isZero();
    }

    @Test
    void theSessionGetsItsOwnTimeoutsBack() throws SQLException {
        try (Connection kept = DriverManager.getConnection(Rig.jdbcUrl())) {
            execute(kept, "SET SESSION wait_timeout = 777");
            ExactlyOnce onOne = ExactlyOnce.using((work, afterwards) -> {
                synchronized (kept) {
                    Object result = work.call(kept);
                    afterwards.accept(kept);
                    return result;
                }
            });
            assertThat(run("timeouts")
                            .call(credit(onOne, connection -> value(connection, "@@wait_timeout")))
                            .result())
                    .contains("30");
            synchronized (kept) {
                assertThat(value(kept, "@@wait_timeout")).isEqualTo(777);
            }
        }
    }

    @Test
    void onlyKeysPastTheRetentionAreRemoved() {
        sql("INSERT INTO tickline_idempotency VALUES ('age/old', 0, 1, '{}', UTC_TIMESTAMP() - INTERVAL 721 HOUR), "
                + "('age/young', 0, 1, '{}', UTC_TIMESTAMP() - INTERVAL 719 HOUR)");
        once.removeExpired();
        assertThat(sql("SELECT run_key FROM tickline_idempotency WHERE run_key LIKE 'age/%'"))
                .containsExactly("age/young");
    }

    private static long value(Connection connection, String expression) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery("SELECT " + expression)) {
            row.next();
            return row.getLong(1);
        }
    }
}
