package commitaudit;

import org.apache.kafka.common.TopicPartition;

/** The compact form in which a span is gathered, and waits to be exported. */
final class Event {
  enum Kind { POLL, PROCESS, COMMIT, RELEASE, DROPPED, CLOSE }

  /** Bounds the size of a span. */
  static final int MAX_RUNS = 512;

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

  Event(Kind kind, TopicPartition partition, long time) {
    this.kind = kind;
    this.partition = partition;
    start = time;
    end = time;
  }

  void add(long offset, long time) {
    offsets.add(offset, offset + 1);
    end = time;
  }

  boolean full() {
    return offsets.runs() >= MAX_RUNS;
  }

  /** Roughly the bytes of memory that it takes. */
  int size() {
    return 192 + 88 * offsets.runs();
  }
}
