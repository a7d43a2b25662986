package commitaudit;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** What goes wrong is logged, each kind at most once in 30 s, and never thrown at the consumer. */
enum Warning {
  NOT_STARTED("this consumer is not audited"),
  NOT_WRAPPED("cannot wrap a consumer unless it has a group and AuditInterceptor, and was created on this thread"),
  UNKNOWN_RECORD("done needs the ConsumerRecord object that an audited consumer returned; its record may be reported as lost"),
  DONE_AFTER_CLOSE("a record was done after its consumer closed, and may be reported as lost: stop the workers before closing"),
  NOT_BOUND("cannot audit a producer's transactions without a consumer from newConsumer or wrap"),
  NO_HASHES("keys and operation ids cannot be hashed without lz4-java, which comes with kafka-clients"),
  KEY_NOT_HASHED("only keys of a type that Kafka's own serializers know are hashed, so the order of these is not audited"),
  EXPORT_FAILED("exporting evidence failed, and will be retried"),
  REFUSED("the collector refused spans for good, so they are dropped and will show as a blind spot"),
  BUFFER_FULL("the buffer is full, so evidence is being dropped and will show as a blind spot"),
  UNDELIVERED("closed before the collector took the last evidence"),
  // Kafka logs this itself only for a commit without a callback, and the wrapper passes one.
  COMMIT_FAILED("an asynchronous offset commit failed");

  private final String text;
  private final AtomicLong due = new AtomicLong(System.nanoTime());

  Warning(String text) {
    this.text = text;
  }

  void log(Throwable cause) {
    long now = System.nanoTime();
    long at = due.get();
    if (now - at >= 0 && due.compareAndSet(at, now + TimeUnit.SECONDS.toNanos(30))) {
      System.getLogger("commitaudit").log(System.Logger.Level.WARNING, "commitaudit: " + text + (cause == null ? "" : ": " + cause));
    }
  }

  void log() {
    log(null);
  }
}
