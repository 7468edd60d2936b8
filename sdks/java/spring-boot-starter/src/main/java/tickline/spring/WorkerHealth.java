package tickline.spring;

import java.util.Map;
import tickline.RunningWorker;

/** The worker's health in Actuator's words, apart from Actuator's classes, which Spring Boot 4 has moved. */
record WorkerHealth(String status, Map<String, Object> details) {
    static WorkerHealth of(TicklineWorker bean) {
        return bean.worker().map(WorkerHealth::of).orElse(new WorkerHealth("UNKNOWN", Map.of()));
    }

    private static WorkerHealth of(RunningWorker worker) {
        RunningWorker.Status now = worker.status();
        String status = switch (now.state()) {
            case ONLINE, WAITING_FOR_TOPICS -> "UP";
            case DRAINING, STOPPED -> "OUT_OF_SERVICE";
            case DISCONNECTED, FAILED -> "DOWN";
        };
        return new WorkerHealth(
                status,
                Map.of(
                        "worker",
                        worker.id(),
                        "state",
                        now.state(),
                        "running",
                        now.running(),
                        "waiting",
                        now.waiting(),
                        "stuck",
                        now.stuck()));
    }
}
