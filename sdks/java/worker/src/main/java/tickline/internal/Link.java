package tickline.internal;

import java.util.List;
import java.util.concurrent.Future;

/** What a handler's context needs of its worker. A test has another. */
public interface Link {
    /** Each of these two is done when Kafka has the report. */
    Future<?> checkpoint(JsonObject report);

    Future<?> subtasks(JsonObject report);

    /** Asks for the subtasks' results from this index on. The answer may never come. */
    Future<List<String>> results(int first);
}
