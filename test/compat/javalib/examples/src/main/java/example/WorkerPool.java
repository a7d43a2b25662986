package example;

import commitaudit.CommitAudit;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;

/**
 * Auto-commit with a worker pool. The sound loop waits for its workers before it polls again. The
 * faulty one runs ahead of them, and shuts down with its last five records still queued.
 */
public final class WorkerPool {
  public static void main(String[] args) throws Exception {
    Map<String, Object> config = Job.consumerConfig();
    config.put("enable.auto.commit", true);
    config.put("auto.commit.interval.ms", 20);
    config.put("interceptor.classes", "commitaudit.AuditInterceptor");
    ExecutorService pool = Executors.newFixedThreadPool(4);
    try (Ledger ledger = new Ledger();
        Consumer<String, String> consumer = Boolean.getBoolean("wrapped") ? CommitAudit.newConsumer(config) : new KafkaConsumer<>(config)) {
      consumer.subscribe(List.of(Job.TOPIC));
      List<Callable<Void>> queued = new ArrayList<>();
      while (!ledger.allCommitted()) {
        for (ConsumerRecord<String, String> record : consumer.poll(Duration.ofMillis(50))) {
          queued.add(() -> {
            ledger.write(record);
            CommitAudit.done(record);
            return null;
          });
        }
        if (!Job.FAULTY) {
          pool.invokeAll(queued);
          queued.clear();
        }
      }
      if (Job.FAULTY) {
        // This answer follows the last commit's on one connection, so the client has now heard of that commit too.
        consumer.committed(consumer.assignment());
        pool.invokeAll(queued.subList(0, queued.size() - 5));
      }
    } finally {
      pool.shutdown();
    }
  }
}
