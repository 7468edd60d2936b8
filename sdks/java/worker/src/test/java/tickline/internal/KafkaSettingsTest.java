package tickline.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.security.JaasContext;
import org.apache.kafka.common.security.oauthbearer.ClientJwtValidator;
import org.apache.kafka.common.security.oauthbearer.JwtValidator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class KafkaSettingsTest {
    private static KafkaSettings of(Map<String, String> variables) {
        return new KafkaSettings(
                "kafka:9092", "tickline", "orders", KafkaSettings.propertiesOf(Variables.withFiles(variables)));
    }

    @Test
    void theServicesVariablesForTlsAndSaslServeTheJavaClient(@TempDir Path folder) throws IOException {
        String password = "a\"; b\\c=";
        KafkaSettings settings = of(Map.of(
                "TICKLINE_KAFKA_SECURITY_PROTOCOL", "sasl_ssl",
                "TICKLINE_KAFKA_SASL_MECHANISMS", "SCRAM-SHA-512",
                "TICKLINE_KAFKA_SASL_USERNAME", "me",
                "TICKLINE_KAFKA_SASL_PASSWORD", password,
                "TICKLINE_KAFKA_SSL_CA_LOCATION",
                        Files.writeString(folder.resolve("ca.pem"), "the CA").toString(),
                "TICKLINE_KAFKA_SERVICE_HOST", "set by Kubernetes",
                "TICKLINE_KAFKA_MISPELT", "1"));
        ConsumerConfig config = new ConsumerConfig(settings.groupConsumer("w"));
        var login = JaasContext.loadClientContext(config.values())
                .configurationEntries()
                .get(0);
        assertThat(login.getLoginModuleName()).endsWith("ScramLoginModule");
        assertThat(login.getOptions()).isEqualTo(Map.of("username", "me", "password", password));
        assertThat(config.getString("security.protocol") + " " + config.getString("ssl.truststore.type"))
                .isEqualTo("SASL_SSL PEM");
        assertThat(config.getPassword("ssl.truststore.certificates").value()).isEqualTo("the CA");
        assertThat(settings.unknownNames()).containsExactly("mispelt");
        assertThat(settings.describe(new IOException("refused " + password))).endsWith("refused ***");
    }

    @Test
    void theServicesVariablesForOidcServeTheJavaClient(@TempDir Path folder) throws IOException {
        String bearer = "TICKLINE_KAFKA_SASL_OAUTHBEARER_";
        Path secret = Files.writeString(folder.resolve("secret"), "\uFEFFa\"b\r\n");
        KafkaSettings settings = of(Map.ofEntries(
                Map.entry("TICKLINE_KAFKA_SASL_MECHANISM", "OAUTHBEARER"),
                Map.entry(bearer + "METHOD", "oidc"),
                Map.entry(bearer + "CLIENT_ID", "me"),
                Map.entry(bearer + "CLIENT_SECRET_FILE", secret.toString()),
                Map.entry(bearer + "ASSERTION_FILE", "a property of its own"),
                Map.entry(bearer + "EXTENSIONS", "logicalCluster=lkc-1, identityPoolId=pool-1")));
        ConsumerConfig config = new ConsumerConfig(settings.groupConsumer("w"));
        var login = JaasContext.loadClientContext(config.values())
                .configurationEntries()
                .get(0);
        assertThat(login.getOptions())
                .isEqualTo(Map.of(
                        "extension_logicalCluster", "lkc-1",
                        "extension_identityPoolId", "pool-1"));
        String credentials = "sasl.oauthbearer.client.credentials.";
        assertThat(config.getString(credentials + "client.id")).isEqualTo("me");
        assertThat(config.getPassword(credentials + "client.secret").value()).isEqualTo("a\"b");
        // The default one cannot even be loaded here.
        assertThat(config.getConfiguredInstance("sasl.oauthbearer.jwt.validator.class", JwtValidator.class))
                .isInstanceOf(ClientJwtValidator.class);
        assertThat(config.getClass("sasl.login.callback.handler.class").getSimpleName())
                .isEqualTo("OAuthBearerLoginCallbackHandler");
        assertThat(config.getString("sasl.oauthbearer.assertion.file")).isEqualTo("a property of its own");
        assertThat(settings.unknownNames()).isEmpty();
    }

    @Test
    void aWrongFileIsNamedByItsVariable(@TempDir Path folder) throws IOException {
        String name = "TICKLINE_KAFKA_SASL_PASSWORD";
        String empty = Files.writeString(folder.resolve("empty"), "\n").toString();
        String wide = Files.writeString(folder.resolve("wide"), "hunter2", StandardCharsets.UTF_16)
                .toString();
        Map.of(
                        "are both set", Map.of(name, "hunter2", name + "_FILE", empty),
                        "names a file itself", Map.of("TICKLINE_KAFKA_SSL_KEY_LOCATION_FILE", empty),
                        "PASSWORD_FILE names: it cannot be read", Map.of(name + "_FILE", "hunter2"),
                        "it is empty", Map.of(name + "_FILE", empty),
                        "UTF-8", Map.of(name + "_FILE", wide))
                .forEach((words, variables) -> assertThatThrownBy(() -> of(variables))
                        .hasMessageContaining(words)
                        .hasMessageNotContaining("hunter2"));
    }

    @Test
    void aUserMayChangeADefaultButNotWhatPromisesRestOn() {
        KafkaSettings settings = of(Map.of(
                "TICKLINE_KAFKA_LINGER_MS",
                "7",
                "TICKLINE_KAFKA_ACKS",
                "1",
                "TICKLINE_KAFKA_ENABLE_AUTO_COMMIT",
                "true",
                "TICKLINE_KAFKA_GROUP_ID",
                "mine"));
        assertThat(settings.producer("w")).containsEntry("linger.ms", "7").containsEntry("acks", "all");
        assertThat(settings.groupConsumer("w"))
                .containsEntry("enable.auto.commit", false)
                .containsEntry("group.id", "tickline.line.orders.workers");
        assertThat(settings.controlConsumer("w")).doesNotContainKey("group.id");
    }

    @Test
    void aPasswordInTheAddressIsRefusedAndNotRepeated() {
        assertThatThrownBy(() -> new KafkaSettings("me:hunter2@kafka:9092", "tickline", "orders", Map.of()))
                .hasMessageContaining("TICKLINE_KAFKA_SASL_PASSWORD")
                .hasMessageNotContaining("hunter2");
    }
}
