package example;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** The work of the programs with a poison record. Their ledger is what they print here, and what they write to Kafka. */
final class Orders {
  static final String MODE = System.getProperty("mode");

  private static final AtomicBoolean FLAKY = new AtomicBoolean(Boolean.getBoolean("flaky"));

  private Orders() {}

  /** Order 3 always fails, and order 5 fails once if the job is flaky. Returns the effect, for the caller to send. */
  static ProducerRecord<String, String> handle(ConsumerRecord<String, String> order) {
    System.out.println("attempt " + order.value());
    if (order.value().equals("3") || order.value().equals("5") && FLAKY.getAndSet(false)) {
      throw new IllegalStateException("order " + order.value());
    }
    return new ProducerRecord<>(Job.TOPIC + "-done", order.key(), order.value());
  }

  static Map<String, Object> producerConfig() {
    return new HashMap<>(Map.of("bootstrap.servers", System.getProperty("producer.brokers", Job.BROKERS),
        "key.serializer", StringSerializer.class, "value.serializer", StringSerializer.class));
  }
}
