package commitaudit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.MockConsumer;
import org.apache.kafka.clients.producer.MockProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** A recorder with no collector, and a producer that answers when a test tells it to. */
class Rig {
  final Outbox outbox = new Outbox(Long.MAX_VALUE);
  final Recorder recorder = new Recorder(outbox, new Reader("east", "billing", true));
  final MockProducer<String, String> client = new MockProducer<>(false, null, new StringSerializer(), new StringSerializer());
  final Producer<String, String> producer = CommitAudit.wrap(client, AuditedConsumer.wrap(new MockConsumer<>("earliest"), recorder));

  ConsumerRecord<String, String> record(String topic, long offset) {
    ConsumerRecord<String, String> record = new ConsumerRecord<>(topic, 0, offset, null, "value");
    Delivery.note(record, recorder);
    return record;
  }

  static ProducerRecord<String, String> copyTo(String topic) {
    return new ProducerRecord<>(topic, 0, null, "value");
  }

  static Map<String, String> headersOf(ProducerRecord<?, ?> sent) {
    return Arrays.stream(sent.headers().toArray()).filter(header -> header.key().startsWith("commitaudit."))
        .collect(Collectors.toMap(header -> header.key().substring("commitaudit.".length()), header -> new String(header.value(), UTF_8)));
  }

  List<Event> events() {
    recorder.cut();
    return RecorderTest.drain(outbox);
  }

  List<String> told() {
    return events().stream().map(e -> RecorderTest.describe(e) + (e.forwarding ? " forwarding" : "") + (e.inDoubt ? " in doubt" : "")
        + (e.origin == null ? "" : " from " + name(e.origin.location())) + (e.copy == null ? "" : " to " + name(e.copy))).toList();
  }

  private static String name(Location location) {
    return location.at() + "@" + location.offset();
  }
}
