package tickline.internal;

import java.time.Duration;
import java.util.Locale;
import tickline.Outcome;
import tickline.StopReason;

/** How a delivery ended. What it lacks is null. */
public record Ending(
        Outcome outcome, String error, Duration retryAfter, String result, Integer subtasks, String reduce) {
    static Ending of(Outcome outcome) {
        return of(outcome, null);
    }

    static Ending of(Outcome outcome, String error) {
        return new Ending(outcome, error, null, null, null, null);
    }

    static Ending stopped(StopReason reason, Run run) {
        return switch (reason) {
            case TIMED_OUT ->
                of(
                        Outcome.TIMED_OUT,
                        "the handler ran past its timeout"
                                + (run.timeout == null ? "" : " of " + run.timeout.toMillis() + " ms"));
            case CANCELLED -> of(Outcome.CANCELLED, "the run was cancelled while it ran");
            case DRAINING -> of(Outcome.RETURNED, "the worker left before the handler had ended");
        };
    }

    JsonObject addTo(JsonObject finished) {
        boolean nothingToDo = outcome == Outcome.NOTHING_TO_DO;
        return finished.put(
                        "outcome", nothingToDo ? "succeeded" : outcome.name().toLowerCase(Locale.ROOT))
                .put("nothing_to_do", nothingToDo)
                .put("error", error == null || nothingToDo ? null : Limits.cut(error, Limits.ERROR_BYTES))
                .put(
                        "retry_after_ms",
                        retryAfter == null
                                ? null
                                : Long.valueOf(Limits.bounded(retryAfter).toMillis()))
                .raw("result", result)
                .put("subtasks", subtasks)
                .put("reduce", reduce);
    }
}
