package example;

import commitaudit.SpringAudit;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.kafka.autoconfigure.DefaultKafkaConsumerFactoryCustomizer;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.util.backoff.FixedBackOff;

/** A Spring Boot application around {@link Listeners}. */
@EnableAutoConfiguration
@Import({Ledger.class, Listeners.class, ReportingListeners.class})
public class SpringApp {
  @Bean
  static SpringAudit audit() {
    return Boolean.getBoolean("work") ? SpringAudit.withWork(Ledger.class, "write") : new SpringAudit();
  }

  @Bean
  DefaultKafkaConsumerFactoryCustomizer consumerConfig() {
    return factory -> factory.updateConfigs(Job.consumerConfig());
  }

  /** After one retry, Spring's default logs the record and moves on. The sound program keeps it, in the ledger. */
  @Bean
  DefaultErrorHandler errorHandler(Ledger ledger) {
    FixedBackOff once = new FixedBackOff(0, 1);
    return Job.FAULTY ? new DefaultErrorHandler(once)
        : new DefaultErrorHandler(SpringAudit.deadLettering((record, failure) -> ledger.write(record)), once);
  }

  public static void main(String[] args) throws InterruptedException {
    String[] settings = {"--spring.kafka.bootstrap-servers=" + Job.BROKERS, "--spring.kafka.consumer.group-id=" + Job.GROUP,
        "--spring.kafka.listener.poll-timeout=100ms"};
    try (ConfigurableApplicationContext context = SpringApplication.run(SpringApp.class, settings)) {
      while (!context.getBean(Ledger.class).allCommitted()) {
        Thread.sleep(50);
      }
    }
  }
}
