package tickline.spring;

import io.opentelemetry.api.OpenTelemetry;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BinaryOperator;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.context.SmartLifecycle;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.util.StringUtils;
import tickline.JsonCodec;
import tickline.RunningWorker;
import tickline.Worker;
import tickline.internal.KafkaSettings;
import tickline.internal.SettingVariables;
import tickline.internal.Variables;
import tickline.jdbc.ExactlyOnce;
import tickline.jdbc.Jobs;

/** The application's worker. It starts with the context if there are handlers, and drains when the context closes. */
public final class TicklineWorker implements SmartLifecycle, DisposableBean {
    /** The phase of the web server's graceful shutdown, so that the two wait at the same time. */
    private static final int PHASE = SmartLifecycle.DEFAULT_PHASE - 1024;

    private final TicklineProperties properties;
    private final ConfigurableListableBeanFactory beans;
    private final ConfigurableEnvironment environment;
    private volatile RunningWorker worker;
    private volatile boolean running;

    TicklineWorker(
            TicklineProperties properties, ConfigurableListableBeanFactory beans, ConfigurableEnvironment environment) {
        this.properties = properties;
        this.beans = beans;
        this.environment = environment;
    }

    /** Empty until it has started, and in an application with no handlers. */
    public Optional<RunningWorker> worker() {
        return Optional.ofNullable(worker);
    }

    @Override
    public void start() {
        List<HandlerMethod> methods = HandlerMethod.findAll(beans, environment);
        if (methods.isEmpty()) {
            return;
        }
        Worker builder = configured();
        for (HandlerMethod method : methods) {
            builder.handler(method.name(), method.handler(beans.getBean(method.beanName()), this::exactlyOnce));
        }
        beans.getBeanProvider(TicklineWorkerCustomizer.class).orderedStream().forEach(each -> each.customize(builder));
        if (properties.schedules().enabled()) {
            new DeclaredJobs(
                            methods,
                            properties.schedules().managedBy(),
                            environment.getProperty("spring.application.name"))
                    .write(beans.getBeanProvider(Jobs.class).getIfAvailable());
        }
        worker = builder.start();
        running = true;
    }

    @Override
    public void stop() {
        running = false;
        worker().ifPresent(RunningWorker::close);
    }

    @Override
    public void stop(Runnable stopped) {
        running = false;
        var unused = worker.drain().whenComplete((nothing, error) -> stopped.run());
    }

    /** Spring waits only 30 s for a phase by default. The drain has its own bounds, and its last report should go out. */
    @Override
    public void destroy() {
        worker().ifPresent(
                        leaving -> leaving.drain().exceptionally(logged -> null).join());
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    @Override
    public int getPhase() {
        return PHASE;
    }

    private Worker configured() {
        TicklineProperties.Worker settings = properties.worker();
        Map<String, String> given = new HashMap<>();
        environment.getSystemEnvironment().forEach((name, value) -> given.put(name, String.valueOf(value)));
        // Spring has bound these to tickline.kafka.properties already.
        given.keySet().removeIf(name -> name.startsWith("TICKLINE_KAFKA_PROPERTIES_"));
        Map<String, String> variables = Variables.withFiles(given);
        // Spring binds a variable that is set itself, and knows nothing of one in a file.
        BinaryOperator<String> fromFile =
                (name, bound) -> given.getOrDefault(name + "_FILE", "").isEmpty()
                        ? bound
                        : variables.get(name).strip();
        Worker builder = Worker.of(
                        required(properties.line(), "tickline.line", "the line whose jobs its handlers run"),
                        required(
                                fromFile.apply(
                                        "TICKLINE_KAFKA_BROKERS",
                                        properties.kafka().brokers()),
                                "tickline.kafka.brokers or TICKLINE_KAFKA_BROKERS",
                                "Kafka's address"))
                .topicPrefix(fromFile.apply("TICKLINE_TOPIC_PREFIX", properties.topicPrefix()))
                .cleanupTime(settings.cleanupTime())
                .virtualThreads(settings.virtualThreads())
                .captureLogs(settings.captureLogs())
                .failFast(settings.failFast())
                .json(beans.getBean(JsonCodec.class));
        SettingVariables otherwise = SettingVariables.of(variables);
        Optional.ofNullable(settings.concurrency()).or(otherwise::concurrency).ifPresent(builder::concurrency);
        Optional.ofNullable(settings.drainTimeout()).or(otherwise::drainTimeout).ifPresent(builder::drainTimeout);
        Optional.ofNullable(settings.grace()).or(otherwise::grace).ifPresent(builder::grace);
        beans.getBeanProvider(OpenTelemetry.class).ifUnique(builder::openTelemetry);

        properties.kafka().properties().forEach(builder::kafkaProperty);
        KafkaSettings.propertiesOf(variables).forEach(builder::kafkaProperty);
        return builder;
    }

    private ExactlyOnce exactlyOnce() {
        return beans.getBeanProvider(ExactlyOnce.class).getIfAvailable(() -> {
            throw new IllegalStateException(
                    "exactlyOnce needs spring-jdbc, and one DataSource with its transaction manager");
        });
    }

    private static String required(String value, String name, String meaning) {
        if (!StringUtils.hasText(value)) {
            throw new IllegalStateException(
                    "the application has a @TicklineHandler, so set " + name + " to " + meaning);
        }
        return value;
    }
}
