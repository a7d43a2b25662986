package commitaudit;

import commitaudit.Event.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.apache.kafka.common.TopicPartition;

/** Holds a Kafka transaction's attempts and offsets until its end is known. Its recorder's lock guards it. */
final class Transaction {
  enum End {
    COMMITTED(Outcome.OK.word), ABORTED(Outcome.ROLLED_BACK.word), IN_DOUBT(Recorder.UNKNOWN);

    final String word;

    End(String word) {
      this.word = word;
    }
  }

  final Recorder recorder;
  final Map<TopicPartition, Long> offsets = new ConcurrentHashMap<>();
  /** When its commit was sent, or 0. */
  long sentAt;
  private final Consumer<Event> out;
  private final List<Event> attempts = new ArrayList<>();
  private End end;

  Transaction(Recorder recorder, Consumer<Event> out) {
    this.recorder = recorder;
    this.out = out;
  }

  void add(Event attempt) {
    if (end == null) {
      attempts.add(attempt);
      return;
    }
    // A failure is one however the transaction ends.
    if (!Outcome.FAILED.word.equals(attempt.outcome)) {
      attempt.outcome = end == End.ABORTED ? end.word : attempt.outcome;
      attempt.inDoubt |= end == End.IN_DOUBT;
    }
    out.accept(attempt);
  }

  /** The attempts go first, so that a kill in between cannot leave a commit without them. */
  void end(End how, long now) {
    end = how;
    attempts.forEach(this::add);
    attempts.clear();
    if (sentAt == 0 && how == End.IN_DOUBT) {
      return;
    }
    offsets.forEach((at, offset) -> {
      Event commit = new Event(Kind.COMMIT, at, sentAt == 0 ? now : sentAt);
      commit.position = offset;
      commit.outcome = how.word;
      commit.end = now;
      out.accept(commit);
    });
  }
}
