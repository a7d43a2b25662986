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
import org.springframework.kafka.support.Acknowledgment;

/**
 * One call of a Spring listener, as an attempt at each of its records. It is advice on the listener
 * because a RecordInterceptor hears of success only after AckMode.RECORD has committed.
 */
final class ListenerCall {
  private static final ThreadLocal<ListenerCall> CURRENT = new ThreadLocal<>();

  private final Recorder recorder;
  private final List<ConsumerRecord<?, ?>> records;
  private final List<Origin> origins;
  private final long entered;
  private long workEnded;
  /** The records before this index succeeded. */
  private int succeeded;
  private Throwable acknowledgementFailure;

  private ListenerCall(Recorder recorder, List<ConsumerRecord<?, ?>> records) {
    this.recorder = recorder;
    this.records = records;
    origins = records.stream().map(record -> Origin.note(record, recorder)).toList();
    succeeded = records.size();
    entered = recorder.enterListener();
  }

  static Object around(MethodInvocation invocation) throws Throwable {
    Recorder recorder = AuditInterceptor.lastPolled();
    if (recorder == null || CURRENT.get() != null) {
      return invocation.proceed();
    }
    Object[] args = invocation.getArguments();
    ListenerCall call = new ListenerCall(recorder, recordsOf(args[0]));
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
            succeeded = args[0] instanceof Integer index ? index : 0;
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
    // The depth is bounded because causes can form a cycle.
    for (int depth = 0; failure != null && depth < 32; depth++, failure = failure.getCause()) {
      if (failure == acknowledgementFailure && workEnded != 0) {
        succeeded = records.size(); // The commit failed, not the work.
      } else if (failure instanceof BatchListenerFailedException batch) {
        int index = batch.getRecord() == null ? batch.getIndex() : records.indexOf(batch.getRecord());
        succeeded = index < records.size() ? index : 0;
        return;
      }
    }
  }

  private void report() {
    Map<TopicPartition, List<Long>> successes = new HashMap<>();
    for (int i = 0; i < records.size(); i++) {
      ConsumerRecord<?, ?> record = records.get(i);
      if (origins.get(i).claimed) {
        continue;
      }
      if (i < succeeded) {
        successes.computeIfAbsent(CommitAudit.partitionOf(record), at -> new ArrayList<>()).add(record.offset());
      } else {
        recorder.done(CommitAudit.partitionOf(record), record.offset(), Outcome.FAILED);
      }
    }
    successes.forEach((at, offsets) -> recorder.listenerSucceeded(at, offsets, entered, workEnded));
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
