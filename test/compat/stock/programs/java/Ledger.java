/** Prints what the consumer really did, one line for each step. */
final class Ledger {
  static void write(String step, long offset) {
    System.out.println("ledger " + step + " " + offset + " " + System.currentTimeMillis());
  }

  /** Works on a record, and fails if it is the one named by POISON. */
  static void handle(long offset) {
    write("begin", offset);
    if (String.valueOf(offset).equals(System.getenv("POISON"))) {
      throw new IllegalStateException("poison");
    }
    try {
      Thread.sleep(Long.parseLong(System.getenv("WORK_MS")));
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
    write("done", offset);
  }
}
