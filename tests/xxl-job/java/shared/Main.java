import com.xxl.job.core.executor.XxlJobExecutor;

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
        executor.start();
        Runtime.getRuntime().addShutdownHook(new Thread(executor::destroy));
        Thread.currentThread().join();
    }
}
