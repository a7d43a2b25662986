package commitaudit;

import static commitaudit.RecorderTest.AT;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.Test;

class HashesTest extends Rig {
  /** TestPackedAttemptsVector in test/compat/javalib decodes the same file. */
  @Test
  void attemptsArePackedAsTheCollectorReadsThem() throws IOException {
    Subject first = new Subject(new Location(AT, 1L << 40), Hashes.key("Zoë"), 0, null);
    Event event = Event.attempts(first, "ok", 1000);
    event.add(first, 1000, 1300);
    event.add(new Subject(new Location(AT, 5), Hashes.key(7L), Hashes.operation("payment-1"), null), 1100, 1200);
    event.add(RecorderTest.plain(6), 5_000_001_000L, 5_000_001_000L);
    assertEquals(Files.readString(Path.of("src/test/resources/attempts.hex")).strip(), HexFormat.of().formatHex(event.packed.bytes()));
  }

  @Test
  void aKeyIsHashedAsItsBytes() {
    ByteBuffer buffer = ByteBuffer.wrap("a key".getBytes(UTF_8)).position(2);
    assertEquals(List.of(Hashes.key("key"), Hashes.key("key")), List.of(Hashes.key("key".getBytes(UTF_8)), Hashes.key(buffer)));
    assertEquals(2, buffer.position());
    assertEquals(List.of(0L, 0L, 0L), List.of(Hashes.key(null), Hashes.key(""), Hashes.key(new Object())));
  }

  @Test
  void keysAreHashedOnlyOnRequestAndShareBoundedSpans() {
    Recorder unkeyed = new Recorder(outbox, RecorderTest.BILLING);
    ConsumerRecord<String, String> plain = new ConsumerRecord<>("orders", 0, 0, "key", "value");
    Delivery.note(plain, unkeyed).report(plain, Outcome.OK);
    unkeyed.cut();
    assertNull(events().get(0).packed);

    for (int offset = 0; offset < 3000; offset++) {
      ConsumerRecord<String, String> record = new ConsumerRecord<>("orders", 0, offset, "key", "value");
      Delivery.note(record, recorder).report(record, Outcome.OK);
    }
    List<Event> spans = events();
    assertEquals(3000, spans.get(spans.size() - 1).offsets.past());
    assertEquals(List.of(true), spans.stream().map(e -> e.packed.size() < 17_000 && spans.size() < 5).distinct().toList());
  }

  @Test
  void anOperationIsNeverLeftOutOfASharedSpan() {
    CommitAudit.done(record("orders", 0));
    ConsumerRecord<String, String> payment = record("orders", 1);
    CommitAudit.operation(payment, "payment-1");
    CommitAudit.done(payment);
    assertEquals(List.of(false, true), events().stream().map(e -> e.packed != null).toList());
  }
}
