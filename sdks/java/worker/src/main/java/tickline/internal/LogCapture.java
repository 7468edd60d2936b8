package tickline.internal;

import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.UnsynchronizedAppenderBase;
import org.slf4j.LoggerFactory;

/** Copies what a handler's thread logs through Logback to its run's log. */
final class LogCapture {
    private static final String NAME = "tickline-run-log";

    private LogCapture() {}

    /** Does nothing with another logging library. Logback's classes are then never loaded, so it may be absent. */
    static synchronized void install() {
        if (LoggerFactory.getILoggerFactory().getClass().getName().equals("ch.qos.logback.classic.LoggerContext")) {
            Appender.attach();
        }
    }

    private static final class Appender extends UnsynchronizedAppenderBase<ILoggingEvent> {
        static void attach() {
            LoggerContext logback = (LoggerContext) LoggerFactory.getILoggerFactory();
            Logger root = logback.getLogger(Logger.ROOT_LOGGER_NAME);
            if (root.getAppender(NAME) == null) {
                Appender appender = new Appender();
                appender.setName(NAME);
                appender.setContext(logback);
                appender.start();
                root.addAppender(appender);
            }
        }

        @Override
        protected void append(ILoggingEvent event) {
            RunContext run = RunContext.current();
            if (run != null && run.capturesLogs) {
                String trace = event.getThrowableProxy() == null
                        ? ""
                        : "\n" + ThrowableProxyUtil.asString(event.getThrowableProxy());
                run.log(event.getLevel() + " " + event.getLoggerName() + ": " + event.getFormattedMessage() + trace);
            }
        }
    }
}
