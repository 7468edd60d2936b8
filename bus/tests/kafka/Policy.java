import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Rules such as managed clusters have. A word in a topic's name picks the stricter ones. */
public class Policy implements CreateTopicPolicy {
    @Override
    public void validate(RequestMetadata topic) {
        Map<String, String> settings = topic.configs();
        refuseIf(topic.topic().contains("banned"), "this team has used up its topics");
        refuseIf(
                Long.parseLong(settings.getOrDefault("segment.bytes", "1073741824")) < 52428800,
                "segment.bytes must be 52428800 or more");
        refuseIf(
                topic.topic().contains("fixed") && settings.containsKey("compression.type"),
                "compression.type cannot be set");
        refuseIf(
                topic.topic().contains("demanding") && !settings.containsKey("retention.ms"),
                "retention.ms must be set");
    }

    private static void refuseIf(boolean condition, String reason) {
        if (condition) {
            throw new PolicyViolationException(reason);
        }
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
