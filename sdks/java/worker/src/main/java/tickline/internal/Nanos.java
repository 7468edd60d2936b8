package tickline.internal;

/** The engine's moments and spans are nanoseconds on a clock that starts at 0 and is never set. */
final class Nanos {
    static final long MILLI = 1_000_000;
    static final long SECOND = 1000 * MILLI;
    static final long NEVER = Long.MAX_VALUE;

    private Nanos() {}
}
