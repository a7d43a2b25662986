package commitaudit;

import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.exporter.otlp.internal.OtlpSpanExporterProvider;
import io.opentelemetry.sdk.autoconfigure.ResourceConfiguration;
import io.opentelemetry.sdk.autoconfigure.spi.ConfigProperties;
import io.opentelemetry.sdk.autoconfigure.spi.internal.DefaultConfigProperties;
import io.opentelemetry.sdk.resources.Resource;
import io.opentelemetry.sdk.resources.ResourceBuilder;
import io.opentelemetry.sdk.trace.export.SpanExporter;
import java.net.InetAddress;
import java.net.URI;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.UUID;

/** What the consumer's properties say, then the system properties, then the OTEL_* variables. */
final class Settings {
  private static final String OTLP = "otel.exporter.otlp.";
  private static final AttributeKey<String> INSTANCE = AttributeKey.stringKey("service.instance.id");

  private final Map<String, Object> consumer;
  private final Map<String, String> otel = new HashMap<>();
  private final String group;
  final Reader reader;
  final String clientId;
  final long bufferBytes;
  final Duration closeTimeout;

  Settings(Map<String, ?> consumer, Map<String, String> environment) {
    this.consumer = new HashMap<>(consumer);
    environment.forEach(this::readOtel);
    System.getProperties().stringPropertyNames().forEach(key -> readOtel(key, System.getProperty(key, "")));
    group = text("group.id", "");
    clientId = text("client.id", "");
    bufferBytes = positive("commitaudit.buffer.bytes", 16 << 20);
    closeTimeout = Duration.ofMillis(positive("commitaudit.close.timeout.ms", 5000));
    if (group.isEmpty()) {
      throw new IllegalArgumentException("it has no group.id");
    }
    String cluster = text("commitaudit.cluster", "");
    reader = new Reader(cluster.isEmpty() ? null : cluster, group, flag("commitaudit.hash.keys"));
  }

  SpanExporter exporter() {
    Map<String, String> config = new HashMap<>(otel);
    config.putIfAbsent(OTLP + "protocol", "http/protobuf");
    String protocol = text("commitaudit.protocol", config.getOrDefault(OTLP + "traces.protocol", config.get(OTLP + "protocol")));
    config.put(OTLP + "traces.protocol", protocol);
    boolean grpc = protocol.equals("grpc");
    config.putIfAbsent(OTLP + "endpoint", grpc ? "http://127.0.0.1:4317" : "http://127.0.0.1:4318");
    String endpoint = text("commitaudit.endpoint", "");
    if (!endpoint.isEmpty()) {
      String path = URI.create(endpoint).getPath();
      config.remove(OTLP + "traces.endpoint");
      config.put(OTLP + (path == null || path.length() <= 1 ? "endpoint" : "traces.endpoint"), endpoint);
    }
    // Retries are the sender's, because the exporter's own give up.
    config.put("otel.java.exporter.otlp.retry.disabled", "true");
    return new OtlpSpanExporterProvider().createExporter(DefaultConfigProperties.createFromMap(config));
  }

  /** Describes this instance. It may wait for a name server. */
  Resource resource() {
    ConfigProperties config = DefaultConfigProperties.createFromMap(otel);
    Attributes given = ResourceConfiguration.createEnvironmentResource(config).getAttributes();
    String host = hostName();
    long pid = ProcessHandle.current().pid();
    String process = given.get(INSTANCE) == null ? host + "-" + pid : given.get(INSTANCE);
    String reset = text("auto.offset.reset", "latest").toLowerCase(Locale.ROOT);
    ResourceBuilder resource = Resource.builder()
        .put("service.name", group).put("host.name", host).put("process.pid", pid)
        .putAll(given)
        // One process often runs several consumers.
        .put(INSTANCE, process + "/" + clientId)
        .put("commitaudit.run.id", UUID.randomUUID().toString())
        .put("commitaudit.isolation.level", text("isolation.level", "read_uncommitted"));
    return resource.put("commitaudit.reset.policy", Set.of("earliest", "latest", "none").contains(reset) ? reset : "other").build();
  }

  /** The attributes of every span. */
  Attributes common() {
    return Attributes.builder().put("messaging.system", "kafka").put("messaging.consumer.group.name", group)
        .put("messaging.kafka.cluster.id", reader.cluster()).build();
  }

  private void readOtel(String name, String value) {
    String key = name.toLowerCase(Locale.ROOT).replace('_', '.').replace('-', '.');
    if (key.startsWith("otel.") && !value.isBlank()) {
      otel.put(key, value);
    }
  }

  private String text(String key, String fallback) {
    Object value = consumer.get(key);
    return value == null ? fallback : value.toString().trim();
  }

  private boolean flag(String key) {
    String value = text(key, "false").toLowerCase(Locale.ROOT);
    if (!value.matches("true|false")) {
      throw new IllegalArgumentException(key + " must be true or false, not " + value);
    }
    return value.equals("true");
  }

  private long positive(String key, long fallback) {
    String value = text(key, Long.toString(fallback));
    if (!value.matches("[1-9][0-9]{0,11}")) {
      throw new IllegalArgumentException(key + " must be a positive whole number, not " + value);
    }
    return Long.parseLong(value);
  }

  private static String hostName() {
    try {
      return InetAddress.getLocalHost().getHostName();
    } catch (UnknownHostException unresolvable) {
      return "unknown-host";
    }
  }
}
