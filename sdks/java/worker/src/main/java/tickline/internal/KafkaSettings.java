package tickline.internal;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import tickline.TicklineException;

/** How to reach a line's topics. */
public final class KafkaSettings {
    private static final String VARIABLE = "TICKLINE_KAFKA_";
    private static final Pattern PREFIX = Pattern.compile("[A-Za-z0-9._-]{1,160}");
    /** Kubernetes sets the last two in every pod, if a service is named {@code tickline-kafka}. */
    private static final Pattern NO_PROPERTY = Pattern.compile("(brokers|port|service)(\\..*)?");

    private static final String BEARER = "sasl.oauthbearer.";
    private static final Pattern EXTENSION = Pattern.compile("([A-Za-z]+) *= *([ -~]+)");

    private static final Pattern SECRET = Pattern.compile("password|secret|jaas|\\.key$|\\.key\\.pem$");

    /** librdkafka's names for what Kafka's own client has under another. */
    private static final Map<String, String> RENAMED = Map.of(
            "sasl.mechanisms", "sasl.mechanism",
            "ssl.ca.pem", "ssl.truststore.certificates",
            "ssl.certificate.pem", "ssl.keystore.certificate.chain",
            "ssl.key.pem", "ssl.keystore.key",
            "fetch.wait.max.ms", "fetch.max.wait.ms",
            "compression.codec", "compression.type",
            "topic.metadata.refresh.interval.ms", "metadata.max.age.ms");

    private static final Map<String, Object> COMMON = Map.of(
            "reconnect.backoff.max.ms", 500,
            "retry.backoff.ms", 25,
            "retry.backoff.max.ms", 400,
            "request.timeout.ms", 10_000,
            "metadata.max.age.ms", 10_000,
            "enable.metrics.push", false);

    private static final Map<String, Object> CONSUMER = Map.of(
            "session.timeout.ms",
            6000,
            "heartbeat.interval.ms",
            500,
            "fetch.max.wait.ms",
            250,
            "fetch.max.bytes",
            2 << 20,
            "max.partition.fetch.bytes",
            256 << 10,
            // Records left in the client would keep their partitions out of the next fetch, which then waits in vain.
            "max.poll.records",
            Integer.MAX_VALUE);

    final String brokers;
    final String line;
    private final String prefix;
    private final Map<String, Object> own;
    private final List<String> secrets;

    public KafkaSettings(String brokers, String prefix, String line, Map<String, ?> properties) {
        if (brokers == null || brokers.isBlank() || brokers.contains("@")) {
            throw new IllegalArgumentException("Kafka's address must be host:port, or several separated by commas; a "
                    + "user and a password go in TICKLINE_KAFKA_SASL_USERNAME and TICKLINE_KAFKA_SASL_PASSWORD");
        }
        if (!PREFIX.matcher(prefix).matches()) {
            throw new IllegalArgumentException("the topic prefix \"" + prefix
                    + "\" must be 1 to 160 letters, digits, dots, dashes or underscores");
        }
        this.brokers = brokers;
        this.prefix = prefix;
        this.line = line;
        this.own = translate(properties);
        this.secrets = properties.entrySet().stream()
                .filter(property -> SECRET.matcher(property.getKey()).find())
                .map(property -> String.valueOf(property.getValue()))
                .filter(value -> !value.isEmpty())
                .toList();
    }

    /** Every {@code TICKLINE_KAFKA_FOO_BAR} but the brokers, as {@code foo.bar}. */
    public static Map<String, String> propertiesOf(Map<String, String> environment) {
        Map<String, String> properties = new TreeMap<>();
        environment.forEach((variable, value) -> {
            if (variable.startsWith(VARIABLE) && !value.isEmpty()) {
                String name = variable.substring(VARIABLE.length())
                        .toLowerCase(Locale.ROOT)
                        .replace('_', '.');
                if (!NO_PROPERTY.matcher(name).matches()) {
                    properties.put(name, value);
                }
            }
        });
        return properties;
    }

    /** The name of one of the line's topics, or of its group. */
    String name(String last) {
        return prefix + ".line." + line + "." + last;
    }

    /** The user's properties that neither client knows. A plug-in of theirs may. */
    List<String> unknownNames() {
        return own.keySet().stream()
                .filter(name -> !ConsumerConfig.configNames().contains(name)
                        && !ProducerConfig.configNames().contains(name))
                .sorted()
                .toList();
    }

    Map<String, Object> groupConsumer(String worker) {
        Map<String, Object> settings = consumer(worker);
        settings.put("group.id", name("workers"));
        settings.put("partition.assignment.strategy", CooperativeStickyAssignor.class.getName());
        return settings;
    }

    Map<String, Object> controlConsumer(String worker) {
        Map<String, Object> settings = consumer(worker);
        settings.put("client.id", settings.get("client.id") + "-control");
        settings.keySet().removeAll(Set.of("group.id", "group.instance.id"));
        return settings;
    }

    Map<String, Object> producer(String worker) {
        // The outbox batches by itself.
        Map<String, Object> settings = client(worker, Map.of("linger.ms", 0, "max.block.ms", 2000));
        settings.put("acks", "all");
        settings.put("enable.idempotence", true);
        settings.put("partitioner.ignore.keys", false);
        settings.put("key.serializer", ByteArraySerializer.class);
        settings.put("value.serializer", ByteArraySerializer.class);
        settings.keySet().removeAll(Set.of("transactional.id", "partitioner.class"));
        return settings;
    }

