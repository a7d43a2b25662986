package commitaudit;

import java.io.ByteArrayOutputStream;

/** The value of commitaudit.attempts, as AppendAttempt of schema/attempts.go writes it. */
final class PackedAttempts {
  static final int KEY_BYTES = 6;

  private final ByteArrayOutputStream packed = new ByteArrayOutputStream();
  private long lastOffset;
  private long lastEnded;

  /** The times are nanoseconds from the span's start. */
  void add(long offset, long began, long ended, long key, long operation) {
    packed.write((key == 0 ? 0 : 1) | (operation == 0 ? 0 : 2));
    zigzag(offset - lastOffset);
    zigzag(ended - lastEnded);
    varint(ended - began);
    littleEndian(key, key == 0 ? 0 : KEY_BYTES);
    littleEndian(operation, operation == 0 ? 0 : Long.BYTES);
    lastOffset = offset;
    lastEnded = ended;
  }

  int size() {
    return packed.size();
  }

  byte[] bytes() {
    return packed.toByteArray();
  }

  private void zigzag(long number) {
    varint(number << 1 ^ number >> 63);
  }

  private void varint(long number) {
    for (; number >>> 7 != 0; number >>>= 7) {
      packed.write((int) number | 0x80);
    }
    packed.write((int) number);
  }

  private void littleEndian(long number, int bytes) {
    for (int i = 0; i < bytes; i++) {
      packed.write((int) (number >>> 8 * i));
    }
  }
}
