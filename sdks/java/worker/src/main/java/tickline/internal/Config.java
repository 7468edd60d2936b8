package tickline.internal;

import java.time.Duration;
import java.util.List;

/** What the engine is told once. */
public record Config(
        String id,
        String host,
        int concurrency,
        Duration grace,
        Duration drainTimeout,
        Duration cleanupTime,
        List<Registration> handlers) {}
