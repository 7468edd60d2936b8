package tickline.conformance;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Instant;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import tickline.Handler;
import tickline.Worker;

/**
 * The worker that the benchmarks measure, with default settings. It answers each line of input with its handler's
 * starts since the last, and then an empty line. It ends with its input.
 */
public final class Bench {
    private Bench() {}

    public static void main(String[] args) throws IOException {
        Queue<String> starts = new ConcurrentLinkedQueue<>();
        Worker.fromEnv(args[0])
                .handler("nothing", Handler.of(Object.class, (ctx, payload) -> {
                    long now = micros(Instant.now());
                    starts.add(ctx.name() + " " + micros(ctx.fireAt()) + " " + now + "\n");
                }))
                .start();
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        while (requests.readLine() != null) {
            StringBuilder answer = new StringBuilder();
            for (String start = starts.poll(); start != null; start = starts.poll()) {
                answer.append(start);
            }
            System.out.println(answer);
        }
        System.exit(0);
    }

    private static long micros(Instant time) {
        return time.getEpochSecond() * 1_000_000 + time.getNano() / 1000;
    }
}
