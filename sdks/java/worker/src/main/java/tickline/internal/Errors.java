package tickline.internal;

import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import tickline.Failure;

/** Reading an exception's chain of causes. */
public final class Errors {
    private Errors() {}

    /** The exception and its causes. The limit ends a chain that is a circle. */
    public static Stream<Throwable> chain(Throwable error) {
        return Stream.iterate(error, Objects::nonNull, Throwable::getCause).limit(20);
    }

    static Optional<Failure> failureIn(Throwable error) {
        return chain(error)
                .filter(Failure.class::isInstance)
                .map(Failure.class::cast)
                .findFirst();
    }

    /** For people: each cause that adds something. */
    public static String describe(Throwable error) {
        StringBuilder text = new StringBuilder();
        chain(error).forEach(cause -> {
            String own = cause instanceof Failure ? cause.getMessage() : cause.toString();
            if (text.isEmpty() || text.indexOf(Objects.requireNonNullElse(cause.getMessage(), own)) < 0) {
                text.append(text.isEmpty() ? "" : "; caused by ").append(own);
            }
        });
        return text.toString();
    }
}
