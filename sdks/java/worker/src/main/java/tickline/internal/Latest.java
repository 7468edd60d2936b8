package tickline.internal;

import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.ToIntBiFunction;

/** A map that forgets its oldest entries beyond a total weight. It is not thread-safe. */
final class Latest<K, V> {
    private final Map<K, V> entries = new LinkedHashMap<>();
    private final ToIntBiFunction<K, V> weight;
    private long room;

    Latest(int mostEntries) {
        this(mostEntries, (key, value) -> 1);
    }

    Latest(int mostWeight, ToIntBiFunction<K, V> weight) {
        this.room = mostWeight;
        this.weight = weight;
    }

    V get(K key) {
        return entries.get(key);
    }

    void put(K key, V value) {
        V old = entries.remove(key);
        room += (old == null ? 0 : weight.applyAsInt(key, old)) - weight.applyAsInt(key, value);
        entries.put(key, value);
        for (Iterator<Map.Entry<K, V>> oldest = entries.entrySet().iterator(); room < 0; oldest.remove()) {
            Map.Entry<K, V> entry = oldest.next();
            room += weight.applyAsInt(entry.getKey(), entry.getValue());
        }
    }
}
