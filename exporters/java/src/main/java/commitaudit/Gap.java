package commitaudit;

import commitaudit.Event.Kind;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;

/** Remembers enough about a run of dropped spans that their absence accuses nobody. */
final class Gap {
  private static final int MAX_RUNS = 64;

  private final Map<TopicPartition, Event> dropped = new HashMap<>();
  // The first release ends the ownership that began before the gap, and the last stands for all that began inside it.
  private final Map<TopicPartition, Event> firstReleases = new HashMap<>();
  private final Map<TopicPartition, Event> lastReleases = new HashMap<>();
  private final List<Event> closing = new ArrayList<>();

  void add(Event event) {
    if (event.kind == Kind.CLOSE) {
      closing.add(event);
    } else if (event.kind != Kind.RELEASE) {
      Event all = dropped.computeIfAbsent(event.partition, at -> new Event(Kind.DROPPED, at, event.start));
      all.start = Math.min(all.start, event.start);
      all.end = Math.max(all.end, event.end);
      all.offsets.addAll(event.offsets);
      if (all.offsets.runs() > MAX_RUNS) {
        all.offsets.coarsen();
      }
    } else if (firstReleases.putIfAbsent(event.partition, event) != null) {
      Event replaced = lastReleases.put(event.partition, event);
      event.position = Math.max(event.position, replaced == null ? 0 : replaced.position);
    }
  }

  /** What stands in for the spans. */
  List<Event> declare() {
    List<Event> events = new ArrayList<>(dropped.values());
    events.removeIf(event -> event.offsets.runs() == 0);
    events.addAll(firstReleases.values());
    events.addAll(lastReleases.values());
    events.addAll(closing);
    return events;
  }
}
