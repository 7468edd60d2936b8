import com.xxl.job.core.biz.model.ReturnT;
import com.xxl.job.core.executor.XxlJobExecutor;
import com.xxl.job.core.handler.IJobHandler;
import com.xxl.job.core.log.XxlJobLogger;
import com.xxl.job.core.util.ShardingUtil;
import java.util.List;

/** In 2.2, a handler takes its parameter and returns its result. */
final class Handlers extends IJobHandler {
    private final String name;

    private Handlers(String name) {
        this.name = name;
    }

    static XxlJobExecutor executor() {
        for (String name : List.of("echo", "flaky", "raise", "hold")) {
            XxlJobExecutor.registJobHandler(name, new Handlers(name));
        }
        return new XxlJobExecutor();
    }

    @Override
    public ReturnT<String> execute(String parameter) throws Exception {
        var shard = ShardingUtil.getShardingVo();
        var work = new Work(parameter, shard.getIndex(), shard.getTotal(), line -> XxlJobLogger.log("{}", line));
        var outcome = work.perform(name);
        return new ReturnT<>(outcome.succeeded() ? ReturnT.SUCCESS_CODE : ReturnT.FAIL_CODE, outcome.message());
    }
}
