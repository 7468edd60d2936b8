package tickline.spring;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Type;
import java.time.Duration;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.springframework.aop.framework.autoproxy.AutoProxyUtils;
import org.springframework.aop.scope.ScopedProxyUtils;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.core.GenericTypeResolver;
import org.springframework.core.MethodIntrospector;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.core.env.Environment;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.support.CronExpression;
import org.springframework.util.ReflectionUtils;
import tickline.Context;
import tickline.Handler;
import tickline.jdbc.ExactlyOnce;
import tickline.jdbc.Job;

/** A method that has {@link TicklineHandler}. */
record HandlerMethod(
        String beanName, Class<?> beanType, Method method, TicklineHandler declared, Environment environment) {
    private static final Set<String> OF_THE_HANDLER =
            Set.of("value", "exactlyOnce", "concurrency", "rate", "per", "burst");
    private static final Set<String> TIMINGS = Set.of("cron", "fixedRate", "fixedDelay", "schedule");

    /** Goes by the beans' types, so that lazy beans are found too. */
    static List<HandlerMethod> findAll(ConfigurableListableBeanFactory beans, Environment environment) {
        List<HandlerMethod> found = new ArrayList<>();
        for (String name : beans.getBeanNamesForType(Object.class)) {
            Class<?> type =
                    ScopedProxyUtils.isScopedTarget(name) ? null : AutoProxyUtils.determineTargetClass(beans, name);
            if (type != null && !type.getName().startsWith("org.springframework.")) {
                Map<Method, TicklineHandler> methods =
                        MethodIntrospector.selectMethods(type, (MethodIntrospector.MetadataLookup<TicklineHandler>)
                                method -> AnnotatedElementUtils.findMergedAnnotation(method, TicklineHandler.class));
                methods.forEach(
                        (method, declared) -> found.add(new HandlerMethod(name, type, method, declared, environment)));
            }
        }
        return found;
    }

    String name() {
        return declared.value().isEmpty() ? method.getName() : resolved(declared.value());
    }

    /** The method is called through the bean's proxy, so that {@code @Transactional} and the like apply. */
    Handler handler(Object bean, Supplier<ExactlyOnce> exactlyOnce) {
        return explained(() -> {
            Handler.Body call = body(bean);
            Handler handler = Handler.returning(call);
            if (declared.exactlyOnce()) {
                ExactlyOnce once = exactlyOnce.get();
                handler = Handler.returning(ctx -> once.call(ctx, connection -> call.call(ctx)));
            }
            if (declared.concurrency() != 0) {
                handler = handler.concurrency(declared.concurrency());
            }
            if (declared.rate() != 0) {
                handler = handler.rate(declared.rate(), duration(resolved(declared.per())))
                        .burst(declared.burst());
            }
            return handler;
        });
    }

    /** The job that the annotation declares, if it does. */
    Optional<Job> job() {
        return explained(() -> {
            refuseJobAttributesWithNoSchedule();
            long timings = Stream.of(declared.cron(), declared.fixedRate(), declared.fixedDelay(), declared.schedule())
                    .filter(text -> !resolved(text).isEmpty())
                    .count();
            if (timings > 1) {
                throw new IllegalArgumentException("give only one of cron, fixedRate, fixedDelay and schedule");
            }
            if (timings == 0 || resolved(declared.cron()).equals("-")) {
                return Optional.empty();
            }
            Job job = Job.named(declared.job().isEmpty() ? name() : resolved(declared.job()))
                    .handler(name())
                    .maxAttempts(declared.maxAttempts())
                    .overlap(declared.overlap())
                    .misfire(declared.misfire())
                    .tags(Arrays.stream(declared.tags()).map(this::resolved).toArray(String[]::new));
            job = ifGiven(job, declared.cron(), HandlerMethod::withCron);
            job = ifGiven(job, declared.fixedRate(), (to, text) -> to.every(duration(text)));
            job = ifGiven(job, declared.fixedDelay(), (to, text) -> to.fixedDelay(duration(text)));
            job = ifGiven(job, declared.schedule(), Job::schedule);
            job = ifGiven(job, declared.zone(), (to, text) -> to.timezone(ZoneId.of(text)));
            job = ifGiven(job, declared.payload(), Job::rawPayload);
            job = ifGiven(job, declared.calendar(), Job::calendar);
            job = ifGiven(job, declared.timeout(), (to, text) -> to.timeout(duration(text)));
            job = ifGiven(job, declared.backoff(), (to, text) -> to.backoff(duration(text)));
            job = ifGiven(job, declared.deadline(), (to, text) -> to.deadline(duration(text)));
            job = ifGiven(job, declared.description(), Job::description);
            return Optional.of(ifGiven(job, declared.owner(), Job::owner));
        });
    }

    /** They would do nothing, though they look as if they applied to all the handler's jobs. */
    private void refuseJobAttributesWithNoSchedule() {
        List<String> given = AnnotationUtils.getAnnotationAttributes(declared).entrySet().stream()
                .filter(set ->
                        !Objects.deepEquals(set.getValue(), AnnotationUtils.getDefaultValue(declared, set.getKey())))
                .map(Map.Entry::getKey)
                .filter(name -> !OF_THE_HANDLER.contains(name))
                .toList();
        if (!given.isEmpty() && given.stream().noneMatch(TIMINGS::contains)) {
            throw new IllegalArgumentException(given
                    + " can only describe a declared job; add a schedule, or set that on the Job that you schedule");
        }
    }

    private Handler.Body body(Object bean) {
        List<Type> parameters = Arrays.stream(method.getGenericParameterTypes())
                .map(type -> GenericTypeResolver.resolveType(type, beanType))
                .toList();
        if (parameters.stream().filter(type -> !type.equals(Context.class)).count() > 1) {
            throw new IllegalArgumentException("it may take a tickline.Context and one payload, and nothing else");
        }
        if (Future.class.isAssignableFrom(method.getReturnType())
                || CompletionStage.class.isAssignableFrom(method.getReturnType())) {
            throw new IllegalArgumentException(
                    "its run would end before its future does; wait for the future in the method");
        }
        if (AnnotatedElementUtils.hasAnnotation(method, Async.class)
                || AnnotatedElementUtils.hasAnnotation(beanType, Async.class)) {
            throw new IllegalArgumentException(
                    "its run would succeed before its work is done; remove @Async from the method and its class");
        }
        Method invocable = AopUtils.selectInvocableMethod(method, bean.getClass());
        ReflectionUtils.makeAccessible(invocable);
        return ctx -> {
            Object[] arguments = parameters.stream()
                    .map(type -> type.equals(Context.class) ? ctx : ctx.payload(type))
                    .toArray();
            try {
                return invocable.invoke(bean, arguments);
            } catch (InvocationTargetException e) {
                ReflectionUtils.rethrowException(e.getCause());
                throw e;
            }
        };
    }

    private static Job withCron(Job job, String cron) {
        CronExpression.parse(cron);
        return cron.startsWith("@") ? job.schedule(cron) : job.schedule(cron).dialect(Job.Dialect.SPRING);
    }

    private Job ifGiven(Job job, String attribute, BiFunction<Job, String, Job> set) {
        String text = resolved(attribute);
        return text.isEmpty() ? job : set.apply(job, text);
    }

    private String resolved(String attribute) {
        return environment.resolveRequiredPlaceholders(attribute).strip();
    }

    private static Duration duration(String text) {
        return DurationStyle.detectAndParse(text);
    }

    private <T> T explained(Supplier<T> reading) {
        try {
            return reading.get();
        } catch (RuntimeException e) {
            throw new IllegalStateException(
                    "@TicklineHandler on " + method.getDeclaringClass().getName() + "." + method.getName() + ": "
                            + e.getMessage(),
                    e);
        }
    }
}
