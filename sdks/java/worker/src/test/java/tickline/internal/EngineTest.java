package tickline.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static tickline.internal.World.START;
import static tickline.internal.World.handler;
import static tickline.internal.World.run;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class EngineTest {
    @Test
    void whateverHappensInWhateverOrderTheRulesHoldAndEveryRunGetsOneEnd() {
        for (int seed = 0; seed < 200; seed++) {
            try {
                live(new Random(seed));
            } catch (AssertionError | RuntimeException e) {
                throw new AssertionError("with the seed " + seed, e);
            }
        }
    }

    private static void live(Random random) {
        World world = new World(3, handler("free"), handler("limited", 1, Duration.ofMillis(30), 2));
        List<Delivery> given = new ArrayList<>();
        for (int step = 0; step < 200; step++) {
            Run run = run(
                    "key" + random.nextInt(12),
                    step,
                    List.of("free", "free", "limited", "absent").get(random.nextInt(4)));
            run.routingKey = random.nextInt(3) == 0 ? "route" + random.nextInt(2) : null;
            run.timeout = random.nextInt(4) == 0 ? Duration.ofMillis(50) : null;
            run.startBy = random.nextInt(8) == 0 ? START.plusNanos(world.now).plusMillis(100) : null;
            run.priority = random.nextInt(3);
            run.movable = random.nextBoolean();
            switch (random.nextInt(12)) {
                case 0, 1, 2 -> {
                    if (world.offer(run)) {
                        given.add(run.id());
                    }
                }
                case 3 -> {
                    world.control(List.of(), run, null);
                    given.add(run.id());
                }
                case 4 -> world.control(List.of(new Delivery(run.key, random.nextInt(step + 1))), null, null);
                case 5, 6 -> world.acknowledge();
                case 7, 8 -> world.commit(random.nextInt(8) > 0);
                case 9 -> world.pass(random.nextInt(400));
                default -> {
                    if (!world.running.isEmpty()) {
                        world.end(world.running.get(random.nextInt(world.running.size())));
                    }
                }
            }
        }
        world.tell(Engine::leave);
        world.tell(Engine::intakeClosed);
        for (int turn = 0; turn < 30 && !world.engine.hasLeft(); turn++) {
            world.work(2);
            world.pass(100);
        }
        assertThat(world.engine.hasLeft()).isTrue();
        assertThat(world.lastHeartbeat().get("state").asText()).isEqualTo("offline");
        assertThat(given).allMatch(run -> world.outcomes.containsKey(run) || world.dropped.contains(run));
        assertThat(world.everStarted).noneMatch(held -> world.dropped.contains(held.run.id()));
    }

    @Test
    void aRateGivesItsBurstAndThenItsPace() {
        World world = new World(1000, handler("h", Integer.MAX_VALUE, Duration.ofMillis(10), 5));
        world.offer(IntStream.range(0, 120)
                .mapToObj(index -> run("k" + index, 1, "h"))
                .toArray(Run[]::new));
        world.work(1);
        assertThat(world.running).hasSize(5);
        world.work(1005);
        assertThat(world.running).hasSize(105);
    }

    @Test
    void aStalledKafkaIsNotTakenForABacklog() {
        World world = new World(1, handler("h"));
        Run[] runs = {run("first", 1, "h"), run("second", 1, "h")};
        runs[1].movable = true;
        world.offer(runs);
        world.pass(5000);
        world.work(550);
        assertThat(world.outcomes).isEmpty();
        world.work(300);
        assertThat(world.outcomes.get(runs[1].id())).isEqualTo("busy");
        assertThat(world.lastHeartbeat().at("/capacity/full").asBoolean()).isTrue();
    }

    @Test
    void behindQuickHandlersTheWorkerClaimsAheadAndAfterwardsItDoesNot() {
        World world = new World(2, handler("h"));
        for (int index = 0; index < 50; index++) {
            world.offer(run("k" + index, 1, "h"));
            world.work(1);
            world.end(world.running.get(0));
        }
        assertThat(world.engine.room()).isEqualTo(52);
        world.pass(2000);
        assertThat(world.engine.room()).isEqualTo(2);
    }

    @Test
    void aWrongClockIsCorrectedAndASlowAnswerIsNotTakenForOne() {
        World world = new World(1, handler("h"));
        world.pass(30_000);
        world.control(List.of(), null, new Control.ClockAnswer(START, START.plusMillis(5)));
        world.work(2100);
        assertThat(world.lastHeartbeat().get("clock_offset_ms").asLong()).isZero();

        world.control(
                List.of(),
                null,
                new Control.ClockAnswer(
                        START.plusNanos(world.now), START.plusNanos(world.now).minusSeconds(120)));
        Run late = run("late by this host's clock", 1, "h");
        late.startBy = START;
        world.offer(late);
        world.work(2100);
        assertThat(world.lastHeartbeat().get("clock_offset_ms").asLong()).isEqualTo(120_000);
        assertThat(world.running).hasSize(1);
    }

    @Test
    void largeNewsIsSpreadOverRecordsThatKafkaTakes() {
        World world = new World(1, handler("h"));
        JsonObject item = new JsonObject().put("text", "订\"".repeat(20_000));
        world.tell(engine -> IntStream.range(0, 30).forEach(index -> engine.outbox.add(Outbox.Field.LOGS, item, 0)));
        world.work(1);
        assertThat(world.recordSizes).hasSizeGreaterThan(4).allMatch(bytes -> bytes < Limits.RECORD_BYTES);
    }
}
