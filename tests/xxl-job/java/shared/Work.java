import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;

/** One call of a handler. The folder's README says what each handler does. */
record Work(String parameter, int shard, int shards, Consumer<String> log) {
    record Outcome(boolean succeeded, String message) {}

    private static final Path STAGE = Path.of(System.getenv("STAGE"));

    Outcome perform(String handler) throws IOException, InterruptedException {
        String tag = parameter.split(" ", 2)[0];
        int call = countCall(tag);
        note("start", tag, call);
        if (handler.equals("hold")) {
            hold(tag, call);
        }
        note("end", tag, call);
        if (handler.equals("raise")) {
            throw new IllegalStateException("raised by " + tag);
        }
        boolean fails = handler.equals("flaky") && call < 3;
        return new Outcome(!fails, fails ? "call " + call + " failed" : "call " + call + " got " + parameter);
    }

    private void hold(String tag, int call) throws IOException, InterruptedException {
        log.accept("holding " + parameter);
        try {
            while (!Files.exists(STAGE.resolve(tag + ".go")) && !Files.exists(STAGE.resolve(tag + ".go." + call))) {
                Thread.sleep(50);
            }
        } catch (InterruptedException stop) {
            note("stopped", tag, call);
            throw stop;
        }
        log.accept("released " + tag);
    }

    private static int countCall(String tag) throws IOException {
        for (int call = 1; ; call++) {
            try {
                Files.createFile(STAGE.resolve(tag + ".call." + call));
                return call;
            } catch (FileAlreadyExistsException taken) {
                continue;
            }
        }
    }

    private void note(String event, String tag, int call) throws IOException {
        String line = "%s %d %s %d/%d\n".formatted(event, call, System.getenv("NAME"), shard, shards);
        Files.writeString(STAGE.resolve(tag + ".journal"), line, CREATE, APPEND);
    }
}
