package commitaudit;

import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/**
 * Which consumer a record object came from. Its topic and offset cannot tell, because one process may
 * hold several groups, and a partition may move to another consumer while a worker has its record.
 */
final class Origin {
  // ConsumerRecord is equal only to itself.
  private static final Map<ConsumerRecord<?, ?>, Origin> ALL = Collections.synchronizedMap(new WeakHashMap<>());

  final Recorder recorder;
  /** Set when the application reports the record itself, so that a listener's return adds no second attempt. */
  volatile boolean claimed;

  private Origin(Recorder recorder) {
    this.recorder = recorder;
  }

  static Origin note(ConsumerRecord<?, ?> record, Recorder recorder) {
    Origin origin = new Origin(recorder);
    ALL.put(record, origin);
    return origin;
  }

  /** Returns null for a record that no audited consumer has returned. */
  static Origin claim(ConsumerRecord<?, ?> record) {
    Origin origin = ALL.get(record);
    if (origin == null) {
      Warning.UNKNOWN_RECORD.log();
    } else {
      origin.claimed = true;
    }
    return origin;
  }
}
