package tickline.spring;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.micrometer.core.instrument.MeterRegistry;
import javax.sql.DataSource;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBooleanProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.ClassUtils;
import tickline.JsonCodec;
import tickline.jdbc.ExactlyOnce;
import tickline.jdbc.Jobs;

/** Sets up the worker, {@link Jobs}, {@link ExactlyOnce}, health and metrics, on Spring Boot 3.5 and 4. */
@AutoConfiguration(
        afterName = {
            "org.springframework.boot.autoconfigure.jdbc.DataSourceAutoConfiguration",
            "org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration"
        })
@EnableConfigurationProperties(TicklineProperties.class)
public class TicklineAutoConfiguration {
    /** The application's own mapper, so that a payload is written as the rest of its JSON is. */
    @Bean
    @ConditionalOnMissingBean
    JsonCodec ticklineJsonCodec(BeanFactory beans) {
        boolean hasJackson3 = ClassUtils.isPresent(
                "tools.jackson.databind.json.JsonMapper", getClass().getClassLoader());
        JsonCodec jackson3 = hasJackson3 ? Jackson3Codec.find(beans) : null;
        if (jackson3 != null) {
            return jackson3;
        }
        ObjectMapper jackson2 = beans.getBeanProvider(ObjectMapper.class).getIfUnique();
        return jackson2 == null ? JsonCodec.standard() : JsonCodec.of(jackson2);
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(DataSourceUtils.class)
    @ConditionalOnSingleCandidate(DataSource.class)
    static class Database {
        @Bean
        @ConditionalOnMissingBean
        @ConditionalOnProperty("tickline.line")
        Jobs ticklineJobs(DataSource dataSource, JsonCodec codec, TicklineProperties properties) {
            return Jobs.using(new SpringJdbc.Connections(dataSource), properties.line())
                    .table(properties.jobs().schema(), properties.jobs().table())
                    .json(codec);
        }

        /** Lazy, because it creates a table that only exactly-once handlers need. */
        @Bean
        @Lazy
        @ConditionalOnMissingBean
        ExactlyOnce ticklineExactlyOnce(
                DataSource dataSource, PlatformTransactionManager manager, TicklineProperties properties) {
            return ExactlyOnce.using(new SpringJdbc.Transactions(dataSource, manager))
                    .retention(properties.exactlyOnce().retention())
                    .idleTimeout(properties.exactlyOnce().idleTimeout());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnBooleanProperty(name = "tickline.worker.enabled", matchIfMissing = true)
    static class Working {
        @Bean
        TicklineWorker ticklineWorker(
                TicklineProperties properties,
                ConfigurableListableBeanFactory beans,
                ConfigurableEnvironment environment) {
            return new TicklineWorker(properties, beans, environment);
        }

        @Configuration(proxyBeanMethods = false)
        @ConditionalOnClass(MeterRegistry.class)
        static class Metrics {
            @Bean
            TicklineWorkerCustomizer ticklineMetrics(
                    ObjectProvider<MeterRegistry> registries, TicklineWorker worker, TicklineProperties properties) {
                return new WorkerMetrics(registries, worker, properties.line());
            }
        }

        @Configuration(proxyBeanMethods = false)
        @ConditionalOnClass(name = "org.springframework.boot.actuate.health.HealthIndicator")
        @ConditionalOnBooleanProperty(name = "management.health.tickline.enabled", matchIfMissing = true)
        static class Boot3Health {
            @Bean
            org.springframework.boot.actuate.health.HealthIndicator ticklineHealthIndicator(TicklineWorker worker) {
                return () -> {
                    WorkerHealth health = WorkerHealth.of(worker);
                    return org.springframework.boot.actuate.health.Health.status(health.status())
                            .withDetails(health.details())
                            .build();
                };
            }
        }

        @Configuration(proxyBeanMethods = false)
        @ConditionalOnClass(name = "org.springframework.boot.health.contributor.HealthIndicator")
        @ConditionalOnBooleanProperty(name = "management.health.tickline.enabled", matchIfMissing = true)
        static class Boot4Health {
            @Bean
            org.springframework.boot.health.contributor.HealthIndicator ticklineHealthIndicator(TicklineWorker worker) {
                return () -> {
                    WorkerHealth health = WorkerHealth.of(worker);
                    return org.springframework.boot.health.contributor.Health.status(health.status())
                            .withDetails(health.details())
                            .build();
                };
            }
        }
    }
}
