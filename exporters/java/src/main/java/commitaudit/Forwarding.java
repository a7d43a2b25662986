package commitaudit;

import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Headers;

/** One write of a dead letter or a retry copy. It is reported when it ends, and is no attempt. */
final class Forwarding {
  static final String STAGE = "commitaudit.failure.stage";
  static final String ATTEMPTS = "commitaudit.attempt.count";

  // The audited producer may lie behind others' wrappers, which pass on nothing of ours.
  private static final ThreadLocal<Forwarding> SENDING = new ThreadLocal<>();

  /** Its place among the delivery's forwardings. */
  final int number;
  private final ConsumerRecord<?, ?> record;
  private final Recorder recorder;
  private final Subject subject;
  private final Outcome outcome;
  private final long began;
  private final AtomicBoolean ended = new AtomicBoolean();
  /** Of the producer that writes the copy, or null. */
  volatile Transaction transaction;

  private Forwarding(ConsumerRecord<?, ?> record, Delivery delivery, Outcome outcome) {
    this.record = record;
    this.outcome = outcome;
    number = delivery.forwardings.incrementAndGet();
    recorder = delivery.recorder;
    subject = delivery.subject(record);
    began = recorder.tick();
  }

  /** Starts to forward a record that has failed, and reports that failure if nobody has. */
  static Forwarding afterFailure(ConsumerRecord<?, ?> record, Delivery delivery, Outcome outcome) {
    if (delivery.recorder.failures.at(Location.of(record)) == 0) {
      delivery.report(record, Outcome.FAILED);
    }
    return new Forwarding(record, delivery, outcome);
  }

  /** Starts to send a dead letter back. */
  static Forwarding redrive(ConsumerRecord<?, ?> record, Delivery delivery) {
    delivery.detached = false;
    return new Forwarding(record, delivery, Outcome.DEFERRED);
  }

  /** The one that this thread is sending, or null. */
  static Forwarding sending() {
    return SENDING.get();
  }

  /** Kafka runs callbacks before it completes the future, so the evidence precedes any commit that waits for either. */
  <K, V> Future<RecordMetadata> send(Producer<K, V> producer, ProducerRecord<K, V> copy, String stage, Callback theirs) {
    SENDING.set(this);
    try {
      return producer.send(marked(copy, stage), (stored, failure) -> {
        end(stored, failure);
        if (theirs != null) {
          theirs.onCompletion(stored, failure);
        }
      });
    } catch (RuntimeException failure) {
      end(null, failure);
      throw failure;
    } finally {
      SENDING.remove();
    }
  }

  /** Stored is null for a copy that is kept outside Kafka. Only the first call counts. */
  void end(RecordMetadata stored, Exception failure) {
    if (ended.getAndSet(true)) {
      return;
    }
    Event event = Event.attempts(subject, failure == null ? outcome.word : Outcome.FAILED.word, began);
    event.forwarding = true;
    if (failure == null && stored != null) {
      // With acks=0 the broker says nothing.
      event.inDoubt = !stored.hasOffset();
      event.copy = stored.hasOffset() ? new Location(new TopicPartition(stored.topic(), stored.partition()), stored.offset()) : null;
    }
    if (!recorder.forwarded(event, subject, transaction)) {
      Warning.DONE_AFTER_CLOSE.log();
    }
  }

  private <K, V> ProducerRecord<K, V> marked(ProducerRecord<K, V> copy, String stage) {
    ProducerRecord<K, V> marked = new ProducerRecord<>(copy.topic(), copy.partition(), copy.timestamp(), copy.key(), copy.value(), copy.headers());
    Headers headers = marked.headers();
    Origin first = Origin.of(record);
    (first == null ? new Origin(null, null, subject.location()) : first).seenBy(recorder.reader).write(headers);
    Origin.replace(headers, STAGE, stage);
    Origin.replace(headers, ATTEMPTS, Math.max(Origin.decimal(record.headers().lastHeader(ATTEMPTS)), 0) + recorder.failures.at(subject.location()));
    return marked;
  }
}
