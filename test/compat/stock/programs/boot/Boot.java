import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.kafka.annotation.KafkaListener;

/** A listener with Spring Boot's default commits and error handler, traced by Micrometer with no agent. */
@EnableAutoConfiguration
public class Boot {
  static final CountDownLatch finished = new CountDownLatch(1);

  @KafkaListener(topics = "${TOPIC}", groupId = "${GROUP}")
  void listen(ConsumerRecord<String, String> record) {
    ledger("begin", record.offset());
    if (String.valueOf(record.offset()).equals(System.getenv("POISON"))) {
      throw new IllegalStateException("poison");
    }
    ledger("done", record.offset());
    if (record.offset() + 1 == Long.parseLong(System.getenv("RECORDS"))) {
      finished.countDown();
    }
  }

  static void ledger(String step, long offset) {
    System.out.println("ledger " + step + " " + offset + " " + System.currentTimeMillis());
  }

  public static void main(String[] args) throws Exception {
    try (var context = SpringApplication.run(Boot.class,
        "--spring.application.name=${GROUP}",
        "--spring.kafka.bootstrap-servers=${BROKERS}",
        "--spring.kafka.consumer.auto-offset-reset=earliest",
        "--spring.kafka.listener.observation-enabled=true",
        "--management.otlp.metrics.export.enabled=false",
        // Boot 3 reads the first of these, and Boot 4 the second.
        "--management.otlp.tracing.endpoint=${OTEL_EXPORTER_OTLP_ENDPOINT}/v1/traces",
        "--management.opentelemetry.tracing.export.otlp.endpoint=${OTEL_EXPORTER_OTLP_ENDPOINT}/v1/traces")) {
      finished.await();
    }
  }
}
