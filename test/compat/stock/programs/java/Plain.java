import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** A kafka-clients poll loop that commits after each record, or in mode commit-first before the loop. */
public final class Plain {
  static final String TOPIC = System.getenv("TOPIC"), MODE = System.getenv("MODE");
  static final long RECORDS = Long.parseLong(System.getenv("RECORDS"));
  static final Map<String, Object> CONFIG =
      Map.of(
          "bootstrap.servers", System.getenv("BROKERS"),
          "group.id", System.getenv("GROUP"),
          "enable.auto.commit", false,
          "auto.offset.reset", "earliest",
          "key.deserializer", StringDeserializer.class,
          "value.deserializer", StringDeserializer.class);

  public static void main(String[] args) {
    var partition = new TopicPartition(TOPIC, 0);
    boolean commitFirst = MODE.equals("commit-first");
    try (var consumer = new KafkaConsumer<String, String>(CONFIG)) {
      consumer.subscribe(List.of(TOPIC));
      for (long next = 0; next < RECORDS; ) {
        var records = consumer.poll(Duration.ofMillis(200));
        if (commitFirst && !records.isEmpty()) {
          Ledger.write("commit", consumer.position(partition));
          consumer.commitSync();
        }
        for (var record : records) {
          Ledger.handle(record.offset());
          next = record.offset() + 1;
          if (!commitFirst) {
            Ledger.write("commit", next);
            consumer.commitSync(Map.of(partition, new OffsetAndMetadata(next)));
          }
        }
      }
    }
  }
}
