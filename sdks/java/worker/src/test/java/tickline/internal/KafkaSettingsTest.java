package tickline.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.security.JaasContext;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class KafkaSettingsTest {
    private static KafkaSettings of(Map<String, String> variables) {
        return new KafkaSettings("kafka:9092", "tickline", "orders", KafkaSettings.propertiesOf(variables));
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
