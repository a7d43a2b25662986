package commitaudit;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/**
 * Numbers spans, and keeps them in that order until the collector has them.
 *
 * <p>Once it is full it drops every span until half of it is free again. The evidence then has one
 * clean gap, which is declared before anything after it.
 */
final class Outbox {
  /** Bounds a request by {@link Event#size}, so that it stays under the 1 MiB that proxies accept. */
  private static final int REQUEST_BYTES = 256 << 10;

  private final ArrayDeque<Event> events = new ArrayDeque<>();
  private final long limit;
  private long size;
  private long seq;
  private Gap gap;
  private boolean urgent;

  Outbox(long limit) {
    this.limit = limit;
  }

  synchronized void push(Event event) {
    if (gap == null && size >= limit) {
      gap = new Gap();
    }
    if (gap != null) {
      seq++;
      gap.add(event);
      return;
    }
    keep(event);
    if (size >= Math.min(REQUEST_BYTES, limit / 2)) {
      hurry();
    }
  }

  /** Keeps the event even if the outbox is full. */
  synchronized void pushLast(Event event) {
    endGap();
    keep(event);
    hurry();
  }

  synchronized boolean dropping() {
    return gap != null;
  }

  /** Tells the sender not to wait for its timer. */
  synchronized void hurry() {
    if (!urgent) {
      urgent = true;
      notifyAll();
    }
  }

  synchronized void awaitUrgent(Duration timeout) throws InterruptedException {
    await(() -> urgent, timeout);
    urgent = false;
  }

  synchronized boolean awaitEmpty(Duration timeout) throws InterruptedException {
    return await(events::isEmpty, timeout);
  }

  /** The spans of the next request. */
  synchronized List<Event> peek() {
    List<Event> request = new ArrayList<>();
    int bytes = 0;
    for (Event event : events) {
      if (bytes >= REQUEST_BYTES) {
        break;
      }
      request.add(event);
      bytes += event.size();
    }
    return request;
  }

  /** Forgets the first spans, which the collector now has. Returns whether a backlog is left. */
  synchronized boolean pop(int count) {
    for (int i = 0; i < count; i++) {
      size -= events.remove().size();
    }
    if (size <= limit / 2) {
      endGap();
    }
    urgent |= !events.isEmpty();
    notifyAll();
    return size >= REQUEST_BYTES;
  }

  private void keep(Event event) {
    event.seq = ++seq;
    events.add(event);
    size += event.size();
  }

  private void endGap() {
    if (gap != null) {
      gap.declare().forEach(this::keep);
      gap = null;
    }
  }

  private boolean await(BooleanSupplier condition, Duration timeout) throws InterruptedException {
    long deadline = System.nanoTime() + timeout.toNanos();
    for (long left; !condition.getAsBoolean() && (left = deadline - System.nanoTime()) > 0; ) {
      TimeUnit.NANOSECONDS.timedWait(this, left);
    }
    return condition.getAsBoolean();
  }
}
