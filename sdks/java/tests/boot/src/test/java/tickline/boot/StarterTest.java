package tickline.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static tickline.rig.Rig.sql;

import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.springframework.aop.AfterReturningAdvice;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.SpringBootVersion;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;
import org.springframework.scheduling.annotation.Async;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import tickline.Context;
import tickline.Handler;
import tickline.Outcome;
import tickline.RunningWorker;
import tickline.jdbc.ExactlyOnce;
import tickline.jdbc.Job;
import tickline.jdbc.Jobs;
import tickline.rig.Rig;
import tickline.spring.TicklineHandler;
import tickline.spring.TicklineWorker;
import tickline.spring.TicklineWorkerCustomizer;
import tickline.testing.TestRun;

/** Run on Spring Boot 3.5 and on 4, with one jar of the starter. */
class StarterTest {
    @Configuration(proxyBeanMethods = false)
    @EnableAutoConfiguration
    static class Application {}

    record CloseOrder(long orderId, LocalDate dueOn) {}

    static class Orders {
        @Autowired
        Jobs jobs;

        @Autowired
        JdbcTemplate db;

        @Transactional
        void placeOrder(String name, CloseOrder order, boolean fails) {
            jobs.schedule(Job.named(name)
                    .handler("close")
                    .after(Duration.ZERO)
                    .payload(order)
                    .maxAttempts(2)
                    .backoff(Duration.ofMillis(100)));
            if (fails) {
                throw new IllegalStateException("out of stock");
            }
        }

        @TicklineHandler(value = "close", exactlyOnce = true)
        List<CloseOrder> close(Context ctx, CloseOrder job) throws IOException {
            db.update("INSERT INTO closed VALUES (?, ?)", job.orderId(), ctx.attempt());
            jobs.schedule(Job.named("mail-" + ctx.attempt())
                    .handler("mail")
                    .after(Duration.ZERO)
                    .payload(List.of(job)));
            if (ctx.attempt() == 1) {
                throw new IOException("a checked exception must roll back too");
            }
            return List.of(job);
        }

        @TicklineHandler(concurrency = 2, rate = 10)
        int mail(List<CloseOrder> orders) {
            return orders.get(0).dueOn().getYear();
        }
    }

    static class Slow {
        final CountDownLatch begun = new CountDownLatch(1);
        final CountDownLatch mayEnd = new CountDownLatch(1);

        @TicklineHandler(fixedDelay = "1s")
        void slow() throws InterruptedException {
            begun.countDown();
            mayEnd.await();
        }
    }

    static class Reports {
        @TicklineHandler(
                value = "report",
                job = "nightly",
                cron = "${report.cron}",
                zone = "Asia/Shanghai",
                timeout = "PT1M",
                tags = "money")
        void report() {}

        @TicklineHandler(fixedRate = "365d")
        void yearly() {}
    }

    static class TwoPayloads {
        @TicklineHandler
        void confused(String one, String other) {}
    }

    static class NoSchedule {
        @TicklineHandler(maxAttempts = 3)
        void hopeful() {}
    }

    static class AsyncMethod {
        @Async
        @TicklineHandler
        void hasty() {}
    }

    @Async
    static class AsyncType {
        @TicklineHandler
        void hasty() {}
    }

    private static ApplicationContextRunner application(String line, Class<?> bean) {
        return new ApplicationContextRunner()
                .withUserConfiguration(Application.class, bean)
                .withPropertyValues(
                        "spring.application.name=shop",
                        "spring.datasource.url=" + Rig.jdbcUrl(),
                        "spring.datasource.hikari.minimum-idle=0",
                        "tickline.line=" + line,
                        "tickline.topic-prefix=" + Rig.NAME,
                        "tickline.worker.fail-fast=false",
                        "tickline.kafka.brokers=" + Rig.BROKERS);
    }

    /** By reflection, because the classes differ between the versions. */
    private static String health(ApplicationContext context) throws ReflectiveOperationException {
        Object endpoint = context.getBean("healthEndpoint");
        Object health = endpoint.getClass()
                .getMethod("healthForPath", String[].class)
                .invoke(endpoint, (Object) new String[] {"tickline"});
        return health.getClass().getMethod("getStatus").invoke(health).toString();
    }

