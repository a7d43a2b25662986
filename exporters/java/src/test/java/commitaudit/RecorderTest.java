package commitaudit;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import commitaudit.Event.Kind;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Test;

class RecorderTest {
  static final TopicPartition AT = new TopicPartition("orders", 0);
  static final Reader BILLING = new Reader(null, "billing", false);

  private final Outbox outbox = new Outbox(Long.MAX_VALUE);
  private final Recorder recorder = new Recorder(outbox, BILLING);

  static Subject plain(long offset) {
    return new Subject(new Location(AT, offset), 0, 0, null);
  }

  static List<Event> drain(Outbox outbox) {
    List<Event> all = new ArrayList<>();
    for (List<Event> next; !(next = outbox.peek()).isEmpty(); outbox.pop(next.size())) {
      all.addAll(next);
    }
    return all;
  }

  static String describe(Event e) {
    return e.kind + (e.offsets.runs() > 0 ? " " + e.offsets.pairs() : e.position > 0 ? " " + e.position : "") + (e.outcome == null ? "" : " " + e.outcome);
  }

  private List<String> told() {
    recorder.cut();
    return drain(outbox).stream().map(RecorderTest::describe).toList();
  }

  private void commit(long offset) {
    recorder.endCommit(recorder.startCommit(Map.of(AT, offset)), "ok");
  }

  @Test
  void recordsShareASpanUntilACommitComesBetween() {
    recorder.polled(AT, 0, 1, 2, 5);
    LongStream.of(2, 0, 1).forEach(offset -> recorder.done(plain(offset), Outcome.OK));
    List<Event> commit = recorder.startCommit(Map.of(AT, 6L));
    recorder.done(plain(5), Outcome.OK);
    recorder.close();
    recorder.endCommit(commit, "ok");
    assertFalse(recorder.done(plain(5), Outcome.OK));
    assertEquals(List.of("POLL [0, 3, 5, 6]", "PROCESS [0, 3] ok", "PROCESS [5, 6] ok", "COMMIT 6 unknown", "RELEASE 6", "CLOSE"), told());
  }

  /** Each record's calls, and the commits around them, can be read back in order from the spans' times alone. */
  @Test
  void batchingNeverHidesAnOrder() {
    for (int seed = 0; seed < 200; seed++) {
      Random random = new Random(seed);
      Outbox out = new Outbox(Long.MAX_VALUE);
      Recorder subject = new Recorder(out, BILLING);
      List<List<String>> calls = IntStream.range(0, 8).<List<String>>mapToObj(i -> new ArrayList<>()).toList();
      for (int step = 0; step < 80; step++) {
        int offset = random.nextInt(calls.size());
        int action = random.nextInt(10);
        if (action == 0) {
          subject.endCommit(subject.startCommit(Map.of(AT, 1L)), "ok");
          calls.forEach(list -> list.add("COMMIT ok"));
        } else if (action < 4) {
          subject.polled(AT, offset);
          calls.get(offset).add("POLL null");
        } else {
          Outcome outcome = action < 8 ? Outcome.OK : Outcome.FAILED;
          subject.done(plain(offset), outcome);
          calls.get(offset).add("PROCESS " + outcome.word);
        }
      }
      subject.cut();
      List<Event> spans = drain(out);
      assertEquals(LongStream.rangeClosed(1, spans.size()).boxed().toList(), spans.stream().map(e -> e.seq).toList());
      spans.sort(Comparator.comparingLong(e -> e.start));
      for (Event commit : spans) {
        assertTrue(commit.kind != Kind.COMMIT || spans.stream().noneMatch(e -> e.start < commit.start && commit.start <= e.end), "seed " + seed);
      }
      for (int i = 0; i < calls.size(); i++) {
        long offset = i;
        assertEquals(calls.get(i), spans.stream().filter(e -> e.kind == Kind.COMMIT || e.offsets.contains(offset))
            .map(e -> e.kind + " " + e.outcome).toList(), "seed " + seed);
      }
    }
  }

  @Test
  void workersThatCommitAfterTheirRecordAreNeverSeenEarly() throws InterruptedException {
    List<Thread> workers = IntStream.range(0, 4).mapToObj(id -> new Thread(() -> {
      for (long offset = id; offset < 2000; offset += 4) {
        recorder.done(plain(offset), Outcome.OK);
        commit(offset + 1);
      }
    })).toList();
    workers.forEach(Thread::start);
    for (Thread worker : workers) {
      worker.join();
    }
    List<Event> spans = drain(outbox);
    List<Event> commits = spans.stream().filter(e -> e.kind == Kind.COMMIT).toList();
    assertEquals(2000, commits.size());
    for (Event commit : commits) {
      assertEquals(List.of(true), spans.stream().filter(e -> e.offsets.contains(commit.position - 1)).map(e -> e.end < commit.start).toList());
    }
  }

  @Test
  void scatteredOffsetsAreSplitIntoBoundedSpans() {
    recorder.polled(AT, LongStream.range(0, 1200).map(i -> 2 * i).toArray());
    recorder.cut();
    assertEquals(List.of(512, 512, 176), drain(outbox).stream().map(e -> e.offsets.runs()).toList());
  }

  @Test
  void anAnswerIsNeitherASecondCommitNorARewind() {
    List<Event> commit = recorder.startCommit(Map.of(AT, 10L));
    recorder.committed(Map.of(AT, 5L));
    recorder.committed(Map.of(AT, 10L));
    recorder.endCommit(commit, "ok");
    recorder.committed(Map.of(AT, 12L));
    assertEquals(List.of("COMMIT 10 ok", "COMMIT 12 ok"), told());
  }

  @Test
  void aSuccessCountsEvenIfItsCallbackNeverRuns() {
    recorder.startCommit(Map.of(AT, 10L));
    recorder.startCommit(Map.of(AT, 20L));
    recorder.committed(Map.of(AT, 10L));
    recorder.close();
    assertEquals(List.of("COMMIT 10 ok", "COMMIT 20 unknown", "CLOSE"), told());
  }

  @Test
  void aCommitInsideAListenerWaitsForItsAttemptsWhichProveNoOrder() {
    long entered = recorder.enterListener();
    commit(1);
    assertEquals(List.of(), told());
    recorder.listenerSucceeded(AT, List.of(plain(0), plain(1)), entered, 0);
    recorder.leaveListener();
    assertEquals(List.of("PROCESS [0, 1]", "PROCESS [1, 2] ok", "COMMIT 1 ok"), told());
  }

  @Test
  void aFullOutboxDeclaresOneGapAndKeepsFirstAndLastRelease() {
    Outbox small = new Outbox(1);
    Recorder subject = new Recorder(small, BILLING);
    for (long offset = 0; offset < 4; offset++) {
      subject.polled(AT, offset);
      subject.release(List.of(AT));
    }
    assertEquals(List.of("1 POLL [0, 1]", "9 DROPPED [1, 4]", "10 RELEASE 1", "11 RELEASE 4"),
        drain(small).stream().map(e -> e.seq + " " + describe(e)).toList());
  }

  @Test
  void aGapStaysSmallHoweverMuchIsDropped() {
    Outbox small = new Outbox(1);
    Recorder subject = new Recorder(small, BILLING);
    subject.polled(AT, LongStream.range(0, 100_000).map(i -> 2 * i).toArray());
    subject.close();
    List<Event> spans = drain(small);
    assertEquals(List.of(Kind.POLL, Kind.DROPPED, Kind.RELEASE, Kind.CLOSE), spans.stream().map(e -> e.kind).toList());
    assertEquals(List.of(1024L, 199_999L), spans.get(1).offsets.pairs());
  }
}
