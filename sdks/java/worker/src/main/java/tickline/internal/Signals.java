package tickline.internal;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import tickline.TicklineException;

/**
 * Takes SIGTERM and SIGINT over until it is closed. A shutdown hook would not do: it cannot hear a second signal, and
 * other hooks would close pools and logs under the handlers. It goes by reflection because javac's warning about
 * {@code sun.misc.Signal} cannot be turned off.
 */
public final class Signals implements AutoCloseable {
    private final Method handle;
    private final Map<Object, Object> previous = new LinkedHashMap<>();

    public Signals(Runnable action) {
        try {
            Class<?> signalType = Class.forName("sun.misc.Signal");
            Class<?> handlerType = Class.forName("sun.misc.SignalHandler");
            MethodHandle run = MethodHandles.publicLookup()
                    .findVirtual(Runnable.class, "run", MethodType.methodType(void.class))
                    .bindTo(action);
            Object handler = MethodHandleProxies.asInterfaceInstance(
                    handlerType, MethodHandles.dropArguments(run, 0, signalType));
            handle = signalType.getMethod("handle", signalType, handlerType);
            for (String name : List.of("TERM", "INT")) {
                Object signal = signalType.getConstructor(String.class).newInstance(name);
                previous.put(signal, handle.invoke(null, signal, handler));
            }
        } catch (ReflectiveOperationException e) {
            throw new TicklineException(
                    "this JVM lets no program hear signals; use Worker.start() in place of run()", e);
        }
    }

    @Override
    public void close() {
        try {
            for (Map.Entry<Object, Object> signal : previous.entrySet()) {
                handle.invoke(null, signal.getKey(), signal.getValue());
            }
        } catch (ReflectiveOperationException e) {
            throw new TicklineException("cannot give the signals back", e);
        }
    }
}
