package example;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.support.Acknowledgment;

/** Spring listeners that know nothing of the library. The property "listener" starts one of them. */
public class Listeners {
  private static final int POISON = 3;

  private final Ledger ledger;
  private final AtomicBoolean nacked = new AtomicBoolean();

  Listeners(Ledger ledger) {
    this.ledger = ledger;
  }

  @KafkaListener(topics = "${topic}", ackMode = "MANUAL_IMMEDIATE", autoStartup = "#{'${listener}' == 'record'}")
  void record(ConsumerRecord<String, String> record, Acknowledgment ack) {
    acknowledge(ack, () -> ledger.write(record));
  }

  @KafkaListener(topics = "${topic}", ackMode = "MANUAL_IMMEDIATE", batch = "true", autoStartup = "#{'${listener}' == 'batch'}")
  void batch(List<ConsumerRecord<String, String>> records, Acknowledgment ack) {
    acknowledge(ack, () -> records.forEach(ledger::write));
  }

  @KafkaListener(topics = "${topic}", ackMode = "MANUAL_IMMEDIATE", autoStartup = "#{'${listener}' == 'nack'}")
  void nack(ConsumerRecord<String, String> record, Acknowledgment ack) {
    if (record.offset() == POISON && !nacked.getAndSet(true)) {
      ack.nack(Duration.ZERO);
    } else {
      record(record, ack);
    }
  }

  @KafkaListener(topics = "${topic}", ackMode = "RECORD", autoStartup = "#{'${listener}' == 'poison'}")
  void poison(ConsumerRecord<String, String> record) {
    if (record.offset() == POISON) {
      throw new IllegalStateException("poison");
    }
    ledger.write(record);
  }

  @KafkaListener(topics = "${topic}", ackMode = "MANUAL_IMMEDIATE", autoStartup = "#{'${listener}' == 'poison-ack'}")
  void poisonAck(ConsumerRecord<String, String> record, Acknowledgment ack) {
    acknowledge(ack, () -> poison(record));
  }

  @KafkaListener(topics = "${topic}", batch = "true", autoStartup = "#{'${listener}' == 'poison-batch'}")
  void poisonBatch(List<ConsumerRecord<String, String>> records) {
    for (ConsumerRecord<String, String> record : records) {
      if (record.offset() == POISON) {
        throw new BatchListenerFailedException("poison", record);
      }
      ledger.write(record);
    }
  }

  static void acknowledge(Acknowledgment ack, Runnable work) {
    if (Job.FAULTY) {
      ack.acknowledge();
      work.run();
    } else {
      work.run();
      ack.acknowledge();
    }
  }
}
