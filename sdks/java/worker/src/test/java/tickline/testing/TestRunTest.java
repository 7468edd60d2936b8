package tickline.testing;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.core.type.TypeReference;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletionException;
import org.junit.jupiter.api.Test;
import tickline.Context;
import tickline.Failure;
import tickline.Handler;
import tickline.Outcome;
import tickline.StopReason;

class TestRunTest {
    record CloseOrder(long order) {}

    private static TestRun run() {
        return TestRun.of("orders", "close-42");
    }

    private static TestRun.Result throwing(Exception error) {
        return run().call(Handler.of(ctx -> {
            throw error;
        }));
    }

    @Test
    void aMethodCanBeGivenTheContextAndAskedWhatItDid() {
        TestRun run = run().attempt(2)
                .checkpoint(3)
                .parent("import", 12)
                .parentState("ops/load", "failed")
                .workflowPayload("x");
        Context ctx = run.context();
        ctx.log("attempt " + ctx.attempt() + " from "
                + ctx.checkpoint(int.class).orElseThrow());
        ctx.saveCheckpoint(4);
        ctx.emit("count", new CloseOrder(7));
        ctx.reduceWith("total");

        assertThat(run.log()).isEqualTo("attempt 2 from 3\n");
        assertThat(ctx.checkpoint(Integer.class)).contains(4);
        assertThat(run.emitted()).containsExactly(new TestRun.Subtask("count", "{\"order\":7}"));
        assertThat(run.reduceHandler()).contains("total");
        assertThat(ctx.parent("import", Long.class)).contains(12L);
        assertThat(ctx.parent("ops/load", Long.class)).isEmpty();
        assertThat(ctx.parentStates()).isEqualTo(Map.of("orders/import", "succeeded", "ops/load", "failed"));
        assertThat(ctx.workflowPayload(String.class)).contains("x");
    }

    @Test
    void aPayloadMustFitItsTypeButMayHaveMoreFields() {
        Handler next = Handler.returning(CloseOrder.class, (ctx, job) -> job.order() + 1);
        assertThat(run().rawPayload("{\"order\": 9007199254740993, \"new\": 1}")
                        .call(next)
                        .result())
                .contains("9007199254740994");
        for (String misfit : List.of("null", "{}", "[1]", "{\"order\": 1.5}", "{\"order\": 99999999999999999999}")) {
            assertThat(run().rawPayload(misfit).call(next).outcome()).as(misfit).isEqualTo(Outcome.BAD_PAYLOAD);
        }
        assertThat(run().context().payload(new TypeReference<Optional<CloseOrder>>() {}))
                .isEmpty();
    }

    @Test
    void aFailureKeepsItsMeaningInsideAnotherException() {
        TestRun.Result wrapped = throwing(new CompletionException(Failure.retryAfter(Duration.ofSeconds(9), "later")));
        assertThat(wrapped.retryAfter()).contains(Duration.ofSeconds(9));
        assertThat(throwing(new IllegalStateException("cannot close", new IOException("disk full")))
                        .error())
                .contains("java.lang.IllegalStateException: cannot close; caused by java.io.IOException: disk full");
        assertThat(throwing(new IOException("")).error()).contains("java.io.IOException: ");
        assertThat(throwing(Failure.permanent("no")).outcome()).isEqualTo(Outcome.FAILED_PERMANENTLY);
    }

    @Test
    void aHandlerThatSwallowsItsInterruptHasNotSucceededAndTheThreadIsLeftClean() {
        TestRun run = run();
        TestRun.Result result = run.call(Handler.of(ctx -> {
            run.stop(StopReason.DRAINING);
            ctx.log("interrupted: " + Thread.currentThread().isInterrupted());
        }));
        assertThat(result.outcome()).isEqualTo(Outcome.RETURNED);
        assertThat(run.log()).isEqualTo("interrupted: true\n");
        assertThat(Thread.interrupted()).isFalse();
    }

    @Test
    void aReduceStepReadsEveryPageInOrder() {
        for (List<Integer> results : List.of(List.<Integer>of(), List.of(1, 2), Arrays.asList(1, null, 3, 4, 5))) {
            assertThat(run().subtaskResults(results).context().results(Integer.class))
                    .isEqualTo(results);
        }
    }
}
