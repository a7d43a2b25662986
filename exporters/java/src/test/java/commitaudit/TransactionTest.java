package commitaudit;

import static commitaudit.RecorderTest.AT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.TimeoutException;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class TransactionTest extends Rig {
  private static final List<String> COMMITTED = List.of(
      "PROCESS [0, 1] ok", "PROCESS [1, 2] failed", "PROCESS [1, 2] dead_lettered forwarding to dead-0@0", "COMMIT 2 ok");

  /** The dead letter is still unacknowledged when the test begins. */
  @BeforeEach
  void work() {
    producer.initTransactions();
    producer.beginTransaction();
    CommitAudit.done(record("orders", 0));
    CommitAudit.deadLetter(record("orders", 1), "validate", producer, copyTo("dead"));
    sendOffset("billing", 2);
    sendOffset("another group", 9);
    assertEquals(List.of(), told());
  }

  @SuppressWarnings("removal")
  private void sendOffset(String group, long offset) {
    producer.sendOffsetsToTransaction(Map.of(AT, new OffsetAndMetadata(offset)), new ConsumerGroupMetadata(group));
  }

  private void failCommit(RuntimeException failure) {
    client.completeNext();
    client.commitTransactionException = failure;
    assertThrows(failure.getClass(), producer::commitTransaction);
    client.commitTransactionException = null;
    assertEquals(List.of(), told());
  }

  @Test
  void theCommitStartsAfterTheSendsThatItWaitsFor() {
    producer.commitTransaction();
    List<Event> events = events();
    assertEquals(List.of("ok", "failed", "dead_lettered", "ok"), events.stream().map(e -> e.outcome).toList());
    assertTrue(events.get(2).end < events.get(3).start);
  }

  @Test
  void anAbortRollsBackWorkAndOffsets() {
    client.completeNext();
    producer.abortTransaction();
    CommitAudit.done(record("orders", 0));
    assertEquals(List.of("PROCESS [0, 1] rolled_back", "PROCESS [1, 2] failed", "PROCESS [1, 2] rolled_back forwarding to dead-0@0",
        "COMMIT 2 rolled_back", "PROCESS [0, 1] ok"), told());
  }

  @Test
  void aRetrySettlesAnUnansweredCommit() {
    failCommit(new TimeoutException());
    producer.commitTransaction();
    assertEquals(COMMITTED, told());
  }

  @Test
  void anAbortSettlesARefusedCommit() {
    failCommit(new KafkaException());
    producer.abortTransaction();
    assertEquals(List.of("rolled_back", "failed"), events().stream().map(e -> e.outcome).distinct().toList());
  }

  @Test
  void anUnansweredCommitThatNothingSettlesIsInDoubt() {
    failCommit(new TimeoutException());
    client.abortTransactionException = new IllegalStateException("the commit must be retried");
    assertThrows(IllegalStateException.class, producer::abortTransaction);
    producer.close();
    assertEquals(List.of("PROCESS [0, 1] ok in doubt", "PROCESS [1, 2] failed",
        "PROCESS [1, 2] dead_lettered forwarding in doubt to dead-0@0", "COMMIT 2 unknown"), told());
  }

  @Test
  void aConsumerThatClosesFirstLeavesItInDoubtToo() {
    failCommit(new TimeoutException());
    recorder.close();
    producer.close();
    assertEquals(List.of("COMMIT 2 unknown", "CLOSE"), told().subList(3, 5));
    assertEquals(List.of(), told());
  }

  @Test
  void closingWithoutACommitRollsBack() {
    producer.close();
    assertEquals(List.of("PROCESS [0, 1] rolled_back", "PROCESS [1, 2] failed", "COMMIT 2 rolled_back"), told());
  }

  @Test
  void anotherProducersDeadLetterOutlivesTheAbort() {
    Rig other = new Rig();
    CommitAudit.deadLetter(record("orders", 2), "validate", other.client, copyTo("dead"));
    other.client.completeNext();
    producer.abortTransaction();
    assertEquals("PROCESS [2, 3] dead_lettered forwarding to dead-0@0", told().get(0));
  }
}
