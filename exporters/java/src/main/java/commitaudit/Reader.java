package commitaudit;

/** Who an audited consumer is. The cluster is null unless it has been named. */
record Reader(String cluster, String group, boolean hashesKeys) {}
