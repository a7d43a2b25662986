package example;

import commitaudit.SpringAudit;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.kafka.autoconfigure.DefaultKafkaConsumerFactoryCustomizer;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultAfterRollbackProcessor;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.SeekUtils;
import org.springframework.kafka.retrytopic.TopicSuffixingStrategy;
import org.springframework.scheduling.annotation.EnableScheduling;

/** Spring's ways with a poison record. Only the import of SpringAudit knows of the library. It runs until its input closes. */
@EnableAutoConfiguration
@EnableScheduling
@Import(SpringAudit.class)
public class SpringDeadLetters {
  record Records(KafkaTemplate<String, String> template) {
    @KafkaListener(topics = "${topic}")
    void listen(ConsumerRecord<String, String> order) {
      template.send(Orders.handle(order)).join();
    }
  }

  record Batches(KafkaTemplate<String, String> template) {
    @KafkaListener(topics = "${topic}", batch = "true")
    void listen(List<ConsumerRecord<String, String>> orders) {
      for (ConsumerRecord<String, String> order : orders) {
        try {
          template.send(Orders.handle(order)).join();
        } catch (IllegalStateException poison) {
          throw new BatchListenerFailedException("poison", poison, order);
        }
      }
    }
  }

  record RetryTopics(KafkaTemplate<String, String> template) {
    @RetryableTopic(backOff = @BackOff(delay = 2000, multiplier = 1.5), topicSuffixingStrategy = TopicSuffixingStrategy.SUFFIX_WITH_INDEX_VALUE)
    @KafkaListener(topics = "${topic}", groupId = "${group}")
    void listen(ConsumerRecord<String, String> order) {
      template.send(Orders.handle(order)).join();
    }
  }

  static class Recovery {
    @Bean
    DefaultErrorHandler errorHandler(KafkaTemplate<?, ?> template) {
      DeadLetterPublishingRecoverer recoverer = new DeadLetterPublishingRecoverer(template);
      recoverer.setFailIfSendResultIsError(!Orders.MODE.equals("careless"));
      return new DefaultErrorHandler(recoverer);
    }
  }

  static class RecoveryAfterRollback {
    @Bean
    AfterRollbackProcessor<Object, Object> afterRollback(KafkaTemplate<?, ?> template) {
      return new DefaultAfterRollbackProcessor<>(new DeadLetterPublishingRecoverer(template), SeekUtils.DEFAULT_BACK_OFF, template, true);
    }
  }

  @Bean
  DefaultKafkaConsumerFactoryCustomizer consumerConfig() {
    return factory -> factory.updateConfigs(Job.consumerConfig());
  }

  public static void main(String[] args) throws IOException {
    List<String> settings = new ArrayList<>(List.of("--spring.kafka.bootstrap-servers=" + Job.BROKERS, "--spring.kafka.consumer.group-id=" + Job.GROUP,
        "--spring.kafka.listener.poll-timeout=100ms", "--spring.kafka.consumer.fetch-max-wait=50ms"));
    Class<?>[] sources = switch (Orders.MODE) {
      case "retry-topics" -> new Class<?>[] {SpringDeadLetters.class, RetryTopics.class};
      case "batch" -> new Class<?>[] {SpringDeadLetters.class, Batches.class, Recovery.class};
      case "transactional" -> {
        settings.add("--spring.kafka.producer.transaction-id-prefix=" + Job.GROUP);
        yield new Class<?>[] {SpringDeadLetters.class, Records.class, RecoveryAfterRollback.class};
      }
      default -> new Class<?>[] {SpringDeadLetters.class, Records.class, Recovery.class};
    };
    ConfigurableApplicationContext context = SpringApplication.run(sources, settings.toArray(String[]::new));
    System.in.read();
    context.close();
  }
}
