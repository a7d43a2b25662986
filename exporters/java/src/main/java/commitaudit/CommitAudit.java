package commitaudit;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;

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
    if (Decorator.behind(consumer) != null) {
      return consumer;
    }
    Recorder recorder = AuditInterceptor.takeRecorderOf(consumer);
    if (recorder == null) {
      Warning.NOT_WRAPPED.log();
      return consumer;
    }
    return AuditedConsumer.wrap(consumer, recorder);
  }

  /**
   * Returns a producer whose transactions decide the fate of the consumer's work: of the attempts reported between
   * beginTransaction and commitTransaction, and of the offsets sent to it. The consumer must be a wrapped one.
   */
  public static <K, V> Producer<K, V> wrap(Producer<K, V> producer, Consumer<?, ?> consumer) {
    if (Decorator.behind(consumer) instanceof AuditedConsumer audited) {
      return AuditedProducer.wrap(producer, () -> audited.recorder, null);
    }
    Warning.NOT_BOUND.log();
    return producer;
  }

  /** Reports that the record's effects are durable. Safe from any thread, and never waits for the network. */
  public static void done(ConsumerRecord<?, ?> record) {
    done(record, Outcome.OK);
  }

  /** Reports how an attempt at the record ended. Report every attempt, retries included. */
  public static void done(ConsumerRecord<?, ?> record, Outcome outcome) {
    Delivery delivery = Delivery.markSelfReported(record);
    if (delivery != null) {
      delivery.detached = false;
      delivery.report(record, outcome == null ? Outcome.FAILED : outcome);
    }
  }

  /** Names the effect that handling the record applies, such as a payment's id. Call it before the attempt ends. Only a hash is sent. */
  public static void operation(ConsumerRecord<?, ?> record, String id) {
    Delivery delivery = Delivery.of(record);
    if (delivery != null) {
      delivery.operation = Hashes.operation(id);
    }
  }

  /**
   * Sends the dead letter of a record that has failed, with headers for its origin, the stage that failed and its attempts so far.
   * It is reported as dead-lettered once the broker has acknowledged. Wait for the future before you commit the record.
   */
  public static <K, V> Future<RecordMetadata> deadLetter(ConsumerRecord<?, ?> record, String stage, Producer<K, V> producer, ProducerRecord<K, V> copy) {
    return forward(record, Outcome.DEAD_LETTERED, stage, producer, copy);
  }

  /** Like {@link #deadLetter}, for a copy in a retry topic. */
  public static <K, V> Future<RecordMetadata> defer(ConsumerRecord<?, ?> record, String stage, Producer<K, V> producer, ProducerRecord<K, V> copy) {
    return forward(record, Outcome.DEFERRED, stage, producer, copy);
  }

  /** Sends a dead letter back to be processed. It reports no failure, and the record stays owed at its new copy. */
  public static <K, V> Future<RecordMetadata> redrive(ConsumerRecord<?, ?> record, Producer<K, V> producer, ProducerRecord<K, V> copy) {
    Delivery delivery = Delivery.markSelfReported(record);
    return delivery == null ? producer.send(copy) : Forwarding.redrive(record, delivery).send(producer, copy, null, null);
  }

  /** In a Spring listener, says that its return does not end the attempt: {@link #done} will, later. */
  public static void handedOff(ConsumerRecord<?, ?> record) {
    Delivery.markSelfReported(record);
  }

  private static <K, V> Future<RecordMetadata> forward(ConsumerRecord<?, ?> record, Outcome outcome, String stage, Producer<K, V> producer, ProducerRecord<K, V> copy) {
    Delivery delivery = Delivery.markSelfReported(record);
    return delivery == null ? producer.send(copy) : Forwarding.afterFailure(record, delivery, outcome).send(producer, copy, stage, null);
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
