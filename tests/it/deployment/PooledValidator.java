import java.io.IOException;
import java.util.Map;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerExtensionsValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler;

/** Kafka's own check of signed tokens, which also demands the two extensions that Confluent Cloud does. */
public class PooledValidator extends OAuthBearerValidatorCallbackHandler {
    private static final Map<String, String> WANTED = Map.of("logicalCluster", "lkc-1", "identityPoolId", "pool-1");

    @Override
    public void handle(Callback[] callbacks) throws IOException, UnsupportedCallbackException {
        if (callbacks[0] instanceof OAuthBearerExtensionsValidatorCallback extensions
                && !extensions.inputExtensions().map().entrySet().containsAll(WANTED.entrySet())) {
            extensions.error("identityPoolId", "no such pool");
        } else {
            super.handle(callbacks);
        }
    }
}
