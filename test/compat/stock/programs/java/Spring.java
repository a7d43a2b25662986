import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.AcknowledgingMessageListener;
import org.springframework.kafka.listener.BatchAcknowledgingMessageListener;
import org.springframework.kafka.listener.ContainerProperties.AckMode;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.util.backoff.FixedBackOff;

/** A listener with AckMode.MANUAL. A failing record is retried once, then dropped, or in mode dead-letter sent on. */
public final class Spring {
  static final CountDownLatch finished = new CountDownLatch(1);

  public static void main(String[] args) throws Exception {
    var producers = new DefaultKafkaProducerFactory<>(
        Map.of("bootstrap.servers", System.getenv("BROKERS")), new StringSerializer(), new StringSerializer());
    var recoverer = new DeadLetterPublishingRecoverer(new KafkaTemplate<>(producers));
    var once = new FixedBackOff(0, 1);

    var factory = new ConcurrentKafkaListenerContainerFactory<String, String>();
    factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(Plain.CONFIG));
    factory.getContainerProperties().setAckMode(AckMode.MANUAL);
    factory.getContainerProperties().setPollTimeout(200);
    factory.setCommonErrorHandler(!Plain.MODE.equals("dead-letter") ? new DefaultErrorHandler(once)
        : new DefaultErrorHandler((record, error) -> {
          recoverer.accept(record, error);
          Ledger.write("dead-letter", record.offset());
        }, once));

    var container = factory.createContainer(Plain.TOPIC);
    if (Plain.MODE.equals("batch")) {
      container.setupMessageListener((BatchAcknowledgingMessageListener<String, String>) (records, ack) -> {
        records.forEach(record -> Ledger.handle(record.offset()));
        acknowledge(ack, records.get(records.size() - 1).offset() + 1);
      });
    } else {
      container.setupMessageListener((AcknowledgingMessageListener<String, String>) (record, ack) -> {
        Ledger.handle(record.offset());
        acknowledge(ack, record.offset() + 1);
      });
    }
    container.start();
    finished.await();
    container.stop();
    producers.destroy();
  }

  static void acknowledge(Acknowledgment ack, long next) {
    Ledger.write("commit", next);
    ack.acknowledge();
    if (next == Plain.RECORDS) {
      finished.countDown();
    }
  }
}
