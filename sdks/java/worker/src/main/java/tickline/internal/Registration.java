package tickline.internal;

import java.time.Duration;
import tickline.Handler;

/**
 * A handler under its name, with its limits.
 *
 * @param interval the time between starts, or zero for no rate
 */
public record Registration(String name, Handler.Body body, int concurrency, Duration interval, int burst) {
    /** The name of the handler for all names. */
    public static final String FALLBACK = "*";
}
