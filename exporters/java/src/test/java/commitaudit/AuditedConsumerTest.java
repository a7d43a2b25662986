package commitaudit;

import static commitaudit.RecorderTest.AT;
import static commitaudit.RecorderTest.BILLING;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.MockConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.TimeoutException;
import org.junit.jupiter.api.Test;

class AuditedConsumerTest {
  private static final Map<TopicPartition, OffsetAndMetadata> OFFSETS = Map.of(AT, new OffsetAndMetadata(1));

  private final Outbox outbox = new Outbox(Long.MAX_VALUE);
  private final Recorder recorder = new Recorder(outbox, BILLING);
  private RuntimeException refusal;
  private final MockConsumer<String, String> client = new MockConsumer<>("earliest") {
    @Override
    public synchronized void commitSync(Map<TopicPartition, OffsetAndMetadata> offsets) {
      throw refusal;
    }
  };
  private final Consumer<String, String> consumer = AuditedConsumer.wrap(client, recorder);

  private List<String> told() {
    return RecorderTest.drain(outbox).stream().map(RecorderTest::describe).toList();
  }

  @Test
  void onlyARefusedCommitHasFailed() {
    for (RuntimeException failure : List.of(new CommitFailedException(), new TimeoutException())) {
      refusal = failure;
      assertSame(failure, assertThrows(RuntimeException.class, () -> consumer.commitSync(OFFSETS)));
    }
    assertEquals(List.of("COMMIT 1 failed", "COMMIT 1 unknown"), told());
  }

  @Test
  void releaseFollowsTheCommitOfTheRevokeCallback() {
    List<Object> answered = new ArrayList<>();
    consumer.subscribe(List.of("orders"), new ConsumerRebalanceListener() {
      @Override
      public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        consumer.commitAsync(OFFSETS, (offsets, failure) -> answered.add(offsets));
      }

      @Override
      public void onPartitionsAssigned(Collection<TopicPartition> partitions) {}
    });
    client.rebalance(List.of(AT));
    recorder.polled(AT, 0);
    client.rebalance(List.of());
    assertEquals(List.of("POLL [0, 1]", "COMMIT 1 ok", "RELEASE 1"), told());
    assertEquals(List.of(OFFSETS), answered);
  }

  @Test
  void releaseNeedsNoListenerAndNoSubscription() {
    consumer.subscribe(List.of("orders"));
    client.rebalance(List.of(AT));
    recorder.polled(AT, 0);
    client.rebalance(List.of());
    assertEquals(List.of("POLL [0, 1]", "RELEASE 1"), told());

    consumer.unsubscribe();
    consumer.assign(List.of(AT));
    recorder.polled(AT, 1);
    consumer.assign(List.of(new TopicPartition("orders", 1)));
    assertEquals(List.of("POLL [1, 2]", "RELEASE 2"), told());
  }

  @Test
  void nothingIsAddedTwice() {
    assertSame(consumer, CommitAudit.wrap(consumer));
    assertEquals(Map.of("interceptor.classes", List.of("a.Theirs", "commitaudit.AuditInterceptor")),
        CommitAudit.interceptorProperty(Map.of("interceptor.classes", "commitaudit.AuditInterceptor, a.Theirs")));
  }
}
