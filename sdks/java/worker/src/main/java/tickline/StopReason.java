package tickline;

/** Why a handler is told to stop. */
public enum StopReason {
    /** It ran past the job's {@code timeout}. */
    TIMED_OUT,
    /** The run was cancelled or replaced. */
    CANCELLED,
    /** The worker is leaving. The run goes to another, and uses no attempt. */
    DRAINING
}
