package commitaudit;

import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.common.Value;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanBuilder;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Context;
import io.opentelemetry.sdk.resources.Resource;
import io.opentelemetry.sdk.trace.ReadWriteSpan;
import io.opentelemetry.sdk.trace.ReadableSpan;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.SpanProcessor;
import io.opentelemetry.sdk.trace.data.SpanData;
import io.opentelemetry.sdk.trace.samplers.Sampler;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;

/** Builds the spans of docs/reference/spans.md with a tracer provider of its own, so the application's sampler and limits have no say. */
final class Encoder implements SpanProcessor {
  private static final String OPERATION = "messaging.operation.type";

  private final Tracer tracer;
  private final Attributes common;
  private SpanData ended;

  Encoder(Resource resource, Attributes common) {
    this.tracer = SdkTracerProvider.builder().setResource(resource).setSampler(Sampler.alwaysOn())
        .addSpanProcessor(this).build().get("commitaudit.java");
    this.common = common;
  }

  SpanData encode(Event event) {
    String kind = event.kind.name().toLowerCase(Locale.ROOT);
    SpanBuilder builder = tracer.spanBuilder(event.partition == null ? kind : kind + " " + event.partition.topic())
        .setNoParent()
        .setStartTimestamp(event.start, TimeUnit.NANOSECONDS)
        .setAllAttributes(common)
        .setAttribute("commitaudit.seq", event.seq);
    switch (event.kind) {
      case POLL -> builder.setSpanKind(SpanKind.CLIENT).setAttribute(OPERATION, "receive");
      case PROCESS -> builder.setSpanKind(SpanKind.CONSUMER).setAttribute(OPERATION, "process");
      case COMMIT -> builder.setSpanKind(SpanKind.CLIENT).setAttribute(OPERATION, "settle").setAttribute("commitaudit.commit.offset", event.position);
      case RELEASE -> builder.setAttribute("commitaudit.event", kind).setAttribute("commitaudit.position", event.position);
      default -> builder.setAttribute("commitaudit.event", kind);
    }
    if (event.partition != null) {
      builder.setAttribute("messaging.destination.name", event.partition.topic())
          .setAttribute("messaging.destination.partition.id", Integer.toString(event.partition.partition()));
    }
    List<Long> pairs = event.offsets.pairs();
    if (event.packed != null) {
      builder.setAttribute(AttributeKey.valueKey("commitaudit.attempts"), Value.of(event.packed.bytes()));
    } else if (!pairs.isEmpty()) {
      builder.setAttribute(AttributeKey.longArrayKey("commitaudit.offsets"), pairs);
    }
    if (event.outcome != null) {
      builder.setAttribute("commitaudit.outcome", event.outcome);
    }
    if (event.origin != null) {
      builder.setAttribute(Origin.PREFIX + "cluster", event.origin.cluster()).setAttribute(Origin.PREFIX + "group", event.origin.group());
      locate(builder, Origin.PREFIX, event.origin.location());
    }
    if (event.copy != null) {
      locate(builder, "commitaudit.copy.", event.copy);
    }
    if (event.forwarding) {
      builder.setAttribute("commitaudit.forwarding", true);
    }
    if (event.inDoubt) {
      builder.setAttribute("commitaudit.in_doubt", true);
    }
    Span span = builder.startSpan();
    if (Outcome.FAILED.word.equals(event.outcome)) {
      span.setStatus(StatusCode.ERROR);
    }
    span.end(event.end, TimeUnit.NANOSECONDS);
    return ended;
  }

  private static void locate(SpanBuilder builder, String prefix, Location location) {
    builder.setAttribute(prefix + "topic", location.at().topic())
        .setAttribute(prefix + "partition", location.at().partition())
        .setAttribute(prefix + "offset", location.offset());
  }

  @Override
  public void onEnd(ReadableSpan span) {
    ended = span.toSpanData();
  }

  @Override
  public boolean isEndRequired() {
    return true;
  }

  @Override
  public void onStart(Context parent, ReadWriteSpan span) {}

  @Override
  public boolean isStartRequired() {
    return false;
  }
}
