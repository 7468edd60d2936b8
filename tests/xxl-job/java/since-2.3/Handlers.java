import com.xxl.job.core.context.XxlJobHelper;
import com.xxl.job.core.executor.XxlJobExecutor;
import com.xxl.job.core.executor.impl.XxlJobSimpleExecutor;
import com.xxl.job.core.handler.annotation.XxlJob;
import java.util.List;

/** Since 2.3, a handler gets its parameter and gives its result through a helper. */
final class Handlers {
    static XxlJobExecutor executor() {
        var executor = new XxlJobSimpleExecutor();
        executor.setXxlJobBeanList(List.of(new Handlers()));
        return executor;
    }

    @XxlJob("echo")
    void echo() throws Exception {
        perform("echo");
    }

    @XxlJob("flaky")
    void flaky() throws Exception {
        perform("flaky");
    }

    @XxlJob("raise")
    void raise() throws Exception {
        perform("raise");
    }

    @XxlJob("hold")
    void hold() throws Exception {
        perform("hold");
    }

    private static void perform(String name) throws Exception {
        var work = new Work(
                XxlJobHelper.getJobParam(),
                XxlJobHelper.getShardIndex(),
                XxlJobHelper.getShardTotal(),
                line -> XxlJobHelper.log("{}", line));
        var outcome = work.perform(name);
        if (outcome.succeeded()) {
            XxlJobHelper.handleSuccess(outcome.message());
        } else {
            XxlJobHelper.handleFail(outcome.message());
        }
    }
}