    @Test
    void thisModuleHasTheVersionThatItIsNamedFor() {
        assertThat(System.getProperty("basedir"))
                .endsWith("boot" + SpringBootVersion.getVersion().charAt(0));
    }

    @Test
    void jobsJoinTransactionsAndHandlersUseTheApplicationsMapperWithHealthAndMetrics() {
        sql("CREATE TABLE closed (id BIGINT, attempt INT)");
        application("orders", Orders.class)
                .withPropertyValues(
                        "spring.jackson.property-naming-strategy=SNAKE_CASE",
                        "tickline.kafka.properties.client.id=shop-7")
                .run(context -> {
                    CloseOrder order = new CloseOrder(42, LocalDate.of(2026, 12, 24));
                    assertThatThrownBy(() -> context.getBean(Orders.class).placeOrder("close-41", order, true))
                            .hasMessage("out of stock");
                    context.getBean(Orders.class).placeOrder("close-42", order, false);

                    assertThat(Rig.awaitRuns("orders", 2, "name, state, result"))
                            .containsExactly(
                                    "close-42 succeeded [{\"order_id\":42,\"due_on\":\"2026-12-24\"}]",
                                    "mail-2 succeeded 2026");
                    assertThat(sql("SELECT name FROM tickline_jobs WHERE line = 'orders'"))
                            .containsExactly("close-42", "mail-2");
                    assertThat(sql("SELECT * FROM closed")).containsExactly("42 2");
                    assertThat(context.getBean(JdbcTemplate.class)
                                    .queryForObject("SELECT @@wait_timeout = @@GLOBAL.wait_timeout", Boolean.class))
                            .isTrue();

                    assertThat(health(context)).isEqualTo("UP");
                    MeterRegistry meters = context.getBean(MeterRegistry.class);
                    assertThat(Stream.of("failed", "succeeded")
                                    .map(outcome -> meters.get("tickline.handler")
                                            .tags("handler", "close", "outcome", outcome)
                                            .timer()
                                            .count()))
                            .containsExactly(1L, 1L);
                    assertThat(meters.get("tickline.handlers.running")
                                    .tag("line", "orders")
                                    .gauge()
                                    .value())
                            .isZero();
                    String group = Rig.NAME + ".line.orders.workers";
                    assertThat(Rig.kafka()
                                    .describeConsumerGroups(List.of(group))
                                    .all()
                                    .get()
                                    .get(group)
                                    .members())
                            .singleElement()
                            .matches(member -> member.clientId().equals("shop-7"));

                    context.getBean(TicklineWorker.class).worker().orElseThrow().close();
                    assertThat(health(context)).isEqualTo("OUT_OF_SERVICE");
                });
    }

    @Test
    void closingTheContextWaitsForARunningHandler() {
        application("slow", Slow.class).run(context -> {
            Slow slow = context.getBean(Slow.class);
            RunningWorker worker =
                    context.getBean(TicklineWorker.class).worker().orElseThrow();
            Rig.await("the declared job to run", () -> slow.begun.getCount() == 0);
            CompletableFuture<Void> closed =
                    CompletableFuture.runAsync(context::close, task -> new Thread(task).start());
            Rig.await("the drain", () -> worker.status().state() == RunningWorker.State.DRAINING);
            assertThat(closed).isNotDone();
            slow.mayEnd.countDown();
            closed.join();
            assertThat(worker.status().state()).isEqualTo(RunningWorker.State.STOPPED);
            assertThat(Rig.awaitRuns("slow", 1, "state, worker")).containsExactly("succeeded " + worker.id());
        });
    }

