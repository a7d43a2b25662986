package commitaudit;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import net.jpountz.xxhash.XXHashFactory;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.Serializer;

/** KeyHash and OperationHash of schema/links.go. Both give 0 for none. */
final class Hashes {
  private static final long KEY_MASK = (1L << 8 * PackedAttempts.KEY_BYTES) - 1;

  /** An interceptor sees a key only after it was deserialized. Kafka's own serializers give its bytes back. */
  private static final ClassValue<Serializer<Object>> SERIALIZERS = new ClassValue<>() {
    @Override
    @SuppressWarnings("unchecked")
    protected Serializer<Object> computeValue(Class<?> type) {
      try {
        return (Serializer<Object>) Serdes.serdeFrom(type).serializer();
      } catch (IllegalArgumentException unknown) {
        return (topic, key) -> {
          Warning.KEY_NOT_HASHED.log(unknown);
          return null;
        };
      }
    }
  };

  private Hashes() {}

  static long key(Object key) {
    byte[] bytes = key == null ? null : key instanceof ByteBuffer buffer ? remaining(buffer) : SERIALIZERS.get(key.getClass()).serialize("", key);
    return xxh64(bytes, KEY_MASK, KEY_MASK);
  }

  static long operation(String id) {
    return id == null ? 0 : xxh64(id.getBytes(StandardCharsets.UTF_8), -1, 1);
  }

  /** Kafka's serializer would move the buffer's position. */
  private static byte[] remaining(ByteBuffer buffer) {
    byte[] bytes = new byte[buffer.remaining()];
    buffer.duplicate().get(bytes);
    return bytes;
  }

  private static long xxh64(byte[] bytes, long mask, long insteadOfZero) {
    if (bytes == null || bytes.length == 0) {
      return 0;
    }
    try {
      long hash = Lz4.FACTORY.hash64().hash(bytes, 0, bytes.length, 0) & mask;
      return hash == 0 ? insteadOfZero : hash;
    } catch (LinkageError excluded) {
      Warning.NO_HASHES.log(excluded);
      return 0;
    }
  }

  /** Loaded by the first hash. */
  private static final class Lz4 {
    static final XXHashFactory FACTORY = XXHashFactory.safeInstance();
  }
}
