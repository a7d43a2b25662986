package commitaudit;

import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.retrytopic.DestinationTopic;
import org.springframework.kafka.retrytopic.DestinationTopicResolver;

/**
 * Knows the dead letters and retry copies among what a container's thread sends. It watches the producer because
 * a recoverer may return without sending, or before the broker has answered, and never says where the copy went.
 */
final class SpringCopies implements AuditedProducer.Copies {
  private final BeanFactory beans;
  private final Map<String, Optional<DestinationTopic>> destinations = new ConcurrentHashMap<>();

  SpringCopies(BeanFactory beans) {
    this.beans = beans;
  }

  @Override
  public <K, V> Future<RecordMetadata> send(Producer<K, V> producer, ProducerRecord<K, V> copy, Callback callback) {
    for (String prefix : Origin.SPRING_PREFIXES) {
      Headers headers = copy.headers();
      Header offset = headers.lastHeader(prefix + "offset");
      Location named = offset == null ? null : Origin.springLocation(headers.lastHeader(prefix + "topic"), headers.lastHeader(prefix + "partition"), offset);
      if (named == null) {
        continue;
      }
      // A recoverer either passes on the very header objects that the failed record had, or adds a set that names it.
      ConsumerRecord<?, ?> source = AuditInterceptor.lastPolled(record -> record.headers().lastHeader(offset.key()) == offset);
      if (source == null) {
        source = AuditInterceptor.lastPolled(record -> Location.of(record).equals(named));
      }
      Forwarding forwarding = source == null ? null : forwarding(source, copy.topic(), Location.of(source).equals(named));
      if (forwarding != null) {
        boolean unread = source.headers().lastHeader("springDeserializerExceptionValue") != null || source.headers().lastHeader("springDeserializerExceptionKey") != null;
        return forwarding.send(producer, copy, unread ? "deserialize" : "listener", callback);
      }
    }
    return null;
  }

  /** A listener's own output may carry its record's headers too. That is a copy only if it goes back to the origin's topic. */
  private Forwarding forwarding(ConsumerRecord<?, ?> source, String topic, boolean named) {
    Origin origin = Origin.of(source);
    boolean own = ListenerCall.running() && !named;
    Delivery delivery = own && (origin == null || !origin.location().at().topic().equals(topic)) ? null : Delivery.markSelfReported(source);
    if (delivery == null) {
      return null;
    }
    if (own) {
      return Forwarding.redrive(source, delivery);
    }
    boolean retry = destination(topic).filter(next -> !next.isDltTopic()).isPresent();
    return Forwarding.afterFailure(source, delivery, retry ? Outcome.DEFERRED : Outcome.DEAD_LETTERED);
  }

  /** Whether a chain of retry topics ends there. */
  boolean isDeadLetterTopic(String topic) {
    return destination(topic).filter(DestinationTopic::isDltTopic).isPresent();
  }

  private Optional<DestinationTopic> destination(String topic) {
    return destinations.computeIfAbsent(topic, unused -> beans.getBeanProvider(DestinationTopicResolver.class).stream()
        .flatMap(resolver -> beans.getBeanProvider(KafkaListenerEndpointRegistry.class).stream()
            .flatMap(registry -> registry.getListenerContainerIds().stream())
            .flatMap(listener -> find(resolver, listener, topic).stream()))
        .findAny());
  }

  private static Optional<DestinationTopic> find(DestinationTopicResolver resolver, String listener, String topic) {
    try {
      return Optional.of(resolver.getDestinationTopicByName(listener, topic));
    } catch (RuntimeException notInItsChain) {
      return Optional.empty();
    }
  }
}
