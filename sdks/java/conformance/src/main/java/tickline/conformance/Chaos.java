package tickline.conformance;

import com.zaxxer.hikari.HikariDataSource;
import java.io.File;
import java.net.URI;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import tickline.Context;
import tickline.Failure;
import tickline.Handler;
import tickline.Worker;
import tickline.jdbc.ExactlyOnce;

/** The fault harness's worker in Java. It does what {@code worker.rs} and {@code steps.rs} in tests/chaos do. */
public final class Chaos {
    record Task(int revision, long work, int failures, int subtasks, int steps, boolean aborts) {}

    record Checkpoint(String run, int delivery, int step) {}

    private static final long STEP_MILLIS = 250;
    /** As a shell reports SIGABRT. */
    private static final int ABORTED = 134;

    private final ExactlyOnce once = ExactlyOnce.on(pool(URI.create(System.getenv("TICKLINE_DATABASE_URL"))));
    private final ChaosJournal journal = new ChaosJournal();

    private Chaos() {}

    public static void main(String[] args) {
        Chaos chaos = new Chaos();
        Worker worker = Worker.fromEnv(System.getenv("CHAOS_WORKER_LINE")).listener(chaos.journal);
        for (String name : List.of("work", "limited", "part", "total", "abort-java")) {
            worker.handler(name, Handler.returning(Task.class, chaos::handle));
        }
        worker.run();
    }

    private static DataSource pool(URI url) {
        String[] login = url.getUserInfo().split(":", 2);
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl("jdbc:mysql://%s:%d%s?sslMode=DISABLED&allowPublicKeyRetrieval=true"
                .formatted(url.getHost(), url.getPort(), url.getPath()));
        pool.setUsername(login[0]);
        pool.setPassword(login[1]);
        pool.setMinimumIdle(2);
        pool.setMaximumPoolSize(24);
        pool.setConnectionTimeout(10_000);
        return pool;
    }

    /** The journal is written outside the store, so that it shows the duplicates that the store answers. */
    private Object handle(Context ctx, Task task) throws Exception {
        long call = journal.start(ctx, task.revision());
        try {
            takeSteps(ctx, task, call);
            Object result = once.call(ctx, connection -> perform(ctx, connection, task));
            journal.write("end", call, "Succeeded");
            return result;
        } catch (Exception e) {
            journal.write("end", call, ctx.stopReason().isPresent() ? "Stopped" : "Failed");
            throw e;
        }
    }

    /** Goes on from the run's checkpoint. An attempt that is to fail gets halfway. */
    private void takeSteps(Context ctx, Task task, long call) throws Exception {
        Optional<Checkpoint> resumed = ctx.checkpoint(Checkpoint.class);
        if (resumed.isPresent()) {
            journal.note("resumed", call, resumed.get());
        }
        int last = ctx.attempt() > task.failures() ? task.steps() : task.steps() / 2;
        for (int step = resumed.map(Checkpoint::step).orElse(0) + 1; step <= last; step++) {
            Thread.sleep(STEP_MILLIS);
            Checkpoint checkpoint = new Checkpoint(ctx.key(), ctx.delivery(), step);
            journal.note("saving", call, checkpoint);
            ctx.saveCheckpoint(checkpoint);
            journal.note("saved", call, checkpoint);
            ctx.progress(step, task.steps(), "step " + step);
        }
    }

    /** The effect comes first, so that whatever goes wrong afterwards has something to roll back. */
    private static long perform(Context ctx, Connection connection, Task task) throws Exception {
        try (PreparedStatement effect = connection.prepareStatement("INSERT INTO effects (run_key) VALUES (?)")) {
            effect.setString(1, ctx.key());
            effect.executeUpdate();
        } catch (SQLException e) {
            throw Failure.snooze(Duration.ofSeconds(1), "cannot make the effect", e);
        }
        if (task.aborts() && new File("aborts", ctx.name()).createNewFile()) {
            new File("aborts", "process-" + ProcessHandle.current().pid()).createNewFile();
            Runtime.getRuntime().halt(ABORTED);
        }
        Thread.sleep(task.work());
        if (ctx.attempt() <= task.failures()) {
            throw new IllegalStateException("failing as asked");
        }

        long fireAt = ctx.fireAt().toEpochMilli();
        ctx.rawParents().forEach((parent, result) -> {
            if (!Long.toString(fireAt).equals(result)) {
                throw Failure.permanent(parent + " gave " + result + ", of another occurrence");
            }
        });
        if (ctx.handler().equals("part")) {
            return ctx.shard().orElse(-1);
        }
        if (ctx.handler().equals("total")) {
            List<Integer> results = ctx.results(Integer.class).toList();
            if (!results.equals(IntStream.range(0, task.subtasks()).boxed().toList())) {
                throw Failure.permanent("the subtasks' results are " + results);
            }
        } else if (task.subtasks() > 0) {
            for (int index = 0; index < task.subtasks(); index++) {
                ctx.emit("part", new Task(0, 0, 0, 0, 0, false));
            }
            ctx.reduceWith("total");
        }
        return fireAt;
    }
}
