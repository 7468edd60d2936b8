package tickline.system;

import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static tickline.rig.Rig.sql;

import java.math.BigInteger;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import tickline.TicklineException;
import tickline.jdbc.Job;
import tickline.jdbc.Jobs;
import tickline.jdbc.When;
import tickline.rig.Rig;

class JobsTest {
    private static final String LINE = "jobs";
    private static final Instant LATER = Instant.parse("2999-11-03T08:30:00.001Z");

    private static Connection connect() throws SQLException {
        return DriverManager.getConnection(Rig.jdbcUrl());
    }

    private static Job job(String name) {
        return Job.named(name).handler("h").at(LATER);
    }

    private static String row(String name, String columns) {
        return String.join(
                "\n", sql("SELECT " + columns + " FROM tickline_jobs WHERE line = ? AND name = ?", LINE, name));
    }

    @Test
    void aJobCommitsOrRollsBackWithItsTransaction() throws SQLException {
        try (Connection connection = connect()) {
            connection.setAutoCommit(false);
            Jobs.on(connection, LINE).schedule(job("undone"));
            connection.rollback();
            Jobs.on(connection, LINE).schedule(job("done"));
            assertThat(row("done", "name")).isEmpty();
            connection.commit();
        }
        assertThat(row("done", "name") + row("undone", "name")).isEqualTo("done");
    }

    @ParameterizedTest
    @ValueSource(strings = {"mysql", "mariadb"})
    void noZoneOfTheJvmTheDriverOrTheSessionShiftsATime(String driver) throws SQLException {
        assertThat(ZoneId.systemDefault().getId() + " " + sql("SELECT @@time_zone"))
                .isEqualTo("America/Los_Angeles [+08:00]");
        // In the hour that Los Angeles repeats.
        Instant start = Instant.parse("2036-11-02T09:30:00.250Z");
        long before = Long.parseLong(sql("SELECT UNIX_TIMESTAMP()").get(0));
        try (Connection connection = DriverManager.getConnection(Rig.jdbcUrl(driver))) {
            Jobs.on(connection, LINE)
                    .scheduleAll(List.of(
                            job(driver + "-at").at(LATER.minusNanos(999)),
                            job(driver + "-after").after(ofMinutes(30)),
                            job(driver + "-cron")
                                    .schedule("@daily")
                                    .startsAt(start)
                                    .endsAt(start.plusSeconds(60))));
        }
        long after = Long.parseLong(sql("SELECT UNIX_TIMESTAMP()").get(0));
        assertThat(row(driver + "-at", "run_at_ms, run_at")).isEqualTo(LATER.toEpochMilli() + " null");
        assertThat(Long.parseLong(row(driver + "-after", "run_at_ms DIV 1000 - 1800")))
                .isBetween(before, after);
        assertThat(row(driver + "-cron", "UNIX_TIMESTAMP(starts_at), UNIX_TIMESTAMP(ends_at)"))
                .isEqualTo(start.getEpochSecond() + ".250 " + (start.getEpochSecond() + 60) + ".250");
    }

    @Test
    void everyColumnCanBeSetAndSchedulingAgainResetsAllButThePauseAndTheManager() throws SQLException {
        Job full = Job.named("full")
                .handler("h")
                .payload(Map.of("n", BigInteger.TEN.pow(30)))
                .schedule("0 0 2 * * *")
                .timezone(ZoneOffset.of("+05:30"))
                .dialect(Job.Dialect.SPRING)
                .startsAt(Instant.parse("2036-01-01T00:00:00Z"))
                .endsAt(Instant.parse("2037-01-01T00:00:00Z"))
                .calendar("bank")
                .dayOff(Job.DayOff.NEXT)
                .workingDay(-1)
                .jitter(Duration.ofNanos(1))
                .timeout(ofMinutes(2))
                .maxAttempts(3)
                .backoff(Duration.ofMillis(1500))
                .expiresAfter(ofSeconds(9))
                .misfire(Job.Misfire.CATCH_UP)
                .overlap(Job.Overlap.QUEUE)
                .routingKey("r")
                .priority(-7)
                .tenant("店'7")
                .dependsOn("a", "other/\"b\"")
                .runIf(Job.RunIf.ANY_FAILED)
                .script("true")
                .paused(true)
                .description("d")
                .owner("o")
                .tags("x", "y")
                .deadline(ofSeconds(60))
                .alertAfter(4)
                .metrics(true)
                .managedBy("m");
        List<String> columns = sql(
                "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'tickline_jobs' "
                        + "AND extra NOT LIKE '%INVISIBLE%' AND column_name NOT IN ('line', 'name', 'state', 'error', 'next_fire_at')");
        try (Connection connection = connect()) {
            Jobs jobs = Jobs.on(connection, LINE);
            jobs.scheduleAll(List.of(
                    full,
                    Job.named("bare").handler("bare"),
                    job("sharded").shards(4),
                    job("all").broadcast(true)));
            assertThat(columns.stream().filter(column -> row("full", column).equals(row("bare", column))))
                    .containsExactlyInAnyOrder("run_at", "run_at_ms", "shards", "broadcast");
            assertThat(row("sharded", "shards") + row("all", "broadcast + 0")).isEqualTo("41");
            assertThat(row(
                            "full",
                            "payload, timezone, jitter, timeout, backoff, misfire, run_if, tenant, depends_on, tags"))
                    .isEqualTo("{\"n\":1" + "0".repeat(30) + "} GMT+05:30 1ms 120s 1500ms catch_up any_failed 店'7 "
                            + "[\"a\",\"other/\\\"b\\\"\"] [\"x\",\"y\"]");

            jobs.schedule(Job.named("full").handler("bare"));
            assertThat(columns.stream().filter(column -> !row("full", column).equals(row("bare", column))))
                    .containsExactlyInAnyOrder("paused", "managed_by");
        }
    }

