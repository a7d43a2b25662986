package commitaudit;

import static commitaudit.RecorderTest.AT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.aopalliance.intercept.MethodInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.producer.MockProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Test;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.GenericMessageListener;
import org.springframework.kafka.listener.KafkaBackoffException;
import org.springframework.kafka.listener.ListenerExecutionFailedException;

/** Spring's own recoverer and template, over a mock producer. */
class SpringCopiesTest extends Rig {
  private static final Exception FAILURE = new ListenerExecutionFailedException("poison", "billing", null);

  private final AuditInterceptor<String, String> interceptor = new AuditInterceptor<>(recorder);
  private final SpringCopies copies = new SpringCopies(new DefaultListableBeanFactory());
  private final MockProducer<String, String> broker = new MockProducer<>(true, null, new StringSerializer(), new StringSerializer()) {
    @Override
    public void close(Duration timeout) {}
  };
  private final KafkaTemplate<String, String> template = new KafkaTemplate<>(() -> AuditedProducer.wrap(broker, AuditInterceptor::lastPolled, copies));
  private final DeadLetterPublishingRecoverer recoverer = new DeadLetterPublishingRecoverer(template);

  private void poll(List<ConsumerRecord<String, String>> records) {
    interceptor.onConsume(new ConsumerRecords<>(Map.of(Location.of(records.get(0)).at(), records), Map.of()));
    events();
  }

  private ConsumerRecord<String, String> poll(String topic, long offset) {
    ConsumerRecord<String, String> record = record(topic, offset);
    broker.history().stream().filter(sent -> sent.topic().equals(topic)).forEach(sent -> sent.headers().forEach(record.headers()::add));
    poll(List.of(record(topic, offset - 1), record));
    return record;
  }

  @SuppressWarnings("unchecked")
  private void listen(Object data, Runnable handler) {
    ProxyFactory factory = new ProxyFactory((GenericMessageListener<Object>) unused -> handler.run());
    factory.addAdvice((MethodInterceptor) invocation -> ListenerCall.around(invocation, copies));
    ((GenericMessageListener<Object>) factory.getProxy()).onMessage(data);
  }

  private void fail(Object data, RuntimeException failure) {
    assertThrows(failure.getClass(), () -> listen(data, () -> {
      throw failure;
    }));
  }

  @Test
  void tenAttemptsAndTheirRecoveryAreTenAttempts() {
    ConsumerRecord<String, String> record = poll("orders", 7);
    for (int attempt = 0; attempt < 10; attempt++) {
      fail(record, new IllegalStateException());
    }
    assertEquals(Collections.nCopies(10, "PROCESS [7, 8] failed"), told());
    SpringAudit.deadLettering(recoverer).accept(record, FAILURE);
    assertEquals(List.of("PROCESS [7, 8] dead_lettered forwarding to orders-dlt-0@0"), told());
    assertEquals("10", headersOf(broker.history().get(0)).get("attempt.count"));
  }

  @Test
  void aSecondHopKeepsTheOriginWhetherOrNotSpringAppends() {
    for (boolean append : List.of(true, false)) {
      broker.clear();
      recoverer.setAppendOriginalHeaders(append);
      recoverer.accept(poll("orders" + append, 7), FAILURE);
      ConsumerRecord<String, String> copy = poll("orders" + append + "-dlt", 4);
      List.of("cluster", "group", "topic", "partition", "offset").forEach(name -> copy.headers().remove(Origin.PREFIX + name));
      recoverer.accept(copy, FAILURE);
      assertEquals("PROCESS [4, 5] dead_lettered forwarding from orders%s-0@7 to orders%s-dlt-dlt-0@0".formatted(append, append), told().get(1));
    }
  }

  @Test
  void aFailedSendThatTheRecovererSwallowsIsStillSeen() {
    broker.sendException = new KafkaException();
    recoverer.setFailIfSendResultIsError(false);
    SpringAudit.deadLettering(recoverer).accept(poll("orders", 7), FAILURE);
    assertEquals(List.of("PROCESS [7, 8] failed", "PROCESS [7, 8] failed forwarding"), told());
  }

  @Test
  void aRecovererOfOnesOwnIsTakenAtItsWord() {
    ConsumerRecord<String, String> record = poll("orders", 7);
    assertThrows(KafkaException.class, () -> SpringAudit.deadLettering((unused, failure) -> {
      throw new KafkaException();
    }).accept(record, FAILURE));
    SpringAudit.deadLettering((unused, failure) -> { }).accept(record, FAILURE);
    assertEquals(List.of("PROCESS [7, 8] failed", "PROCESS [7, 8] failed forwarding", "PROCESS [7, 8] dead_lettered forwarding"), told());
  }

  @Test
  void aListenersOutputIsACopyOnlyIfItGoesBackToTheOrigin() {
    recoverer.accept(poll("orders", 7), FAILURE);
    ConsumerRecord<String, String> dead = poll("orders-dlt", 4);
    for (String topic : List.of("invoices", "orders")) {
      listen(dead, () -> template.send(new ProducerRecord<>(topic, 0, "key", "value", dead.headers())));
    }
    assertEquals(List.of("PROCESS [4, 5] ok from orders-0@7", "PROCESS [4, 5] deferred forwarding from orders-0@7 to orders-0@0"), told());
  }

  @Test
  void recordsThatNoHandlerReachedHaveNoAttempt() {
    List<ConsumerRecord<String, String>> batch = List.of(record("orders", 0), record("orders", 1), record("orders", 2));
    poll(batch);
    fail(batch.get(0), new KafkaBackoffException("not due", AT, "listener", 0));
    fail(batch, new BatchListenerFailedException("poison", 1));
    assertEquals(List.of("PROCESS [0, 1] ok", "PROCESS [1, 2] failed"), told());
  }
}
