package commitaudit;

import java.util.LinkedHashMap;
import java.util.Map;

/** Counts one consumer's failed attempts at its latest failing records: by location, because a record that is polled again is a new object. */
final class Failures {
  private static final int MAX_RECORDS = 4096;

  private final Map<Location, Integer> counts = new LinkedHashMap<>();

  synchronized void add(Location location) {
    counts.merge(location, 1, Integer::sum);
    if (counts.size() > MAX_RECORDS) {
      counts.remove(counts.keySet().iterator().next());
    }
  }

  synchronized int at(Location location) {
    return counts.getOrDefault(location, 0);
  }
}
