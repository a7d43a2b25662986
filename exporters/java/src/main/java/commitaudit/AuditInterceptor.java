package commitaudit;

import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * Reports polls, and commits once they have succeeded. Name it last in {@code interceptor.classes},
 * and report each record with {@link CommitAudit#done}.
 */
public final class AuditInterceptor<K, V> implements ConsumerInterceptor<K, V> {
  // Kafka offers no way from a consumer to its interceptors, but it calls them on the caller's thread.
  private static final ThreadLocal<WeakReference<AuditInterceptor<?, ?>>> CREATED = new ThreadLocal<>();
  private static final ThreadLocal<WeakReference<Recorder>> POLLED = new ThreadLocal<>();

  private String clientId;
  /** Null if the settings were unusable. */
  private Sender sender;

  /** Kafka calls this. */
  public AuditInterceptor() {}

  @Override
  public void configure(Map<String, ?> config) {
    try {
      Settings settings = new Settings(config, System.getenv());
      sender = new Sender(settings);
      clientId = settings.clientId;
      CREATED.set(new WeakReference<>(this));
    } catch (RuntimeException | LinkageError e) {
      CREATED.remove();
      Warning.NOT_STARTED.log(e);
    }
  }

  @Override
  public ConsumerRecords<K, V> onConsume(ConsumerRecords<K, V> records) {
    if (sender == null) {
      return records;
    }
    POLLED.set(new WeakReference<>(sender.recorder));
    for (TopicPartition at : records.partitions()) {
      List<ConsumerRecord<K, V>> polled = records.records(at);
      long[] offsets = new long[polled.size()];
      // By index, because the OpenTelemetry agent reports iteration as processing.
      for (int i = 0; i < offsets.length; i++) {
        offsets[i] = polled.get(i).offset();
        Origin.note(polled.get(i), sender.recorder);
      }
      sender.recorder.polled(at, offsets);
    }
    return records;
  }

  @Override
  public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {
    if (sender != null) {
      sender.recorder.committed(positions(offsets));
    }
  }

  @Override
  public void close() {
    if (sender != null) {
      sender.close();
    }
  }

  /** The recorder of a consumer that this thread has just created, or null. It is handed out once. */
  static Recorder takeRecorderOf(Consumer<?, ?> consumer) {
    AuditInterceptor<?, ?> created = CREATED.get() == null ? null : CREATED.get().get();
    if (created == null || consumer.metrics().keySet().stream().noneMatch(name -> created.clientId.equals(name.tags().get("client-id")))) {
      return null;
    }
    CREATED.remove();
    return created.sender.recorder;
  }

  /** The recorder of the consumer that last returned records on this thread, or null. */
  static Recorder lastPolled() {
    return POLLED.get() == null ? null : POLLED.get().get();
  }

  static Map<TopicPartition, Long> positions(Map<?, ?> offsets) {
    Map<TopicPartition, Long> positions = new HashMap<>();
    if (offsets != null) {
      offsets.forEach((key, value) -> {
        if (key instanceof TopicPartition at && value instanceof OffsetAndMetadata offset) {
          positions.put(at, offset.offset());
        }
      });
    }
    return positions;
  }
}
