package tickline;

/** How a delivery of a run ended. Later releases may add values, so give a switch over it a default. */
public enum Outcome {
    SUCCEEDED,
    /** See {@link Failure#nothingToDo}. */
    NOTHING_TO_DO,
    /** The handler threw an exception. */
    FAILED,
    FAILED_PERMANENTLY,
    /** The payload does not fit the handler's type. */
    BAD_PAYLOAD,
    /** The handler threw an {@link Error}. */
    PANICKED,
    TIMED_OUT,
    SNOOZED,
    CANCELLED,
    /** The worker was leaving, and handed the run back. */
    RETURNED,
    /** The worker could not start the run soon, and handed it back. */
    BUSY,
    NO_HANDLER,
    /** The run was past its job's {@code expires_after}, and was not started. */
    EXPIRED;

    /** Whether the attempt counts as failed. */
    public boolean isFailure() {
        return switch (this) {
            case FAILED, FAILED_PERMANENTLY, BAD_PAYLOAD, PANICKED, TIMED_OUT -> true;
            default -> false;
        };
    }
}
