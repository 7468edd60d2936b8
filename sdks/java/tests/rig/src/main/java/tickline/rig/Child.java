package tickline.rig;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;

/** A process that a test has started, with its output in a file. Closing it kills it. */
public record Child(Process process, Path log) implements AutoCloseable {
    static Child start(ProcessBuilder command) {
        try {
            Path log = Files.createTempFile(Path.of("target"), "child-", ".log");
            return new Child(
                    command.redirectErrorStream(true)
                            .redirectOutput(log.toFile())
                            .start(),
                    log);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public String output() {
        try {
            return Files.readString(log);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public void awaitOutput(String text) {
        Rig.await("\"" + text + "\" in " + log.toAbsolutePath(), () -> !process.isAlive() || output().contains(text));
        if (!output().contains(text)) {
            throw new AssertionError("the process ended without \"" + text + "\":\n" + output());
        }
    }

    public void awaitSuccess() {
        if (process.onExit().orTimeout(10, TimeUnit.MINUTES).join().exitValue() != 0) {
            throw new AssertionError("the process ended with status " + process.exitValue() + ":\n" + output());
        }
    }

    /** Sends SIGTERM, and expects a clean exit. */
    public void stop() {
        process.destroy();
        awaitSuccess();
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
