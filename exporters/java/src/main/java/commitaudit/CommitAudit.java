package commitaudit;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;

/** Reports what a Kafka consumer does to commitaudit. It changes nothing about when or what the consumer commits. */
public final class CommitAudit {
  private CommitAudit() {}

  /** Creates a KafkaConsumer with {@link AuditInterceptor}, and wraps it. The config may be a Properties. */
  public static <K, V> Consumer<K, V> newConsumer(Map<?, ?> config) {
    Map<String, Object> audited = new HashMap<>();
    config.forEach((key, value) -> audited.put((String) key, value));
    audited.putAll(interceptorProperty(audited));
    return wrap(new KafkaConsumer<>(audited));
  }

  /**
   * Returns a consumer that also reports commits as they are sent, and revoked partitions. Pass it one that
   * this thread has just created with {@link AuditInterceptor}. Any other is returned as it is, with a warning.
   */
  public static <K, V> Consumer<K, V> wrap(Consumer<K, V> consumer) {
    if (Decorator.made(consumer)) {
      return consumer;
    }
    Recorder recorder = AuditInterceptor.takeRecorderOf(consumer);
    if (recorder == null) {
      Warning.NOT_WRAPPED.log();
      return consumer;
    }
    return AuditedConsumer.wrap(consumer, recorder);
  }

  /** Reports that the record's effects are durable. Safe from any thread, and never waits for the network. */
  public static void done(ConsumerRecord<?, ?> record) {
    done(record, Outcome.OK);
  }

  /** Reports how an attempt at the record ended. Report every attempt, retries included. */
  public static void done(ConsumerRecord<?, ?> record, Outcome outcome) {
    Origin origin = Origin.claim(record);
    if (origin != null && !origin.recorder.done(partitionOf(record), record.offset(), outcome == null ? Outcome.FAILED : outcome)) {
      Warning.DONE_AFTER_CLOSE.log();
    }
  }

  /** In a Spring listener, says that its return does not end the attempt: {@link #done} will, later. */
  public static void handedOff(ConsumerRecord<?, ?> record) {
    Origin.claim(record);
  }

  static TopicPartition partitionOf(ConsumerRecord<?, ?> record) {
    return new TopicPartition(record.topic(), record.partition());
  }

  /** Puts ours last and once, where it sees the records that the application will. */
  static Map<String, Object> interceptorProperty(Map<String, Object> config) {
    Object given = config.get(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG);
    Collection<?> listed = given instanceof Collection<?> list ? list : given == null ? List.of() : List.of(given.toString().split(","));
    List<String> names = new ArrayList<>();
    listed.forEach(entry -> names.add(entry instanceof Class<?> type ? type.getName() : entry.toString().trim()));
    names.removeAll(List.of("", AuditInterceptor.class.getName()));
    names.add(AuditInterceptor.class.getName());
    return Map.of(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG, names);
  }
}
