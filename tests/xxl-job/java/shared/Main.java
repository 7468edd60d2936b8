import com.xxl.job.core.executor.XxlJobExecutor;
import com.xxl.job.core.log.XxlJobFileAppender;

/** Sets up an executor as an application's properties would, and runs it until the process is ended. */
final class Main {
    private Main() {}

    public static void main(String[] arguments) throws Exception {
        XxlJobExecutor executor = Handlers.executor();
        executor.setAdminAddresses(System.getenv("ADMINS"));
        executor.setAccessToken(System.getenv("TOKEN"));
        executor.setAppname(System.getenv("APP"));
        executor.setIp(System.getenv("IP"));
        executor.setPort(Integer.parseInt(System.getenv("PORT")));
        executor.setLogPath(System.getenv("LOGS"));
        keepUnsentResultsWithTheLogs();
        executor.start();
        Runtime.getRuntime().addShutdownHook(new Thread(executor::destroy));
        Thread.currentThread().join();
    }

    /** 3.3.2 keeps them under /data, whatever its log path is, where all executors of a machine would share them. */
    private static void keepUnsentResultsWithTheLogs() throws IllegalAccessException {
        for (var field : XxlJobFileAppender.class.getDeclaredFields()) {
            if (field.getName().equals("callbackLogPath")) {
                field.setAccessible(true);
                field.set(null, System.getenv("LOGS") + "/callbacklogs");
            }
        }
    }
}
