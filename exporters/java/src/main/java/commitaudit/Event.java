package commitaudit;

import org.apache.kafka.common.TopicPartition;

/** The compact form in which a span is gathered, and waits to be exported. */
final class Event {
  enum Kind { POLL, PROCESS, COMMIT, RELEASE, DROPPED, CLOSE }

  /** Bounds the size of a span. */
  static final int MAX_RUNS = 512;
  private static final int MAX_PACKED_BYTES = 16 << 10;

  final Kind kind;
  final TopicPartition partition;
  final Offsets offsets = new Offsets();
  /** Null on an attempt that encloses its own commit, which makes it a stock span. */
  String outcome;
  /** Of a commit or a release. */
  long position;
  long start;
  long end;
  long seq;
  /** Set on attempts that have hashes, and so keep their own times. */
  PackedAttempts packed;
  /** A span with either of these names one record. */
  Origin origin;
  Location copy;
  boolean forwarding;
  boolean inDoubt;

  Event(Kind kind, TopicPartition partition, long time) {
    this.kind = kind;
    this.partition = partition;
    start = time;
    end = time;
  }

  /** Starts a span for attempts like the one at this subject. */
  static Event attempts(Subject first, String outcome, long time) {
    Event event = new Event(Kind.PROCESS, first.location().at(), time);
    event.outcome = outcome;
    event.packed = first.hashed() ? new PackedAttempts() : null;
    event.origin = first.origin();
    return event;
  }

  /** Whether an attempt may join those that it has. */
  boolean takes(Subject subject) {
    return !full() && origin == null && subject.origin() == null && (packed != null || !subject.hashed());
  }

  void add(Subject subject, long began, long ended) {
    add(subject.location().offset(), ended);
    if (packed != null) {
      packed.add(subject.location().offset(), began - start, ended - start, subject.key(), subject.operation());
    }
  }

  void add(long offset, long time) {
    offsets.add(offset, offset + 1);
    end = time;
  }

  boolean full() {
    return offsets.runs() >= MAX_RUNS || packed != null && packed.size() >= MAX_PACKED_BYTES;
  }

  /** Roughly the bytes of memory that it takes. */
  int size() {
    return 192 + 88 * offsets.runs() + (packed == null ? 0 : 2 * packed.size()) + (origin == null ? 0 : 384) + (copy == null ? 0 : 192);
  }
}
