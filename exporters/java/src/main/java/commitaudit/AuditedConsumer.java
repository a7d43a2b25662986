package commitaudit;

import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.FencedInstanceIdException;
import org.apache.kafka.common.errors.GroupAuthorizationException;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.WakeupException;

/** Adds what an interceptor cannot see: a commit as it is sent, its failure, and revoked partitions. */
final class AuditedConsumer extends Decorator {
  private final Consumer<?, ?> consumer;
  final Recorder recorder;
  /** Partitions whose position the client knows without asking the broker. */
  private final Set<TopicPartition> positioned = new HashSet<>();

  private AuditedConsumer(Consumer<?, ?> consumer, Recorder recorder) {
    super(consumer);
    this.consumer = consumer;
    this.recorder = recorder;
  }

  @SuppressWarnings("unchecked")
  static <K, V> Consumer<K, V> wrap(Consumer<K, V> consumer, Recorder recorder) {
    return new AuditedConsumer(consumer, recorder).as(Consumer.class);
  }

  @Override
  Object handle(Method method, Object[] args) throws Throwable {
    switch (method.getName()) {
      case "commitSync", "commitAsync":
        commit(method, args == null ? new Object[0] : args);
        return null;
      case "subscribe":
        return subscribe(method, args);
      default:
        Object result = call(method, args);
        follow(method.getName(), args, result);
        return result;
    }
  }

  private void follow(String method, Object[] args, Object result) {
    switch (method) {
      case "poll" -> positioned.addAll(((ConsumerRecords<?, ?>) result).partitions());
      case "seekToBeginning", "seekToEnd" -> {
        Collection<?> sought = (Collection<?>) args[0];
        positioned.removeIf(at -> sought.isEmpty() || sought.contains(at));
      }
      case "assign", "unsubscribe" -> {
        Set<TopicPartition> gone = new HashSet<>(recorder.held());
        gone.removeAll(consumer.assignment());
        release(gone);
      }
      default -> { }
    }
  }

  @SuppressWarnings("unchecked")
  private void commit(Method method, Object[] args) throws Throwable {
    boolean explicit = args.length > 0 && method.getParameterTypes()[0] == Map.class;
    List<Event> commit = recorder.startCommit(explicit ? AuditInterceptor.positions((Map<?, ?>) args[0]) : positions());
    try {
      if (method.getName().equals("commitSync")) {
        call(method, args);
        recorder.endCommit(commit, outcome(null));
        return;
      }
      OffsetCommitCallback theirs = args.length == 0 ? null : (OffsetCommitCallback) args[args.length - 1];
      OffsetCommitCallback ours = (offsets, failure) -> {
        recorder.endCommit(commit, outcome(failure));
        if (theirs != null) {
          theirs.onComplete(offsets, failure);
        } else if (failure != null) {
          Warning.COMMIT_FAILED.log(failure);
        }
      };
      if (explicit) {
        consumer.commitAsync((Map<TopicPartition, OffsetAndMetadata>) args[0], ours);
      } else {
        consumer.commitAsync(ours);
      }
    } catch (Throwable failure) {
      recorder.endCommit(commit, outcome(failure));
      throw failure;
    }
  }

  /** What a commit without offsets is about to send. The interceptor reports any partition left out here. */
  private Map<TopicPartition, Long> positions() {
    Map<TopicPartition, Long> positions = new HashMap<>();
    for (TopicPartition at : consumer.assignment()) {
      try {
        if (positioned.contains(at)) {
          positions.put(at, consumer.position(at, Duration.ZERO));
        }
      } catch (WakeupException meantForTheApplication) {
        consumer.wakeup();
      } catch (KafkaException | IllegalStateException noValidPosition) {
        positioned.remove(at);
      }
    }
    return positions;
  }

  /** Only a refusal is a failure. After a timeout or a wakeup, the broker may still have taken the commit. */
  private static String outcome(Throwable failure) {
    if (failure == null) {
      return Outcome.OK.word;
    }
    boolean refused = failure instanceof CommitFailedException || failure instanceof RebalanceInProgressException
        || failure instanceof FencedInstanceIdException || failure instanceof GroupAuthorizationException;
    return refused ? Outcome.FAILED.word : Recorder.UNKNOWN;
  }

  private Object subscribe(Method method, Object[] args) throws Throwable {
    if (args.length > 1 && args[1] == null) {
      return call(method, args);
    }
    Method withListener = Consumer.class.getMethod("subscribe", method.getParameterTypes()[0], ConsumerRebalanceListener.class);
    Object result = call(withListener, args[0], releasing(args.length == 1 ? null : (ConsumerRebalanceListener) args[1]));
    if (args[0] instanceof Collection<?> topics && topics.isEmpty()) {
      follow("unsubscribe", null, null);
    }
    return result;
  }

  /** Releases after the application's listener, which may be null, has had its chance to commit. */
  private ConsumerRebalanceListener releasing(ConsumerRebalanceListener listener) {
    return new ConsumerRebalanceListener() {
      @Override
      public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        if (listener != null) {
          listener.onPartitionsAssigned(partitions);
        }
      }

      @Override
      public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        giveUp(partitions, () -> listener.onPartitionsRevoked(partitions));
      }

      @Override
      public void onPartitionsLost(Collection<TopicPartition> partitions) {
        giveUp(partitions, () -> listener.onPartitionsLost(partitions));
      }

      private void giveUp(Collection<TopicPartition> partitions, Runnable callback) {
        try {
          if (listener != null) {
            callback.run();
          }
        } finally {
          release(partitions);
        }
      }
    };
  }

  private void release(Collection<TopicPartition> partitions) {
    partitions.forEach(positioned::remove);
    recorder.release(partitions);
  }
}
