package example;

import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.common.serialization.StringDeserializer;

/** What the test asks of a program, as system properties. */
final class Job {
  static final String BROKERS = System.getProperty("brokers");
  static final String GROUP = System.getProperty("group");
  static final String TOPIC = System.getProperty("topic");
  static final int RECORDS = Integer.getInteger("records");
  static final boolean FAULTY = Boolean.getBoolean("faulty");

  private Job() {}

  /** Includes every system property that starts with "consumer.". */
  static Map<String, Object> consumerConfig() {
    Map<String, Object> config = new HashMap<>(Map.of(
        "bootstrap.servers", BROKERS, "group.id", GROUP, "auto.offset.reset", "earliest", "max.poll.records", 7,
        "enable.auto.commit", false, "key.deserializer", StringDeserializer.class, "value.deserializer", StringDeserializer.class));
    for (String name : System.getProperties().stringPropertyNames()) {
      if (name.startsWith("consumer.")) {
        config.put(name.substring("consumer.".length()), System.getProperty(name));
      }
    }
    return config;
  }
}
