package commitaudit;

import static commitaudit.RecorderTest.AT;
import static commitaudit.RecorderTest.plain;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The real exporter, against a collector that answers only when a test tells it to. */
@Timeout(60)
class OutageTest {
  private record Request(String path, String token, byte[] body) {
    boolean has(String text) {
      return new String(body, StandardCharsets.ISO_8859_1).contains(text);
    }
  }

  private final BlockingQueue<Request> requests = new LinkedBlockingQueue<>();
  private final BlockingQueue<Integer> answers = new LinkedBlockingQueue<>();
  private HttpServer collector;
  private String url;
  private Sender sender;

  @BeforeEach
  void listen() throws IOException {
    collector = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    collector.createContext("/", exchange -> {
      try (exchange) {
        requests.add(new Request(exchange.getRequestURI().getPath(), exchange.getRequestHeaders().getFirst("token"), exchange.getRequestBody().readAllBytes()));
        exchange.sendResponseHeaders(answers.take(), -1);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
    });
    collector.start();
    url = "http://127.0.0.1:" + collector.getAddress().getPort();
  }

  @AfterEach
  void stop() {
    answers.addAll(Collections.nCopies(100, 200));
    if (sender != null) {
      sender.close();
    }
    collector.stop(0);
  }

  private Recorder start(Map<String, ?> properties) {
    Map<String, Object> config = new HashMap<>(properties);
    config.put("group.id", "billing");
    sender = new Sender(new Settings(config, Map.of(
        "OTEL_EXPORTER_OTLP_ENDPOINT", url, "OTEL_EXPORTER_OTLP_HEADERS", "token=open", "OTEL_EXPORTER_OTLP_TIMEOUT", "60000")));
    sender.recorder.polled(AT, 0);
    sender.recorder.committed(Map.of(AT, 1L));
    return sender.recorder;
  }

  private Request answer(int status) throws InterruptedException {
    Request request = requests.take();
    answers.add(status);
    return request;
  }

  @Test
  void aFailedRequestIsRepeatedWithTheSameIds() throws InterruptedException {
    start(Map.of());
    Request first = answer(503);
    assertEquals(List.of("/v1/traces", "open"), List.of(first.path, first.token));
    assertArrayEquals(first.body, answer(401).body);
    assertArrayEquals(first.body, answer(200).body);
  }

  @Test
  void refusedContentIsDeclaredDropped() throws InterruptedException {
    start(Map.of("commitaudit.endpoint", url + "/audit"));
    assertTrue(answer(413).has("poll orders"));
    Request next = answer(200);
    assertTrue(next.has("dropped orders"));
    assertFalse(next.has("poll orders"));
    assertEquals("/audit", next.path);
  }

  @Test
  void theConsumerRunsOnWhileTheCollectorHangs() throws InterruptedException {
    Recorder recorder = start(Map.of("commitaudit.buffer.bytes", 4096));
    requests.take();
    for (long offset = 1; offset < 50_000; offset++) {
      recorder.polled(AT, offset);
      recorder.done(plain(offset), Outcome.OK);
      recorder.committed(Map.of(AT, offset + 1));
    }
    recorder.close();
    answers.add(200);
    Request rest = answer(200);
    assertTrue(rest.has("dropped orders") && rest.has("release orders") && rest.has("close"));
    assertTrue(rest.body.length < 16_384);
  }

  @Test
  void closeGivesUpAndKeepsAnInterrupt() throws InterruptedException {
    start(Map.of("commitaudit.close.timeout.ms", 50));
    requests.take();
    Thread.currentThread().interrupt();
    sender.close();
    assertTrue(Thread.interrupted());
  }

  @Test
  void badSettingsLeaveTheConsumerWorking() {
    var records = new ConsumerRecords<>(Map.of(AT, List.of(new ConsumerRecord<>("orders", 0, 0, "k", "v"))), Map.of());
    for (Map<String, String> bad : List.of(Map.of("group.id", ""), Map.of("commitaudit.endpoint", "no url"),
        Map.of("commitaudit.protocol", "smoke"), Map.of("commitaudit.buffer.bytes", "-1"))) {
      Map<String, String> config = new HashMap<>(Map.of("group.id", "billing", "commitaudit.endpoint", url));
      config.putAll(bad);
      try (AuditInterceptor<String, String> interceptor = new AuditInterceptor<>()) {
        interceptor.configure(config);
        assertSame(records, interceptor.onConsume(records));
        records.forEach(CommitAudit::done);
      }
    }
    assertTrue(requests.isEmpty());
  }
}