    /** The error's causes as text, with no secret. */
    String describe(Throwable error) {
        // The client quotes the word at which it cannot read a JAAS setting, and that may be the password.
        String text = Errors.describe(error).replaceAll("'.*' in JAAS", "*** in JAAS");
        for (String secret : secrets) {
            text = text.replace(secret, "***");
        }
        return text;
    }

    private Map<String, Object> consumer(String worker) {
        Map<String, Object> settings = client(worker, CONSUMER);
        settings.put("group.protocol", "classic");
        settings.put("enable.auto.commit", false);
        settings.put("auto.offset.reset", "earliest");
        settings.put("allow.auto.create.topics", false);
        settings.put("key.deserializer", ByteArrayDeserializer.class);
        settings.put("value.deserializer", ByteArrayDeserializer.class);
        return settings;
    }

    /** Defaults yield to the user's properties. What callers put afterwards does not, as promises rest on it. */
    private Map<String, Object> client(String worker, Map<String, Object> defaults) {
        Map<String, Object> settings = new HashMap<>(COMMON);
        settings.put("client.id", "tickline-" + worker);
        settings.putAll(defaults);
        settings.putAll(own);
        settings.put("bootstrap.servers", brokers);
        return settings;
    }

    /** Lets one set of variables serve the services and every SDK, though theirs are librdkafka's names. */
    private static Map<String, Object> translate(Map<String, ?> given) {
        Map<String, Object> properties = new HashMap<>(given);
        for (String pem : List.of("ssl.ca", "ssl.certificate", "ssl.key", "https.ca")) {
            Object file = properties.remove(pem + ".location");
            if (file != null) {
                try {
                    properties.putIfAbsent(pem + ".pem", Files.readString(Path.of(file.toString())));
                } catch (IOException e) {
                    throw new TicklineException("cannot read " + file + ", which is Kafka's " + pem + ".location", e);
                }
            }
        }
        RENAMED.forEach((theirs, ours) -> {
            if (properties.containsKey(theirs)) {
                properties.putIfAbsent(ours, properties.remove(theirs));
            }
        });
        if (properties.containsKey("ssl.truststore.certificates")) {
            properties.putIfAbsent("ssl.truststore.type", "PEM");
        }
        if (properties.containsKey("ssl.keystore.key")) {
            properties.putIfAbsent("ssl.keystore.type", "PEM");
        }
        properties.replace("ssl.endpoint.identification.algorithm", "none", "");
        properties.computeIfPresent(
                "security.protocol", (name, value) -> value.toString().toUpperCase(Locale.ROOT));
        Object user = properties.remove("sasl.username");
        Object password = properties.remove("sasl.password");
        if (user != null) {
            boolean isScram = String.valueOf(properties.get("sasl.mechanism")).startsWith("SCRAM");
            String module = "org.apache.kafka.common.security."
                    + (isScram ? "scram.ScramLoginModule" : "plain.PlainLoginModule");
            properties.putIfAbsent(
                    "sasl.jaas.config",
                    module + " required username=" + jaas(user) + " password=" + jaas(password) + ";");
        }
        if ("oidc".equalsIgnoreCase(String.valueOf(properties.remove(BEARER + "method")))) {
            translateOidc(properties);
        }
        return properties;
    }

    /** Kafka's own client takes the extensions, the provider's CA and, before 4.1, the credentials as JAAS options. */
    private static void translateOidc(Map<String, Object> properties) {
        Map<String, Object> options = new TreeMap<>();
        String family = "org.apache.kafka.common.security.oauthbearer.";
        if (ConsumerConfig.configNames().contains(BEARER + "jwt.validator.class")) {
            // Since Kafka 4.1, whose default validator needs a library that only brokers have.
            properties.putIfAbsent(BEARER + "jwt.validator.class", family + "ClientJwtValidator");
            for (String name : List.of("client.id", "client.secret")) {
                Object value = properties.remove(BEARER + name);
                properties.computeIfAbsent(BEARER + "client.credentials." + name, absent -> value);
            }
        }
        options.put("clientId", properties.remove(BEARER + "client.id"));
        options.put("clientSecret", properties.remove(BEARER + "client.secret"));
        Object authorities = properties.remove("https.ca.pem");
        options.put("ssl.truststore.certificates", authorities);
        options.put("ssl.truststore.type", authorities == null ? null : "PEM");
        Object extensions = properties.remove(BEARER + "extensions");
        for (String pair :
                extensions == null ? new String[0] : extensions.toString().split(",", -1)) {
            Matcher match = EXTENSION.matcher(pair.strip());
            if (match.matches()) {
                options.put("extension_" + match.group(1), match.group(2));
            } else if (!pair.isBlank()) {
                throw new IllegalArgumentException(
                        BEARER + "extensions must read KEY=VALUE,KEY=VALUE, with only letters in a key");
            }
        }
        options.values().removeIf(Objects::isNull);
        StringBuilder login = new StringBuilder(family + "OAuthBearerLoginModule required");
        options.forEach(
                (name, value) -> login.append(' ').append(name).append('=').append(jaas(value)));
        properties.putIfAbsent("sasl.jaas.config", login + ";");
        properties.putIfAbsent("sasl.login.callback.handler.class", family + "OAuthBearerLoginCallbackHandler");
    }

    private static String jaas(Object value) {
        String text = value == null ? "" : value.toString();
        return '"'
                + text.replace("\\", "\\\\")
                        .replace("\"", "\\\"")
                        .replace("\n", "\\n")
                        .replace("\r", "\\r")
                + '"';
    }
}