    @Test
    void aJobIsMovedAndCancelledAndBothTellWhetherItWasThere() throws SQLException {
        sql(
                "INSERT INTO tickline_jobs (line, name, handler, run_at, priority) VALUES (?, 'moved', 'h', '2037-01-01', 5)",
                LINE);
        try (Connection connection = connect()) {
            Jobs jobs = Jobs.on(connection, LINE);
            assertThat(jobs.reschedule("moved", When.at(LATER))).isTrue();
            assertThat(jobs.reschedule("moved", When.at(LATER))).isTrue();
            assertThat(row("moved", "run_at, run_at_ms, priority")).isEqualTo("null " + LATER.toEpochMilli() + " 5");
            assertThat(jobs.reschedule("moved", When.schedule("@yearly"))).isTrue();
            assertThat(row("moved", "run_at_ms, schedule")).isEqualTo("null @yearly");
            assertThat(jobs.line("elsewhere").cancel("moved")).isFalse();
            assertThat(jobs.cancel("moved")).isTrue();
            assertThat(jobs.cancel("moved")).isFalse();
            assertThat(jobs.reschedule("moved", When.after(ofMinutes(1)))).isFalse();
        }
    }

    @Test
    void manyUnlikeJobsAreWrittenAndCancelledAtOnce() throws SQLException {
        List<Job> many = IntStream.range(0, 1100)
                .mapToObj(index -> index % 2 == 0
                        ? job("many-" + index).priority(1)
                        : job("many-" + index).maxAttempts(3))
                .toList();
        try (Connection connection = connect()) {
            // Uncommitted, so that the scanner has no work with them.
            connection.setAutoCommit(false);
            Jobs jobs = Jobs.on(connection, "many");
            jobs.scheduleAll(many);
            try (var statement = connection.createStatement();
                    var sums = statement.executeQuery(
                            "SELECT SUM(priority), SUM(max_attempts) FROM tickline_jobs WHERE line = 'many'")) {
                assertThat(sums.next()).isTrue();
                assertThat(List.of(sums.getInt(1), sums.getInt(2))).containsExactly(550, 2200);
            }
            assertThat(jobs.cancelAll(many.stream().skip(1).map(Job::name).toList()))
                    .isEqualTo(1099);
            connection.rollback();
        }
    }

    @Test
    void aTeamsViewServesInPlaceOfTheTable() throws SQLException {
        sql("CREATE VIEW `team view` AS SELECT * FROM tickline_jobs WHERE line = 'jobs' WITH CHECK OPTION");
        try (Connection connection = connect()) {
            connection.setCatalog("mysql");
            Jobs jobs = Jobs.on(connection, LINE).table(Rig.NAME, "team view");
            jobs.scheduleAll(List.of(job("viewed").maxAttempts(4).priority(2), job("viewed-too")));
            jobs.schedule(job("viewed").priority(3));
            assertThat(row("viewed", "max_attempts, priority") + row("viewed-too", "max_attempts"))
                    .isEqualTo("1 31");
            assertThatThrownBy(() -> jobs.line("other").schedule(job("viewed"))).hasMessageContaining("CHECK OPTION");
            assertThatThrownBy(() -> Jobs.on(connection, LINE).cancel("x"))
                    .hasMessageContaining("run tickline migrate");
        }
    }

    @Test
    void whatIsPastALimitIsRefusedByName() throws SQLException {
        try (Connection connection = connect()) {
            Jobs jobs = Jobs.on(connection, LINE);
            assertThatThrownBy(() ->
                            jobs.scheduleAll(List.of(job("a-good"), job("big").payload("x".repeat(300_000)))))
                    .hasMessageContaining("over the limit of 256 KiB");
            assertThat(row("a-good", "name")).isEmpty();
            assertThatThrownBy(() -> jobs.schedule(Job.named("lame"))).hasMessageContaining("has no handler");
            assertThatThrownBy(() -> job("old").at(Instant.ofEpochMilli(1_800_000_000)))
                    .hasMessageContaining("March 1973");
            assertThatThrownBy(() -> job("never").after(Duration.ofSeconds(Long.MAX_VALUE)))
                    .hasMessageContaining("9999");
            assertThatThrownBy(() -> job("far").endsAt(LATER)).hasMessageContaining("2038");
            assertThatThrownBy(() -> jobs.schedule(job("none").maxAttempts(0)))
                    .isInstanceOf(TicklineException.class)
                    .hasMessageContaining("max_attempts_is_at_least_1");
        }
    }
}
