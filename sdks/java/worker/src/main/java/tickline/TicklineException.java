package tickline;

/** Tickline could not do what was asked. The message names the cause. */
public class TicklineException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public TicklineException(String message, Throwable cause) {
        super(message, cause);
    }
}
