package example;

import commitaudit.CommitAudit;
import commitaudit.Outcome;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.TimeoutException;

/** Three ways to join a dead letter to its commit: commit-first, publish-first and transactional. */
public final class DeadLetters {
  private static final TopicPartition SOURCE = new TopicPartition(Job.TOPIC, 0);
  private static final boolean TRANSACTIONAL = Orders.MODE.equals("transactional");
  /** What goes wrong in this run. */
  private static String mishap = System.getProperty("mishap", "");
  private static Consumer<String, String> consumer;
  private static Producer<String, String> producer;

  public static void main(String[] args) throws Exception {
    Map<String, Object> config = Orders.producerConfig();
    if (TRANSACTIONAL) {
      config.putAll(Map.of("transactional.id", Job.GROUP, "max.block.ms", mishap.equals("unanswered") ? 10_000 : 120_000));
    }
    consumer = CommitAudit.newConsumer(Job.consumerConfig());
    producer = CommitAudit.wrap(new KafkaProducer<>(config), consumer);
    try {
      consume();
    } catch (TimeoutException unanswered) {
      System.out.println("gave up: " + unanswered.getMessage());
    } finally {
      producer.close(Duration.ZERO);
      consumer.close();
    }
  }

  private static void consume() throws InterruptedException, ExecutionException {
    if (TRANSACTIONAL) {
      producer.initTransactions();
    }
    consumer.subscribe(List.of(Job.TOPIC));
    while (consumer.assignment().isEmpty() || consumer.position(SOURCE) < Job.RECORDS) {
      ConsumerRecords<String, String> orders = consumer.poll(Duration.ofMillis(50));
      if (TRANSACTIONAL && !orders.isEmpty()) {
        transact(orders.records(SOURCE));
      } else {
        for (ConsumerRecord<String, String> order : orders) {
          handle(order);
          consumer.commitSync(past(order));
        }
      }
    }
  }

  private static void transact(List<ConsumerRecord<String, String>> orders) throws InterruptedException, ExecutionException {
    producer.beginTransaction();
    for (ConsumerRecord<String, String> order : orders) {
      handle(order);
    }
    producer.sendOffsetsToTransaction(past(orders.get(orders.size() - 1)), consumer.groupMetadata());
    if (mishap.equals("abort")) {
      mishap = "";
      producer.abortTransaction();
      consumer.seek(SOURCE, orders.get(0).offset());
    } else {
      producer.commitTransaction();
    }
  }

  private static void handle(ConsumerRecord<String, String> order) throws InterruptedException, ExecutionException {
    try {
      producer.send(Orders.handle(order)).get();
      CommitAudit.done(order);
    } catch (IllegalStateException poison) {
      CommitAudit.done(order, Outcome.FAILED);
      if (Orders.MODE.equals("commit-first")) {
        consumer.commitSync(past(order));
        awaitKill();
      }
      CommitAudit.deadLetter(order, "validate", producer, new ProducerRecord<>(Job.TOPIC + "-dlt", order.key(), order.value())).get();
      awaitKill();
    }
  }

  private static void awaitKill() throws InterruptedException {
    if (mishap.equals("kill")) {
      System.out.println("worst moment");
      Thread.sleep(Long.MAX_VALUE);
    }
  }

  private static Map<TopicPartition, OffsetAndMetadata> past(ConsumerRecord<?, ?> order) {
    return Map.of(SOURCE, new OffsetAndMetadata(order.offset() + 1));
  }
}
