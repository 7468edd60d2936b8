package tickline.spring;

import tickline.Worker;

/** A bean of this type may change the worker just before it starts. */
@FunctionalInterface
public interface TicklineWorkerCustomizer {
    void customize(Worker worker);
}