    @Test
    void replicasKeepDeclaredJobsInStepAndLeaveAPauseAndOthersJobsAlone() {
        sql(
                "INSERT INTO tickline_jobs (line, name, handler, managed_by) VALUES "
                        + "('reports', 'removed', 'h', 'spring:shop'), ('reports', 'by-hand', 'h', NULL), ('reports', 'in-git', 'h', 'git')");
        ApplicationContextRunner reports = application("reports", Reports.class);
        String select =
                "SELECT name, handler, schedule, dialect, timezone, timeout, tags, overlap, paused + 0 FROM tickline_jobs WHERE line = 'reports' ORDER BY name";

        // A customizer runs just before the jobs are written.
        CyclicBarrier together = new CyclicBarrier(3);
        ApplicationContextRunner replica = reports.withPropertyValues("report.cron=0 0 2 1 1 *")
                .withBean(TicklineWorkerCustomizer.class, () -> worker -> {
                    try {
                        together.await(3, TimeUnit.MINUTES);
                    } catch (Exception e) {
                        throw new IllegalStateException(e);
                    }
                });
        Stream.generate(() -> CompletableFuture.runAsync(
                        () -> replica.run(context -> assertThat(context).hasNotFailed()),
                        task -> new Thread(task).start()))
                .limit(3)
                .toList()
                .forEach(CompletableFuture::join);
        assertThat(sql(select))
                .containsExactly(
                        "by-hand h null null UTC null null allow 0",
                        "in-git h null null UTC null null allow 0",
                        "nightly report 0 0 2 1 1 * spring Asia/Shanghai 60s [\"money\"] skip 0",
                        "yearly yearly @every 31536000s null UTC null null skip 0");
        Rig.await(
                "both to be valid",
                () ->
                        sql("SELECT 1 FROM tickline_jobs WHERE line = 'reports' AND state = 'scheduled' AND schedule IS NOT NULL")
                                        .size()
                                == 2);

        sql("UPDATE tickline_jobs SET paused = TRUE WHERE line = 'reports' AND name = 'nightly'");
        reports.withPropertyValues("report.cron=@yearly")
                .run(context -> assertThat(context).hasNotFailed());
        assertThat(sql(select)).contains("nightly report @yearly null Asia/Shanghai 60s [\"money\"] skip 1");

        reports.withPropertyValues("report.cron=@yearly", "spring.application.name=rival")
                .run(context ->
                        assertThat(context).getFailure().hasStackTraceContaining("nightly is managed by spring:shop"));

        reports.withPropertyValues("report.cron=-")
                .run(context -> assertThat(context).hasNotFailed());
        assertThat(sql("SELECT name FROM tickline_jobs WHERE line = 'reports' ORDER BY name"))
                .containsExactly("by-hand", "in-git", "yearly");
    }

    @Test
    void aMistakeStopsTheStartAndSaysWhere() {
        application("wrong", NoSchedule.class)
                .run(context -> assertThat(context)
                        .getFailure()
                        .hasStackTraceContaining("[maxAttempts] can only describe a declared job"));
        application("wrong", TwoPayloads.class)
                .run(context -> assertThat(context)
                        .getFailure()
                        .hasStackTraceContaining(
                                "TwoPayloads.confused: it may take a tickline.Context and one payload"));
        application("wrong", Reports.class)
                .withPropertyValues("report.cron=0 2 * * *")
                .run(context -> assertThat(context)
                        .getFailure()
                        .hasStackTraceContaining("Reports.report: Cron expression must consist of 6 fields"));
        application("wrong", Reports.class)
                .withPropertyValues("tickline.kafka.brokers=")
                .run(context -> assertThat(context).getFailure().hasStackTraceContaining("set tickline.kafka.brokers"));
        assertThat(sql("SELECT name FROM tickline_jobs WHERE line = 'wrong'")).isEmpty();
    }

    @Test
    void theWorkersVariablesHoldWhereNoPropertyIsSet() {
        application("tuned", Orders.class)
                .withInitializer(context -> {
                    StandardEnvironment environment = new StandardEnvironment() {
                        @Override
                        public Map<String, Object> getSystemEnvironment() {
                            return Map.of(
                                    "TICKLINE_CONCURRENCY",
                                    "7",
                                    "TICKLINE_DRAIN_TIMEOUT",
                                    "5m",
                                    "TICKLINE_GRACE",
                                    "1m");
                        }
                    };
                    environment.merge(context.getEnvironment());
                    context.setEnvironment(environment);
                })
                .withPropertyValues("tickline.worker.grace=20s")
                .withBean(
                        TicklineWorkerCustomizer.class,
                        () -> worker -> assertThat(worker)
                                .extracting("concurrency", "drainTimeout", "grace")
                                .containsExactly(7, Duration.ofMinutes(5), Duration.ofSeconds(20)))
                .run(context -> assertThat(context.getBean(TicklineWorker.class).worker())
                        .isPresent());
    }

