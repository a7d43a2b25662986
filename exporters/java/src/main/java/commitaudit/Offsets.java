package commitaudit;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** A set of offsets, kept as half-open runs. */
final class Offsets {
  private final TreeMap<Long, Long> runs = new TreeMap<>();

  void add(long start, long end) {
    Map.Entry<Long, Long> before = runs.floorEntry(start);
    if (before != null && before.getValue() >= start) {
      start = before.getKey();
      end = Math.max(end, before.getValue());
    }
    for (Long next; (next = runs.higherKey(start)) != null && next <= end; ) {
      end = Math.max(end, runs.remove(next));
    }
    runs.put(start, end);
  }

  void addAll(Offsets other) {
    other.runs.forEach(this::add);
  }

  boolean contains(long offset) {
    Map.Entry<Long, Long> run = runs.floorEntry(offset);
    return run != null && offset < run.getValue();
  }

  /** Joins the runs into one. */
  void coarsen() {
    add(runs.firstKey(), past());
  }

  /** One more than the highest offset. */
  long past() {
    return runs.isEmpty() ? 0 : runs.lastEntry().getValue();
  }

  int runs() {
    return runs.size();
  }

  List<Long> pairs() {
    List<Long> pairs = new ArrayList<>(2 * runs.size());
    runs.forEach((start, end) -> {
      pairs.add(start);
      pairs.add(end);
    });
    return pairs;
  }
}
