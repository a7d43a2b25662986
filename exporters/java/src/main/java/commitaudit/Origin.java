package commitaudit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;

/** Where a dead letter or a retry copy first came from. A null cluster or group is the reader's own. */
record Origin(String cluster, String group, Location location) {
  /** Starts the names of our headers, and of the span attributes. */
  static final String PREFIX = "commitaudit.origin.";
  /** Start the names of the headers of Spring's DeadLetterPublishingRecoverer, and of its retry topics. */
  static final List<String> SPRING_PREFIXES = List.of("kafka_dlt-original-", "kafka_original-");
  /** Both of Spring's sets share it. */
  private static final String SPRING_GROUP = "kafka_dlt-original-consumer-group";

  /** Every group of a topic gets a record that was redriven onto it, and each answers only for itself. */
  static Origin of(ConsumerRecord<?, ?> record) {
    Origin origin = read(record.headers());
    return origin != null && origin.location.at().topic().equals(record.topic()) ? new Origin(origin.cluster, null, origin.location) : origin;
  }

  /** Returns null unless the headers name a whole origin. Spring may append a set at each hop, so the first counts. */
  static Origin read(Headers headers) {
    String spring = null;
    for (Header header : headers) {
      if (header.key().equals(PREFIX + "topic")) {
        Location ours = location(first(headers, PREFIX + "topic"), decimal(first(headers, PREFIX + "partition")), decimal(first(headers, PREFIX + "offset")));
        if (ours != null) {
          return new Origin(text(first(headers, PREFIX + "cluster")), text(first(headers, PREFIX + "group")), ours);
        }
      } else if (spring == null && header.key().startsWith("kafka_")) {
        spring = SPRING_PREFIXES.stream().filter(prefix -> header.key().equals(prefix + "topic")).findAny().orElse(null);
      }
    }
    Location theirs = spring == null ? null : springLocation(first(headers, spring + "topic"), first(headers, spring + "partition"), first(headers, spring + "offset"));
    return theirs == null ? null : new Origin(null, text(first(headers, SPRING_GROUP)), theirs);
  }

  /** Spring writes a partition as 4 bytes and an offset as 8, big-endian. */
  static Location springLocation(Header topic, Header partition, Header offset) {
    return location(topic, binary(partition, Integer.BYTES), binary(offset, Long.BYTES));
  }

  /** Names the group and any cluster outright, because the next reader may be in another. */
  Origin seenBy(Reader reader) {
    return new Origin(cluster == null ? reader.cluster() : cluster, group == null ? reader.group() : group, location);
  }

  void write(Headers headers) {
    replace(headers, PREFIX + "cluster", cluster);
    replace(headers, PREFIX + "group", group);
    replace(headers, PREFIX + "topic", location.at().topic());
    replace(headers, PREFIX + "partition", location.at().partition());
    replace(headers, PREFIX + "offset", location.offset());
  }

  static void replace(Headers headers, String name, Object value) {
    headers.remove(name);
    if (value != null) {
      headers.add(name, value.toString().getBytes(UTF_8));
    }
  }

  /** Negative if the header is missing or no number. */
  static long decimal(Header header) {
    try {
      return header == null ? -1 : Long.parseLong(text(header));
    } catch (NumberFormatException malformed) {
      return -1;
    }
  }

  private static long binary(Header header, int bytes) {
    if (header == null || header.value() == null || header.value().length != bytes) {
      return -1;
    }
    return bytes == Integer.BYTES ? ByteBuffer.wrap(header.value()).getInt() : ByteBuffer.wrap(header.value()).getLong();
  }

  private static Location location(Header topic, long partition, long offset) {
    boolean whole = text(topic) != null && partition >= 0 && partition <= Integer.MAX_VALUE && offset >= 0;
    return whole ? new Location(new TopicPartition(text(topic), (int) partition), offset) : null;
  }

  /** Null for a name that the collector would refuse. */
  private static String text(Header header) {
    byte[] value = header == null ? null : header.value();
    return value == null || value.length == 0 || value.length > 1024 ? null : new String(value, UTF_8);
  }

  private static Header first(Headers headers, String name) {
    for (Header header : headers.headers(name)) {
      return header;
    }
    return null;
  }
}