    @Test
    void anAsyncHandlerStopsTheStart() {
        for (Class<?> bean : List.of(AsyncMethod.class, AsyncType.class)) {
            application("hasty", bean)
                    .run(context -> assertThat(context).getFailure().hasStackTraceContaining("remove @Async"));
        }
    }

    @Test
    void aPooledConnectionThatIsLostAtTheCommitUsesNoAttemptButAHandlersOwnErrorDoes() {
        application("lost", Orders.class)
                .withPropertyValues("tickline.worker.enabled=false")
                .run(context -> {
                    ExactlyOnce spring = context.getBean(ExactlyOnce.class);
                    JdbcTemplate db = context.getBean(JdbcTemplate.class);
                    ExactlyOnce.Work killedAtCommit = connection -> {
                        String kill = "KILL " + db.queryForObject("SELECT CONNECTION_ID()", Long.class);
                        TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                            @Override
                            public void beforeCommit(boolean readOnly) {
                                sql(kill);
                            }
                        });
                        return null;
                    };
                    ExactlyOnce.Work throwing = connection -> {
                        throw new SQLException("Connection is closed");
                    };
                    assertThat(outcome(spring, "at", killedAtCommit)).isEqualTo(Outcome.SNOOZED);
                    assertThat(outcome(spring, "own", throwing)).isEqualTo(Outcome.FAILED);

                    ExactlyOnce plain = ExactlyOnce.on(context.getBean(DataSource.class));
                    ExactlyOnce.Work closing = connection -> {
                        connection.close();
                        return null;
                    };
                    assertThat(outcome(plain, "closed", closing)).isEqualTo(Outcome.FAILED);

                    ExactlyOnce doomed = ExactlyOnce.on(killedAfterCommit(context.getBean(DataSource.class)));
                    assertThat(outcome(doomed, "after", StarterTest::doom)).isEqualTo(Outcome.SNOOZED);
                    assertThat(outcome(plain, "after", throwing)).isEqualTo(Outcome.SUCCEEDED);
                });
    }

    private static Outcome outcome(ExactlyOnce once, String name, ExactlyOnce.Work work) {
        return TestRun.of("lost", name)
                .call(Handler.returning(ctx -> once.call(ctx, work)))
                .outcome();
    }

    private static Object doom(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            return statement.execute("SET @doomed = CONNECTION_ID()");
        }
    }

    /** Kills a session that {@link #doom} has marked, once it has committed. */
    private static DataSource killedAfterCommit(DataSource pool) {
        return new DelegatingDataSource(pool) {
            @Override
            public Connection getConnection() throws SQLException {
                Connection connection = super.getConnection();
                JdbcTemplate session = new JdbcTemplate(new SingleConnectionDataSource(connection, true));
                ProxyFactory proxy = new ProxyFactory(connection);
                proxy.addAdvice((AfterReturningAdvice) (result, method, arguments, target) -> {
                    if (method.getName().equals("commit")) {
                        session.queryForList("SELECT @doomed FROM DUAL WHERE @doomed", Long.class)
                                .forEach(id -> sql("KILL " + id));
                    }
                });
                return (Connection) proxy.getProxy();
            }
        };
    }

    @Test
    void anApplicationCanScheduleWithNoWorkerEvenIfItsPoolDoesNotCommit() {
        application("front", Orders.class)
                .withPropertyValues(
                        "tickline.worker.enabled=false",
                        "tickline.kafka.brokers=",
                        "spring.datasource.hikari.auto-commit=false")
                .run(context -> {
                    assertThat(context).doesNotHaveBean(TicklineWorker.class);
                    context.getBean(Jobs.class)
                            .schedule(Job.named("close-42").handler("close").after(Duration.ofMinutes(30)));
                    assertThat(sql("SELECT name FROM tickline_jobs WHERE line = 'front'"))
                            .containsExactly("close-42");
                });
    }
}
