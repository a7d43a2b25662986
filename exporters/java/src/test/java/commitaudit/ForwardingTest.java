package commitaudit;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.junit.jupiter.api.Test;

class ForwardingTest extends Rig {
  @Test
  void aDeadLetterIsReportedOnlyOnceAcknowledged() {
    CommitAudit.deadLetter(record("orders", 7), "validate", producer, copyTo("dead"));
    assertEquals(List.of("PROCESS [7, 8] failed"), told());
    client.completeNext();
    assertEquals(List.of("PROCESS [7, 8] dead_lettered forwarding to dead-0@0"), told());
    assertEquals(Map.of("origin.cluster", "east", "origin.group", "billing", "origin.topic", "orders", "origin.partition", "0",
        "origin.offset", "7", "failure.stage", "validate", "attempt.count", "1"), headersOf(client.history().get(0)));
  }

  @Test
  void aWriteThatFailsOrThrowsIsAFailedForwarding() {
    ConsumerRecord<String, String> record = record("orders", 7);
    CommitAudit.deadLetter(record, "validate", producer, copyTo("dead"));
    client.errorNext(new KafkaException());
    client.sendException = new KafkaException();
    assertThrows(KafkaException.class, () -> CommitAudit.defer(record, "validate", producer, copyTo("retry")));
    assertEquals(List.of("PROCESS [7, 8] failed", "PROCESS [7, 8] failed forwarding", "PROCESS [7, 8] failed forwarding"), told());
  }

  @Test
  void aWriteThatAsksForNoAcknowledgementIsInDoubt() {
    ConsumerRecord<String, String> record = record("orders", 7);
    Forwarding.afterFailure(record, Delivery.of(record), Outcome.DEAD_LETTERED).end(new RecordMetadata(new TopicPartition("dead", 0), -1, 0, 0, 0, 0), null);
    assertEquals("PROCESS [7, 8] dead_lettered forwarding in doubt", told().get(1));
  }

  @Test
  void aRecordKeepsItsFirstOriginAndSumsItsAttempts() {
    CommitAudit.done(record("orders", 7), Outcome.FAILED);
    ConsumerRecord<String, String> record = record("orders", 7);
    CommitAudit.done(record, Outcome.FAILED);
    CommitAudit.defer(record, "charge", producer, copyTo("retry"));
    client.completeNext();
    assertEquals(List.of("PROCESS [7, 8] failed", "PROCESS [7, 8] failed", "PROCESS [7, 8] deferred forwarding to retry-0@0"), told());

    CommitAudit.deadLetter(copyOf(0), "ship", producer, copyTo("dead"));
    client.completeNext();
    CommitAudit.redrive(copyOf(1), producer, copyTo("again"));
    client.completeNext();
    CommitAudit.done(copyOf(2));
    CommitAudit.done(record("again", 1));
    assertEquals(List.of("PROCESS [0, 1] failed from orders-0@7", "PROCESS [0, 1] dead_lettered forwarding from orders-0@7 to dead-0@0",
        "PROCESS [0, 1] deferred forwarding from orders-0@7 to again-0@0", "PROCESS [0, 1] ok from orders-0@7", "PROCESS [1, 2] ok"), told());
    assertEquals(List.of("2", "3", "3"), client.history().stream().map(sent -> headersOf(sent).get("attempt.count")).toList());
  }

  @Test
  void ofSpringsSetsTheEarliestIsTheOrigin() {
    for (List<String> prefixes : List.of(List.of("kafka_original-", "kafka_dlt-original-"), List.of("kafka_dlt-original-", "kafka_dlt-original-"))) {
      Headers headers = new RecordHeaders();
      for (int hop = 0; hop < 2; hop++) {
        headers.add(prefixes.get(hop) + "topic", ("topic" + hop).getBytes(UTF_8))
            .add(prefixes.get(hop) + "partition", ByteBuffer.allocate(4).putInt(300 + hop).array())
            .add(prefixes.get(hop) + "offset", ByteBuffer.allocate(8).putLong((1L << 40) + hop).array())
            .add("kafka_dlt-original-consumer-group", ("group" + hop).getBytes(UTF_8));
      }
      assertEquals(new Origin(null, "group0", new Location(new TopicPartition("topic0", 300), 1L << 40)), Origin.read(headers));
      ConsumerRecord<String, String> redriven = new ConsumerRecord<>("topic0", 0, 0, null, null);
      headers.forEach(redriven.headers()::add);
      assertNull(Origin.of(redriven).group());
    }
  }

  @Test
  void malformedHeadersNameNoOrigin() {
    for (String prefix : List.of(Origin.PREFIX, "kafka_original-")) {
      for (byte[] offset : new byte[][] {null, {}, "-1".getBytes(UTF_8), "seven".getBytes(UTF_8), "9".repeat(20).getBytes(UTF_8)}) {
        byte[] partition = "0000".getBytes(UTF_8);
        assertNull(Origin.read(new RecordHeaders().add(prefix + "topic", partition).add(prefix + "partition", partition).add(prefix + "offset", offset)));
      }
    }
  }

  private ConsumerRecord<String, String> copyOf(int sent) {
    ConsumerRecord<String, String> copy = record(client.history().get(sent).topic(), 0);
    client.history().get(sent).headers().forEach(copy.headers()::add);
    return copy;
  }
}
