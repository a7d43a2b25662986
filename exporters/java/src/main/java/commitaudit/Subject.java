package commitaudit;

/** What an attempt says of its record. The hashes are 0, and the origin is null, where there is none. */
record Subject(Location location, long key, long operation, Origin origin) {
  boolean hashed() {
    return key != 0 || operation != 0;
  }
}
