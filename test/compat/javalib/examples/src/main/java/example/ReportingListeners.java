package example;

import commitaudit.CommitAudit;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.support.Acknowledgment;

/** Spring listeners that say themselves where their work ends. */
public class ReportingListeners implements AutoCloseable {
  private final Ledger ledger;
  private final ExecutorService worker = Executors.newSingleThreadExecutor();

  ReportingListeners(Ledger ledger) {
    this.ledger = ledger;
  }

  @KafkaListener(topics = "${topic}", ackMode = "MANUAL_IMMEDIATE", autoStartup = "#{'${listener}' == 'done'}")
  void done(ConsumerRecord<String, String> record, Acknowledgment ack) {
    Listeners.acknowledge(ack, () -> {
      ledger.write(record);
      CommitAudit.done(record);
    });
  }

  @KafkaListener(topics = "${topic}", ackMode = "MANUAL", autoStartup = "#{'${listener}' == 'hand-off'}")
  void handOff(ConsumerRecord<String, String> record, Acknowledgment ack) {
    CommitAudit.handedOff(record);
    worker.execute(() -> done(record, ack));
  }

  @Override
  public void close() {
    worker.shutdown();
  }
}
