package example;

import commitaudit.CommitAudit;
import java.time.Duration;
import java.util.List;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;

/** commitAsync after the loop over a poll's records or, if faulty, before it. */
public final class AsyncCommit {
  public static void main(String[] args) {
    try (Ledger ledger = new Ledger(); Consumer<String, String> consumer = CommitAudit.newConsumer(Job.consumerConfig())) {
      consumer.subscribe(List.of(Job.TOPIC));
      while (!ledger.allCommitted()) {
        ConsumerRecords<String, String> records = consumer.poll(Duration.ofMillis(50));
        if (records.isEmpty()) {
          continue;
        }
        if (Job.FAULTY) {
          consumer.commitAsync();
        }
        for (ConsumerRecord<String, String> record : records) {
          if (Job.FAULTY) {
            ledger.outlastCommit(record);
          }
          ledger.write(record);
          CommitAudit.done(record);
        }
        if (!Job.FAULTY) {
          consumer.commitAsync();
        }
      }
    }
  }
}
