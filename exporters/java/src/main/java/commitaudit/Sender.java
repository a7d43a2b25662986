package commitaudit;

import io.opentelemetry.exporter.internal.FailedExportException.GrpcExportException;
import io.opentelemetry.exporter.internal.FailedExportException.HttpExportException;
import io.opentelemetry.sdk.common.CompletableResultCode;
import io.opentelemetry.sdk.common.export.GrpcStatusCode;
import io.opentelemetry.sdk.trace.data.SpanData;
import io.opentelemetry.sdk.trace.export.SpanExporter;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Exports the outbox in order, one request at a time, on a thread of its own. */
final class Sender {
  /** How long evidence waits when nothing is committed. */
  private static final Duration IDLE = Duration.ofSeconds(1);
  /** Keeps a commit per record from becoming a request per record. */
  private static final long SPACING_MILLIS = 25;
  /** Short enough that close tries again within its default timeout. */
  private static final long MAX_RETRY_MILLIS = 2000;

  final Recorder recorder;
  private final Outbox outbox;
  private final Settings settings;
  private final SpanExporter exporter;
  private final Thread thread = new Thread(this::run, "commitaudit-sender");
  private Encoder encoder;

  Sender(Settings settings) {
    this.settings = settings;
    exporter = settings.exporter();
    outbox = new Outbox(settings.bufferBytes);
    recorder = new Recorder(outbox, settings.reader);
    thread.setDaemon(true);
    thread.start();
  }

  /** Declares the evidence complete. It is the only call that waits for the collector. */
  void close() {
    recorder.close();
    // A consumer is often closed because its thread was interrupted.
    boolean interrupted = Thread.interrupted();
    try {
      if (thread.isAlive() && !outbox.awaitEmpty(settings.closeTimeout)) {
        Warning.UNDELIVERED.log();
      }
    } catch (InterruptedException again) {
      interrupted = true;
    }
    thread.interrupt();
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private void run() {
    try {
      encoder = new Encoder(settings.resource(), settings.common());
      while (true) {
        outbox.awaitUrgent(IDLE);
        recorder.cut();
        List<Event> request = outbox.peek();
        long began = System.nanoTime();
        if (!deliver(request)) {
          Gap gap = new Gap();
          request.forEach(gap::add);
          deliver(gap.declare()); // If this is refused too, the gap in the sequence has to tell.
        }
        if (!outbox.pop(request.size())) {
          TimeUnit.NANOSECONDS.sleep(TimeUnit.MILLISECONDS.toNanos(SPACING_MILLIS) - (System.nanoTime() - began));
        }
      }
    } catch (InterruptedException closed) {
      Thread.currentThread().interrupt();
    } catch (RuntimeException | LinkageError e) {
      Warning.NOT_STARTED.log(e);
    } finally {
      exporter.shutdown();
    }
  }

  /** Gives up only on a refusal of the content, since a wrong token or route can be mended while the evidence waits. */
  private boolean deliver(List<Event> events) throws InterruptedException {
    List<SpanData> spans = events.stream().map(encoder::encode).toList();
    for (long delay = 100; !spans.isEmpty(); delay = Math.min(2 * delay, MAX_RETRY_MILLIS)) {
      // The exporter's own timeout ends the wait.
      CompletableResultCode result = exporter.export(spans).join(1, TimeUnit.DAYS);
      if (Thread.interrupted()) {
        throw new InterruptedException();
      }
      if (outbox.dropping()) {
        Warning.BUFFER_FULL.log();
      }
      if (result.isSuccess()) {
        break;
      }
      if (contentRefused(result.getFailureThrowable())) {
        Warning.REFUSED.log();
        return false;
      }
      Warning.EXPORT_FAILED.log(); // The exporter logs why.
      Thread.sleep(delay);
    }
    return true;
  }

  private static boolean contentRefused(Throwable failure) {
    if (failure instanceof HttpExportException http && http.failedWithResponse()) {
      return http.getResponse().getStatusCode() == 400 || http.getResponse().getStatusCode() == 413;
    }
    return failure instanceof GrpcExportException grpc && grpc.failedWithResponse()
        && grpc.getResponse().getStatusCode() == GrpcStatusCode.INVALID_ARGUMENT;
  }
}
