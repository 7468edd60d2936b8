package tickline.spring;

import java.sql.SQLException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.StringUtils;
import tickline.TicklineException;
import tickline.jdbc.Job;
import tickline.jdbc.Jobs;

/** The jobs that an application's annotations declare. */
final class DeclaredJobs {
    private static final Logger log = LoggerFactory.getLogger(DeclaredJobs.class);
    private static final int DEADLOCK = 1213;
    private static final int TRIES = 10;

    private final List<Job> declared;
    private final String manager;
    /** Applications with no name cannot tell their jobs from each other's, and so delete none. */
    private final boolean prunes;

    DeclaredJobs(List<HandlerMethod> methods, String managedBy, String application) {
        declared = methods.stream().flatMap(method -> method.job().stream()).toList();
        Set<String> names = new HashSet<>();
        for (Job job : declared) {
            if (!names.add(job.name())) {
                throw new IllegalStateException(
                        "two handlers declare the job \"" + job.name() + "\"; give each its own name");
            }
        }
        prunes = StringUtils.hasText(managedBy) || StringUtils.hasText(application);
        manager = StringUtils.hasText(managedBy) ? managedBy : "spring" + (prunes ? ":" + application : "");
    }

    /** The argument is null in an application that has no database. */
    void write(Jobs jobs) {
        if (!declared.isEmpty()) {
            if (jobs == null) {
                throw new IllegalStateException(
                        "a @TicklineHandler declares a schedule, which takes spring-jdbc and one DataSource "
                                + "that reaches tickline_jobs; add them, or set tickline.schedules.enabled=false");
            }
            keepInStep(jobs);
            log.info("{} declared jobs are in step, managed by {}", declared.size(), manager);
        } else if (jobs != null && prunes) {
            try {
                // The last schedule may just have been removed.
                keepInStep(jobs);
            } catch (TicklineException e) {
                // A worker that declares nothing need not reach Tickline's tables.
                log.debug("Cannot look for jobs that are no longer declared", e);
            }
        }
    }

    /** Replicas that start together may deadlock over a job that one of them deletes. */
    private void keepInStep(Jobs jobs) {
        for (int tried = 1; ; tried++) {
            try {
                jobs.keepInStep(manager, declared, prunes);
                return;
            } catch (TicklineException e) {
                if (tried == TRIES || !(e.getCause() instanceof SQLException sql && sql.getErrorCode() == DEADLOCK)) {
                    throw e;
                }
            }
        }
    }
}
