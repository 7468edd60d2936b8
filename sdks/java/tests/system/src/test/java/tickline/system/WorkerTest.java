package tickline.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static tickline.rig.Rig.sql;

import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.sdk.OpenTelemetrySdk;
import io.opentelemetry.sdk.testing.exporter.InMemorySpanExporter;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.data.SpanData;
import io.opentelemetry.sdk.trace.export.SimpleSpanProcessor;
import io.opentelemetry.sdk.trace.samplers.Sampler;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;
import org.slf4j.MDC;
import tickline.Handler;
import tickline.RunningWorker;
import tickline.TicklineException;
import tickline.Worker;
import tickline.rig.Rig;

/** What the conformance suite cannot see. */
class WorkerTest {
    private static Worker worker(String line) {
        return Worker.of(line, Rig.BROKERS).topicPrefix(Rig.NAME).failFast(false);
    }

    private static void fire(String line, String name, String handler) {
        sql(
                "INSERT INTO tickline_jobs (line, name, handler, run_at_ms) VALUES (?, ?, ?, UNIX_TIMESTAMP() * 1000)",
                line,
                name,
                handler);
    }

    @Test
    void aHandlerRunsInItsRunsTraceWithItsKeyInTheMdcAndItsLogLinesInTheHistory() {
        InMemorySpanExporter spans = InMemorySpanExporter.create();
        SdkTracerProvider tracing = SdkTracerProvider.builder()
                .setSampler(Sampler.alwaysOn())
                .addSpanProcessor(SimpleSpanProcessor.create(spans))
                .build();
        List<String> seen = new CopyOnWriteArrayList<>();
        Handler handler = Handler.of(ctx -> {
            seen.addAll(List.of(
                    MDC.get("run.key"),
                    ctx.traceparent().orElseThrow(),
                    Span.current().getSpanContext().getSpanId()));
            LoggerFactory.getLogger("shop").info("closing {}", "订单");
            LoggerFactory.getLogger("shop").debug("below the level");
            ctx.log("by hand");
            throw new IOException("out of tea");
        });
        try (RunningWorker running = worker("traced")
                .openTelemetry(
                        OpenTelemetrySdk.builder().setTracerProvider(tracing).build())
                .handler("h", handler)
                .start()) {
            Rig.await("the wait for topics", () -> running.status().state() == RunningWorker.State.WAITING_FOR_TOPICS);
            fire("traced", "one", "h");
            assertThat(Rig.awaitRuns("traced", 1, "run_key, error"))
                    .containsExactly(seen.get(0) + " java.io.IOException: out of tea");
            assertThat(running.status()).isEqualTo(new RunningWorker.Status(RunningWorker.State.ONLINE, 0, 0, 0));
        }
        assertThat(sql("SELECT log FROM tickline_attempt_history WHERE line = 'traced'"))
                .containsExactly("INFO shop: closing 订单\nby hand\n");
        SpanData span = spans.getFinishedSpanItems().get(0);
        assertThat(seen.get(1)).contains(span.getTraceId() + "-" + span.getParentSpanId());
        assertThat(span.getSpanId()).isEqualTo(seen.get(2));
        assertThat(span.getAttributes().get(AttributeKey.stringKey("tickline.run.key")))
                .isEqualTo(seen.get(0));
        assertThat(span.getStatus().getStatusCode()).isEqualTo(StatusCode.ERROR);
    }

    @Test
    void aFallbackGetsAnyNameOnAVirtualThreadIfTheJvmHasThemAndItsLogLinesCanBeKeptOut() {
        fire("fallback", "one", "anything");
        Handler handler = Handler.returning(ctx -> {
            LoggerFactory.getLogger("shop").info("private");
            return ctx.handler() + " " + Thread.currentThread().toString().startsWith("VirtualThread");
        });
        try (RunningWorker running =
                worker("fallback").captureLogs(false).fallback(handler).start()) {
            assertThat(Rig.awaitRuns("fallback", 1, "result"))
                    .containsExactly("\"anything " + (Runtime.version().feature() >= 21) + "\"");
        }
        assertThat(sql("SELECT COALESCE(log, '') FROM tickline_attempt_history WHERE line = 'fallback'"))
                .containsExactly("");
    }

    @Test
    void aWorkerGoesOnAfterItsTopicsAreDeleted() throws ExecutionException, InterruptedException {
        fire("deleted", "before", "h");
        try (RunningWorker running =
                worker("deleted").handler("h", Handler.of(ctx -> {})).start()) {
            Rig.awaitRuns("deleted", 1, "state");
            List<String> topics = List.of("runs", "events", "control").stream()
                    .map(last -> Rig.NAME + ".line.deleted." + last)
                    .toList();
            Rig.kafka().deleteTopics(topics).all().get();
            fire("deleted", "after", "h");
            assertThat(Rig.awaitRuns("deleted", 2, "state, worker")).containsOnly("succeeded " + running.id());
        }
    }

    @Test
    void aServerThatDoesNotAnswerFailsTheStartUnlessTheWorkerIsToWait() throws IOException {
        try (ServerSocket silent = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            String address = "127.0.0.1:" + silent.getLocalPort();
            Worker worker = Worker.of("silent", address).handler("h", Handler.of(ctx -> {}));
            assertThatThrownBy(worker::start)
                    .isInstanceOf(TicklineException.class)
                    .hasMessageContaining("Kafka at " + address);
            RunningWorker waiting = worker.failFast(false).start();
            assertThat(waiting.status().state()).isEqualTo(RunningWorker.State.DISCONNECTED);
            waiting.close();
            assertThat(waiting.status().state()).isEqualTo(RunningWorker.State.STOPPED);
        }
    }

    @Test
    void aRefusedSettingIsNamedAndItsSecretIsNot() {
        Worker worker = worker("refused")
                .handler("h", Handler.of(ctx -> {}))
                .kafkaProperty("security.protocol", "sasl_plaintext")
                .kafkaProperty("sasl.mechanism", "PLAIN")
                .kafkaProperty("sasl.jaas.config", "a.Module required password=x hunter2;");
        assertThatThrownBy(worker::start)
                .isInstanceOf(TicklineException.class)
                .hasMessageContaining("JAAS")
                .hasMessageNotContaining("hunter2")
                .hasNoCause();
    }
}
