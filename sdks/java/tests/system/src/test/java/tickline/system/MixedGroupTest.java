package tickline.system;

import static org.assertj.core.api.Assertions.assertThat;
import static tickline.rig.Rig.sql;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.common.errors.GroupIdNotFoundException;
import org.junit.jupiter.api.Test;
import tickline.Handler;
import tickline.RunningWorker;
import tickline.Worker;
import tickline.rig.Child;
import tickline.rig.Rig;

/** The clients' assignors write unlike user data, and the group's oldest member reads everyone's. */
class MixedGroupTest {
    private static final String GROUP = Rig.NAME + ".line.mixed.workers";

    @Test
    void javaAndLibrdkafkaShareALineWhicheverLeadsAndNoRunComesTwice() {
        sql("INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES ('mixed', 'tick', 'h', '@every 100ms')");
        Worker java = Worker.of("mixed", Rig.BROKERS)
                .topicPrefix(Rig.NAME)
                .failFast(false)
                .handler("h", Handler.of(ctx -> {}));
        ProcessBuilder rust = new ProcessBuilder(Rig.PROGRAM, "worker", "--line", "mixed", "--command", "h=true");
        try (RunningWorker leader = java.start()) {
            awaitShares(12);
            try (Child second = Rig.start(rust, Map.of())) {
                awaitShares(6, 6);
                try (RunningWorker third = java.start()) {
                    awaitShares(4, 4, 4);
                    awaitWorkersWithRuns(3);
                }
                awaitShares(6, 6);
                leader.close();
                awaitShares(12);
                // Now librdkafka leads.
                try (RunningWorker fourth = java.start()) {
                    awaitShares(6, 6);
                    try (RunningWorker fifth = java.start()) {
                        awaitShares(4, 4, 4);
                        awaitWorkersWithRuns(5);
                        second.stop();
                        awaitShares(6, 6);
                    }
                }
            }
        }
        sql("DELETE FROM tickline_jobs WHERE line = 'mixed'");
        assertThat(
                        sql(
                                "SELECT run_key FROM tickline_attempt_history WHERE line = 'mixed' AND outcome <> 'worker_busy' GROUP BY run_key HAVING COUNT(*) > 1"))
                .isEmpty();
    }

    private static void awaitWorkersWithRuns(int workers) {
        Rig.await(
                workers + " workers to have had runs",
                () ->
                        sql("SELECT DISTINCT worker FROM tickline_run_history WHERE line = 'mixed' AND state = 'succeeded'")
                                        .size()
                                == workers);
    }

    private static void awaitShares(Integer... partitions) {
        Rig.await("the shares " + List.of(partitions), () -> {
            try {
                return Rig.kafka().describeConsumerGroups(List.of(GROUP)).all().get().get(GROUP).members().stream()
                        .map(member -> member.assignment().topicPartitions().size())
                        .toList()
                        .equals(List.of(partitions));
            } catch (ExecutionException e) {
                assertThat(e).hasCauseInstanceOf(GroupIdNotFoundException.class);
                return false;
            }
        });
    }
}
