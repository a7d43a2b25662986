package commitaudit;

import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/**
 * Which consumer a record object came from. Its topic and offset cannot tell, because one process may
 * hold several groups, and a partition may move to another consumer while a worker has its record.
 */
final class Delivery {
  // ConsumerRecord is equal only to itself.
  private static final Map<ConsumerRecord<?, ?>, Delivery> ALL = Collections.synchronizedMap(new WeakHashMap<>());

  final Recorder recorder;
  /** Set when the application reports the record itself, so that a listener's return adds no second attempt. */
  volatile boolean selfReported;
  /** Counts the writes of a copy that have begun. */
  final AtomicInteger forwardings = new AtomicInteger();
  /** Set where handling a copy does nothing for its origin. */
  volatile boolean detached;
  volatile long operation;

  private Delivery(Recorder recorder) {
    this.recorder = recorder;
  }

  static Delivery note(ConsumerRecord<?, ?> record, Recorder recorder) {
    Delivery delivery = new Delivery(recorder);
    ALL.put(record, delivery);
    return delivery;
  }

  /** Returns null for a record that no audited consumer has returned. */
  static Delivery of(ConsumerRecord<?, ?> record) {
    Delivery delivery = ALL.get(record);
    if (delivery == null) {
      Warning.UNKNOWN_RECORD.log();
    }
    return delivery;
  }

  static Delivery markSelfReported(ConsumerRecord<?, ?> record) {
    Delivery delivery = of(record);
    if (delivery != null) {
      delivery.selfReported = true;
    }
    return delivery;
  }

  Subject subject(ConsumerRecord<?, ?> record) {
    long key = recorder.reader.hashesKeys() ? Hashes.key(record.key()) : 0;
    return new Subject(Location.of(record), key, operation, detached ? null : Origin.of(record));
  }

  void report(ConsumerRecord<?, ?> record, Outcome outcome) {
    if (outcome == Outcome.FAILED || outcome == Outcome.ROLLED_BACK) {
      recorder.failures.add(Location.of(record));
    }
    if (!recorder.done(subject(record), outcome)) {
      Warning.DONE_AFTER_CLOSE.log();
    }
  }
}
