package commitaudit;

import commitaudit.Event.Kind;
import commitaudit.Transaction.End;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.TopicPartition;

/**
 * Orders one consumer's events, and decides which may share a span. Records gather in open batches,
 * which are cut wherever merging would hide an order that the audit needs.
 *
 * <p>Each event reads the clock under the one lock, so the order of times is the order of calls.
 * Nothing waits while it holds that lock.
 */
final class Recorder {
  static final String UNKNOWN = "unknown";

  private static final class Partition {
    /** One past the highest offset polled since the last release, or 0. */
    long position;
    /** The offset and time of the last commit sent. */
    long covered;
    long coveredAt;
    Event polls;
    /** No offset is in two. */
    final Map<Outcome, Event> attempts = new EnumMap<>(Outcome.class);

    boolean attempted(long offset) {
      for (Event batch : attempts.values()) {
        if (batch.offsets.contains(offset)) {
          return true;
        }
      }
      return false;
    }
  }

  final Reader reader;
  final Failures failures = new Failures();
  private final Outbox outbox;
  private final long epoch = ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now()) - System.nanoTime();
  private final Map<TopicPartition, Partition> partitions = new HashMap<>();
  private final Set<Partition> open = new LinkedHashSet<>();
  private final Set<Event> inFlight = new LinkedHashSet<>();
  /** The transactions whose end is unknown, newest first. A listener may nest one producer's in another's. */
  private final Deque<Transaction> transactions = new ArrayDeque<>();
  /** Commits that ended inside a listener. Null outside one. */
  private List<Event> withheld;
  private long lastTime;
  private boolean closed;

  Recorder(Outbox outbox, Reader reader) {
    this.reader = reader;
    this.outbox = outbox;
  }

  /** Unix nanoseconds that ignore changes to the wall clock, and never repeat. */
  synchronized long tick() {
    lastTime = Math.max(lastTime + 1, epoch + System.nanoTime());
    return lastTime;
  }

  /** Call it before the application sees the records. */
  synchronized void polled(TopicPartition at, long... offsets) {
    if (closed) {
      return;
    }
    Partition p = partition(at);
    for (long offset : offsets) {
      // An attempt belongs to the latest poll of its record that started no later than it did. So attempts never
      // stay open across the start of a poll span, and a poll never joins a span older than an attempt at its record.
      if (p.polls == null || p.polls.full() || offset < p.polls.offsets.past() || p.attempted(offset)) {
        cut(p);
        p.polls = new Event(Kind.POLL, at, tick());
        open.add(p);
      }
      p.polls.add(offset, tick());
      p.position = Math.max(p.position, offset + 1);
    }
  }

  /** Returns whether the attempt came in time to be recorded. */
  synchronized boolean done(Subject subject, Outcome outcome) {
    if (closed) {
      return false;
    }
    long offset = subject.location().offset();
    Partition p = partition(subject.location().at());
    if (p.attempted(offset) || p.attempts.containsKey(outcome) && !p.attempts.get(outcome).takes(subject)) {
      cut(p);
    }
    long now = tick();
    p.attempts.computeIfAbsent(outcome, unused -> Event.attempts(subject, outcome.word, now)).add(subject, now, now);
    open.add(p);
    if (offset < p.covered) {
      outbox.hurry(); // Until the collector has this attempt, a kill would make its record look lost.
    }
    return true;
  }

  /** Ends the span of a copy's write, which belongs to its producer's transaction, if any. Returns whether it came in time. */
  synchronized boolean forwarded(Event event, Subject subject, Transaction transaction) {
    if (closed) {
      return false;
    }
    cut(partition(event.partition));
    event.add(subject, event.start, tick());
    if (transaction == null || transaction.recorder != this) {
      outbox.push(event);
      outbox.hurry(); // A kill before the commit is what repeats a dead letter.
    } else {
      transaction.add(event);
      // commitTransaction waits for the sends before it tells the broker.
      transaction.sentAt = transaction.sentAt == 0 ? 0 : tick();
    }
    return true;
  }

  /** Attempts belong to the transaction from now until its commit is sent. */
  synchronized Transaction begin() {
    transactions.stream().filter(abandoned -> abandoned.sentAt != 0).toList().forEach(abandoned -> end(abandoned, End.IN_DOUBT));
    cut();
    Transaction transaction = new Transaction(this, outbox::push);
    if (!closed) {
      transactions.push(transaction);
    }
    return transaction;
  }

  /** A repeat of the call is the same commit. */
  synchronized void sendCommit(Transaction transaction) {
    if (transaction.sentAt == 0) {
      cut();
      transaction.sentAt = tick();
    }
  }

  /** Only the first call counts. */
  synchronized void end(Transaction transaction, End how) {
    cut();
    if (transactions.remove(transaction)) {
      transaction.end(how, tick());
      outbox.hurry();
    }
  }

  /**
   * Starts a call that may commit its own records. Such commits are exported after its attempts, so
   * that a kill in between cannot make a sound listener look as if it had lost them.
   */
  synchronized long enterListener() {
    if (withheld == null) {
      withheld = new ArrayList<>();
    }
    return tick();
  }

  /**
   * Records that a listener succeeded with these records. Where it has committed them itself, its
   * return says nothing of the order: the attempt ends at workEnded, or is a stock span if that is 0.
   */
  synchronized void listenerSucceeded(TopicPartition at, List<Subject> subjects, long entered, long workEnded) {
    Partition p = partition(at);
    List<Event> enclosing = new ArrayList<>();
    for (Subject subject : subjects) {
      if (closed || p.coveredAt < entered || subject.location().offset() >= p.covered) {
        done(subject, Outcome.OK);
        continue;
      }
      if (enclosing.isEmpty() || !enclosing.get(0).takes(subject)) {
        enclosing.add(0, Event.attempts(subject, workEnded == 0 ? null : Outcome.OK.word, entered));
      }
      enclosing.get(0).add(subject, entered, workEnded == 0 ? tick() : workEnded);
    }
    enclosing.forEach(this::queueAttempts);
  }

  synchronized void leaveListener() {
    if (withheld != null && !withheld.isEmpty()) {
      cut();
      withheld.forEach(outbox::push);
      outbox.hurry();
    }
    withheld = null;
  }

  /** Call it after the offsets, each the next one to read, were chosen. */
  synchronized List<Event> startCommit(Map<TopicPartition, Long> offsets) {
    List<Event> commit = new ArrayList<>();
    cut();
    offsets.forEach((at, offset) -> {
      if (!closed) {
        Event event = new Event(Kind.COMMIT, at, tick());
        event.position = offset;
        partition(at).covered = offset;
        partition(at).coveredAt = event.start;
        commit.add(event);
      }
    });
    inFlight.addAll(commit);
    outbox.hurry();
    return commit;
  }

  /** Numbers the spans only now, so that a slow answer holds up no other span. Only the first call counts. */
  synchronized void endCommit(List<Event> commit, String outcome) {
    cut();
    for (Event event : commit) {
      if (inFlight.remove(event)) {
        if (event.outcome == null || !outcome.equals(UNKNOWN)) {
          event.outcome = outcome;
        }
        event.end = tick();
        if (withheld == null) {
          outbox.push(event);
        } else {
          withheld.add(event);
        }
      }
    }
    outbox.hurry();
  }

  /**
   * Records a commit that is known only by its success. An offset at or below one in flight is left
   * out: it is that very commit, or an older one that would look like a rewind if it were stamped now.
   */
  synchronized void committed(Map<TopicPartition, Long> offsets) {
    Map<TopicPartition, Long> unseen = new HashMap<>(offsets);
    for (Event sent : inFlight) {
      if (offsets.getOrDefault(sent.partition, -1L) == sent.position) {
        sent.outcome = Outcome.OK.word; // A closing client tells its interceptors, and may skip the callback.
      }
      unseen.computeIfPresent(sent.partition, (at, offset) -> offset <= sent.position ? null : offset);
    }
    endCommit(startCommit(unseen), Outcome.OK.word);
  }

  /** The partitions that were polled and have not been released since. */
  synchronized List<TopicPartition> held() {
    return partitions.keySet().stream().filter(at -> partitions.get(at).position > 0).toList();
  }

  /** Call it after any commit made while giving the partitions up. Those that are not held are ignored. */
  synchronized void release(Collection<TopicPartition> released) {
    for (TopicPartition at : released) {
      Partition p = partitions.get(at);
      if (p != null && p.position > 0) {
        cut(p);
        Event event = new Event(Kind.RELEASE, at, tick());
        event.position = p.position;
        p.position = 0;
        outbox.push(event);
        outbox.hurry();
      }
    }
  }

  /** Queues everything that is left, then the close span. Whatever is reported later is discarded. */
  synchronized void close() {
    if (!closed) {
      closed = true;
      leaveListener();
      List.copyOf(transactions).forEach(transaction -> end(transaction, End.IN_DOUBT));
      endCommit(List.copyOf(inFlight), UNKNOWN);
      release(held());
      outbox.pushLast(new Event(Kind.CLOSE, null, tick()));
    }
  }

  /** Queues every open batch. */
  synchronized void cut() {
    open.forEach(this::cut);
    open.clear();
  }

  private void cut(Partition p) {
    if (p.polls != null) {
      outbox.push(p.polls);
      p.polls = null;
    }
    p.attempts.values().forEach(this::queueAttempts);
    p.attempts.clear();
  }

  private void queueAttempts(Event event) {
    transactions.stream().filter(transaction -> transaction.sentAt == 0).findFirst()
        .ifPresentOrElse(transaction -> transaction.add(event), () -> outbox.push(event));
  }

  private Partition partition(TopicPartition at) {
    return partitions.computeIfAbsent(at, unused -> new Partition());
  }
}
