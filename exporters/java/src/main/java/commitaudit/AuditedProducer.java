package commitaudit;

import commitaudit.Transaction.End;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;

/** Gives a consumer's attempts and offsets the outcome of the producer's transaction. */
final class AuditedProducer<K, V> extends Decorator {
  /** Finds the copies that a framework sends. */
  interface Copies {
    /** Sends the record if it is a copy, and otherwise returns null. */
    <K, V> Future<RecordMetadata> send(Producer<K, V> producer, ProducerRecord<K, V> record, Callback callback);
  }

  private final Supplier<Recorder> consumer;
  private final Copies copies;
  private final Producer<K, V> proxy;
  private volatile Transaction transaction;
  private volatile boolean committing;

  /** The supplier may give null, and copies may be null. */
  @SuppressWarnings("unchecked")
  private AuditedProducer(Producer<K, V> producer, Supplier<Recorder> consumer, Copies copies) {
    super(producer);
    this.consumer = consumer;
    this.copies = copies;
    proxy = as(Producer.class);
  }

  static <K, V> Producer<K, V> wrap(Producer<K, V> producer, Supplier<Recorder> consumer, Copies copies) {
    return Decorator.behind(producer) == null ? new AuditedProducer<>(producer, consumer, copies).proxy : producer;
  }

  @Override
  Object handle(Method method, Object[] args) throws Throwable {
    Transaction open = transaction;
    if (method.getName().equals("send")) {
      return send(method, args);
    }
    if (open != null && method.getName().equals("commitTransaction")) {
      committing = true;
      open.recorder.sendCommit(open);
    }
    try {
      Object result = call(method, args);
      succeeded(method.getName(), args, open);
      return result;
    } finally {
      // A commit that threw may have reached the broker, whatever the error. One that was never sent cannot have.
      if (method.getName().equals("close") || method.getName().equals("abortTransaction") && !committing) {
        end(committing ? End.IN_DOUBT : End.ABORTED);
      }
    }
  }

  private void succeeded(String method, Object[] args, Transaction open) {
    switch (method) {
      case "beginTransaction" -> {
        end(End.IN_DOUBT);
        Recorder recorder = consumer.get();
        transaction = recorder == null ? null : recorder.begin();
      }
      case "sendOffsetsToTransaction" -> {
        Object group = args[1] instanceof ConsumerGroupMetadata metadata ? metadata.groupId() : args[1];
        if (open != null && open.recorder.reader.group().equals(group)) {
          open.offsets.putAll(AuditInterceptor.positions((Map<?, ?>) args[0]));
        }
      }
      case "commitTransaction" -> end(End.COMMITTED);
      case "abortTransaction" -> end(End.ABORTED);
      default -> { }
    }
  }

  @SuppressWarnings("unchecked")
  private Object send(Method method, Object[] args) throws Throwable {
    Forwarding forwarding = Forwarding.sending();
    if (forwarding != null) {
      forwarding.transaction = transaction;
    } else if (copies != null && args[0] != null) {
      Future<RecordMetadata> sent = copies.send(proxy, (ProducerRecord<K, V>) args[0], args.length > 1 ? (Callback) args[1] : null);
      if (sent != null) {
        return sent;
      }
    }
    return call(method, args);
  }

  private void end(End how) {
    Transaction open = transaction;
    transaction = null;
    committing = false;
    if (open != null) {
      open.recorder.end(open, how);
    }
  }
}
