package tickline.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import tickline.jdbc.Job;

/**
 * Makes a bean's method a handler of the line {@code tickline.line}. The method may take a {@link tickline.Context},
 * the payload, both or neither. What it returns is the run's result.
 *
 * <p>With one of {@link #cron}, {@link #fixedRate}, {@link #fixedDelay} and {@link #schedule}, it also declares a job,
 * which the attributes after those describe. All text may hold {@code ${...}} placeholders. A duration is written as
 * in Spring Boot's properties: {@code 30s}, {@code 500ms} or {@code PT1H30M}.
 */
@Documented
@Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
@Retention(RetentionPolicy.RUNTIME)
public @interface TicklineHandler {
    /** The handler's name. The default is the method's. {@code *} takes every name that has no handler of its own. */
    String value() default "";

    /** Runs the method in a transaction with the run's key, so that its writes to the database happen exactly once. */
    boolean exactlyOnce() default false;

    /** At most this many at once in one worker. With 0, only the worker's concurrency limits it. */
    int concurrency() default 0;

    /** At most this many starts in {@link #per} in one worker. With 0, there is no such limit. */
    int rate() default 0;

    String per() default "1s";

    /** With a rate: how many may start at once after a quiet time. */
    int burst() default 1;

    /** Cron as {@code @Scheduled} reads it. {@code -} declares no job. */
    String cron() default "";

    /** The time from one fire time to the next. */
    String fixedRate() default "";

    /** The time from the end of one run to the next. */
    String fixedDelay() default "";

    /** Any schedule that Tickline reads, such as an RRULE. */
    String schedule() default "";

    /** The schedule's zone. The default is UTC, because replicas' own zones may differ. */
    String zone() default "UTC";

    /** The job's name. The default is the handler's. */
    String job() default "";

    /** The job's payload, as JSON. */
    String payload() default "";

    String calendar() default "";

    String timeout() default "";

    int maxAttempts() default 1;

    String backoff() default "";

    String deadline() default "";

    /** By default an occurrence is skipped while the last one runs, so the method never overlaps itself. */
    Job.Overlap overlap() default Job.Overlap.SKIP;

    Job.Misfire misfire() default Job.Misfire.FIRE_ONCE;

    String description() default "";

    String owner() default "";

    String[] tags() default {};
}
