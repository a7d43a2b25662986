package commitaudit;

import java.util.Locale;

/** How an attempt at a record ended. */
public enum Outcome {
  OK,
  FILTERED,
  DEAD_LETTERED,
  /** Sent to a retry topic. */
  DEFERRED,
  /** The record is still owed. */
  FAILED,
  /** The record is still owed. */
  ROLLED_BACK;

  final String word = name().toLowerCase(Locale.ROOT);
}
