package commitaudit;

import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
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
  private static final ThreadLocal<WeakReference<AuditInterceptor<?, ?>>> POLLED = new ThreadLocal<>();

  private String clientId;
  /** Both are null if the settings were unusable. */
  private Sender sender;
  private Recorder recorder;
  private ConsumerRecords<K, V> latest = ConsumerRecords.empty();

  /** Kafka calls this. */
  public AuditInterceptor() {}

  AuditInterceptor(Recorder recorder) {
    this.recorder = recorder;
  }

  @Override
  public void configure(Map<String, ?> config) {
    try {
      Settings settings = new Settings(config, System.getenv());
      sender = new Sender(settings);
      recorder = sender.recorder;
      clientId = settings.clientId;
      CREATED.set(new WeakReference<>(this));
    } catch (RuntimeException | LinkageError e) {
      CREATED.remove();
      Warning.NOT_STARTED.log(e);
    }
  }

  @Override
  public ConsumerRecords<K, V> onConsume(ConsumerRecords<K, V> records) {
    if (recorder == null) {
      return records;
    }
    POLLED.set(new WeakReference<>(this));
    latest = records;
    for (TopicPartition at : records.partitions()) {
      List<ConsumerRecord<K, V>> polled = records.records(at);
      long[] offsets = new long[polled.size()];
      // By index, because the OpenTelemetry agent reports iteration as processing.
      for (int i = 0; i < offsets.length; i++) {
        offsets[i] = polled.get(i).offset();
        Delivery.note(polled.get(i), recorder);
      }
      recorder.polled(at, offsets);
    }
    return records;
  }

  @Override
  public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {
    if (recorder != null) {
      recorder.committed(positions(offsets));
    }
  }

  @Override
  public void close() {
    if (sender != null) {
      latest = ConsumerRecords.empty();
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
    return created.recorder;
  }

  /** The recorder of the consumer that last returned records on this thread, or null. */
  static Recorder lastPolled() {
    AuditInterceptor<?, ?> polled = polledHere();
    return polled == null ? null : polled.recorder;
  }

  /** The first such record among those last returned on this thread, or null. */
  static ConsumerRecord<?, ?> lastPolled(Predicate<ConsumerRecord<?, ?>> wanted) {
    AuditInterceptor<?, ?> polled = polledHere();
    ConsumerRecords<?, ?> records = polled == null ? ConsumerRecords.empty() : polled.latest;
    for (TopicPartition at : records.partitions()) {
      List<? extends ConsumerRecord<?, ?>> list = records.records(at);
      for (int i = 0; i < list.size(); i++) {
        if (wanted.test(list.get(i))) {
          return list.get(i);
        }
      }
    }
    return null;
  }

  private static AuditInterceptor<?, ?> polledHere() {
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
