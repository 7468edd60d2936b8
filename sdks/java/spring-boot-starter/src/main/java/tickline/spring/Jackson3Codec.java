package tickline.spring;

import java.lang.reflect.Type;
import org.springframework.beans.factory.BeanFactory;
import tickline.JsonCodec;
import tools.jackson.databind.json.JsonMapper;

/** Jackson 3, which is Spring Boot 4's. This class is loaded only where that is present. */
record Jackson3Codec(JsonMapper mapper) implements JsonCodec {
    /** Null if the application has no such mapper. */
    static JsonCodec find(BeanFactory beans) {
        JsonMapper mapper = beans.getBeanProvider(JsonMapper.class).getIfUnique();
        return mapper == null ? null : new Jackson3Codec(mapper);
    }

    @Override
    public Object read(String json, Type type) {
        return mapper.readValue(json, mapper.constructType(type));
    }

    @Override
    public String write(Object value) {
        return mapper.writeValueAsString(value);
    }
}
