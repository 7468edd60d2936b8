package tickline.internal;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import tickline.Outcome;
import tickline.StopReason;

/** An engine whose time, Kafka and handlers a test moves by hand. It checks the protocol's standing rules. */
final class World implements Engine.Effects {
    static final Instant START = Instant.parse("2026-12-24T18:00:00Z");
    private static final ObjectMapper JSON = new ObjectMapper();

    final Engine engine;
    final List<Held> running = new ArrayList<>();
    final List<Held> everStarted = new ArrayList<>();
    final Map<Delivery, String> outcomes = new LinkedHashMap<>();
    final Set<Delivery> dropped = new HashSet<>();
    final List<JsonNode> heartbeats = new ArrayList<>();
    final List<Integer> recordSizes = new ArrayList<>();
    long now;

    private final int slots;
    private final Set<Delivery> claimed = new HashSet<>();
    private final Set<Delivery> announced = new HashSet<>();
    private final Set<Delivery> uncommitted = new HashSet<>();
    private Outbox.Batch inFlight;
    private boolean isClaiming;

    World(int slots, Registration... handlers) {
        this.slots = slots;
        Duration second = Duration.ofSeconds(1);
        engine = new Engine(
                new Config("w", "host", slots, second.multipliedBy(10), second, second, List.of(handlers)), this);
        pass(0);
    }

    static Registration handler(String name, int concurrency, Duration interval, int burst) {
        return new Registration(name, ctx -> null, concurrency, interval, burst);
    }

    static Registration handler(String name) {
        return handler(name, Integer.MAX_VALUE, Duration.ZERO, 1);
    }

    static Run run(String key, int delivery, String handler) {
        Run run = new Run();
        run.key = key;
        run.delivery = delivery;
        run.handler = handler;
        run.attempt = 1;
        run.fireAt = START.minusSeconds(3600);
        return run;
    }

    @Override
    public void start(Held held) {
        Run run = held.run;
        assertThat(announced.contains(run.id())).as("Kafka has the claim").isTrue();
        assertThat(uncommitted.contains(run.id()))
                .as("the offset is not committed")
                .isFalse();
        assertThat(running).hasSizeLessThan(slots).noneMatch(other -> other.run.key.equals(run.key));
        assertThat(running.stream().filter(other -> other.lane == held.lane).count())
                .isLessThan(held.lane.handler.concurrency());
        if (run.routingKey != null) {
            assertThat(running).noneMatch(other -> run.routingKey.equals(other.run.routingKey));
            assertThat(everStarted)
                    .noneMatch(other -> run.routingKey.equals(other.run.routingKey) && other.arrival > held.arrival);
        }
        running.add(held);
        everStarted.add(held);
    }

    @Override
    public void stop(Held run, StopReason reason) {
        assertThat(running).contains(run);
    }

    @Override
    public void collectOutput(Held run) {}

    void tell(Consumer<Engine> news) {
        news.accept(engine);
        engine.advance();
        if (inFlight == null) {
            inFlight = engine.takeReports();
        }
    }

    /** Wakes the engine whenever it asks to be, and at the end. */
    void pass(long millis) {
        long until = now + millis * Nanos.MILLI;
        do {
            now = Math.min(until, Math.max(now + 1, engine.wakeAt()));
            tell(unused -> engine.setTime(now, START.plusNanos(now)));
        } while (now < until);
    }

    /** Does nothing while a claim is under way, as the intake would. */
    boolean offer(Run... runs) {
        if (isClaiming || engine.state() != Engine.State.ONLINE) {
            return false;
        }
        isClaiming = true;
        Arrays.stream(runs).forEach(run -> uncommitted.add(run.id()));
        tell(unused -> engine.offer(
                Arrays.stream(runs).map(run -> new Offer(run, null)).toList()));
        return true;
    }

    void control(List<Delivery> cancel, Run run, Control.ClockAnswer clock) {
        tell(unused -> engine.obey(new Control("w", cancel, run, false, clock, null), false));
    }

    void acknowledge() {
        if (inFlight != null) {
            inFlight.records.forEach(this::apply);
            inFlight = null;
            tell(Engine::acknowledged);
        }
    }

    void commit(boolean succeeds) {
        if (isClaiming && engine.claim() != Engine.Claim.PENDING) {
            isClaiming = false;
            boolean reported = engine.claim() == Engine.Claim.REPORTED;
            if (!succeeds || !reported) {
                dropped.addAll(uncommitted);
            }
            uncommitted.clear();
            tell(unused -> engine.committed(succeeds && reported));
        }
    }

    void end(Held run) {
        running.remove(run);
        tell(unused -> engine.runs.end(
                run, run.toldToStop == null ? Ending.of(Outcome.SUCCEEDED) : Ending.stopped(run.toldToStop, run.run)));
    }

    /** Lets this much time pass with a prompt Kafka. */
    void work(long millis) {
        for (long passed = 0; passed < millis; passed++) {
            acknowledge();
            acknowledge();
            commit(true);
            pass(1);
        }
    }

    JsonNode lastHeartbeat() {
        return heartbeats.get(heartbeats.size() - 1);
    }

    /** In the order in which Tickline would. */
    private void apply(byte[] record) {
        recordSizes.add(record.length);
        JsonNode report;
        try {
            report = JSON.readTree(record);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        report.path("queued").forEach(item -> claimed.add(id(item)));
        report.path("started").forEach(item -> {
            claimed.add(id(item));
            assertThat(announced.add(id(item))).as("started once").isTrue();
        });
        report.path("finished").forEach(item -> {
            claimed.remove(id(item));
            assertThat(outcomes.put(id(item), item.get("outcome").asText()))
                    .as("an earlier end")
                    .isNull();
        });
        if (report.has("heartbeat")) {
            heartbeats.add(report.get("heartbeat"));
            Set<Delivery> listed = new HashSet<>();
            lastHeartbeat().get("runs").forEach(item -> listed.add(id(item)));
            claimed.removeIf(run -> dropped.contains(run) && !listed.contains(run));
            assertThat(listed).isEqualTo(claimed);
        }
    }

    private static Delivery id(JsonNode item) {
        return new Delivery(item.get("key").asText(), item.get("delivery").asInt());
    }
}
