package commitaudit;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.KafkaBackoffException;
import org.springframework.kafka.support.Acknowledgment;

/**
 * One call of a Spring listener, as an attempt at each of its records. It is advice on the listener
 * because a RecordInterceptor hears of success only after AckMode.RECORD has committed.
 */
final class ListenerCall {
  private static final ThreadLocal<ListenerCall> CURRENT = new ThreadLocal<>();

  private final Recorder recorder;
  private final List<ConsumerRecord<?, ?>> records;
  private final List<Delivery> deliveries;
  private final long entered;
  private long workEnded;
  /** The records before the first index succeeded, and those from the second on were never tried. */
  private int succeeded;
  private int tried;
  private Throwable acknowledgementFailure;

  private ListenerCall(Recorder recorder, List<ConsumerRecord<?, ?>> records, SpringCopies copies) {
    this.recorder = recorder;
    this.records = records;
    deliveries = records.stream().map(record -> {
      Delivery delivery = Delivery.note(record, recorder);
      // The handler at the end of a chain of retry topics only logs, unless it says otherwise.
      delivery.detached = copies.isDeadLetterTopic(record.topic());
      return delivery;
    }).toList();
    succeeded = records.size();
    tried = records.size();
    entered = recorder.enterListener();
  }

  static Object around(MethodInvocation invocation, SpringCopies copies) throws Throwable {
    Recorder recorder = AuditInterceptor.lastPolled();
    if (recorder == null || CURRENT.get() != null) {
      return invocation.proceed();
    }
    Object[] args = invocation.getArguments();
    ListenerCall call = new ListenerCall(recorder, recordsOf(args[0]), copies);
    if (args.length > 1 && args[1] instanceof Acknowledgment acknowledgment) {
      args[1] = call.watch(acknowledgment);
    }
    CURRENT.set(call);
    try {
      return invocation.proceed();
    } catch (Throwable failure) {
      call.failed(failure);
      throw failure;
    } finally {
      CURRENT.remove();
      call.report();
    }
  }

  static boolean running() {
    return CURRENT.get() != null;
  }

  /** Notes that work for this thread's listener has just ended. The last such moment counts. */
  static void workEnded() {
    ListenerCall call = CURRENT.get();
    if (call != null) {
      call.workEnded = call.recorder.tick();
    }
  }

  private Acknowledgment watch(Acknowledgment acknowledgment) {
    return new Decorator(acknowledgment) {
      @Override
      Object handle(Method method, Object[] args) throws Throwable {
        try {
          Object result = call(method, args);
          if (method.getName().equals("nack")) {
            stoppedAt(args[0] instanceof Integer index ? index : 0);
          }
          return result;
        } catch (RuntimeException failure) {
          acknowledgementFailure = failure;
          throw failure;
        }
      }
    }.as(Acknowledgment.class);
  }

  private void failed(Throwable failure) {
    succeeded = 0;
    // The record of a retry topic was not yet due, so no handler ran.
    tried = failure instanceof KafkaBackoffException ? 0 : tried;
    // The depth is bounded because causes can form a cycle.
    for (int depth = 0; failure != null && depth < 32; depth++, failure = failure.getCause()) {
      if (failure == acknowledgementFailure && workEnded != 0) {
        succeeded = records.size(); // The commit failed, not the work.
      } else if (failure instanceof BatchListenerFailedException batch) {
        stoppedAt(batch.getRecord() == null ? batch.getIndex() : records.indexOf(batch.getRecord()));
        return;
      }
    }
  }

  private void stoppedAt(int index) {
    boolean known = 0 <= index && index < records.size();
    succeeded = known ? index : 0;
    tried = known ? index + 1 : records.size();
  }

  private void report() {
    Map<TopicPartition, List<Subject>> successes = new HashMap<>();
    for (int i = 0; i < tried; i++) {
      ConsumerRecord<?, ?> record = records.get(i);
      Delivery delivery = deliveries.get(i);
      if (delivery.selfReported) {
        continue;
      }
      if (i < succeeded) {
        Subject subject = delivery.subject(record);
        successes.computeIfAbsent(subject.location().at(), at -> new ArrayList<>()).add(subject);
      } else {
        delivery.report(record, Outcome.FAILED);
      }
    }
    successes.forEach((at, subjects) -> recorder.listenerSucceeded(at, subjects, entered, workEnded));
    recorder.leaveListener();
  }

  private static List<ConsumerRecord<?, ?>> recordsOf(Object data) {
    List<ConsumerRecord<?, ?>> records = new ArrayList<>();
    if (data instanceof ConsumerRecord<?, ?> record) {
      records.add(record);
    } else if (data instanceof ConsumerRecords<?, ?> polled) {
      polled.partitions().forEach(at -> records.addAll(polled.records(at)));
    } else if (data instanceof List<?> batch) {
      batch.forEach(record -> records.add((ConsumerRecord<?, ?>) record));
    }
    return records;
  }
}
