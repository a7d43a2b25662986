-- +goose NO TRANSACTION
-- +goose Up

-- A row is one instance's events on one stream from one request, or a note:
-- a seal, or the JSON of a presence or of the watcher's sample, stamp or witness.
CREATE TABLE IF NOT EXISTS evidence
(
    arrived   DateTime64(9, 'UTC') DEFAULT now64(9) CODEC(Delta, LZ4),
    kind      Enum8('events' = 1, 'presence' = 2, 'sample' = 3, 'seal' = 4, 'stamp' = 5, 'witness' = 6),
    stream    UInt64,
    cluster   LowCardinality(String),
    `group`   LowCardinality(String),
    topic     LowCardinality(String),
    partition Int32,
    service   LowCardinality(String),
    instance  LowCardinality(String),
    host      LowCardinality(String),
    run       LowCardinality(String),
    low       UInt64 COMMENT 'lowest start offset' CODEC(Delta, LZ4),
    high      UInt64 COMMENT 'highest end offset' CODEC(Delta, LZ4),
    ops       UInt8 COMMENT 'a bit for each operation in the row; bit 0 is a commit that counts for nothing',
    events    UInt32,
    timeline  String COMMENT 'six columns of 64-bit words; the events view unpacks them' CODEC(ZSTD(1)),
    note      String CODEC(ZSTD(1)),
    ids       String COMMENT 'trace id and span id, 24 bytes an event' CODEC(NONE)
)
ENGINE = MergeTree
PARTITION BY toDate(arrived)
ORDER BY (stream, high)
TTL toDateTime(arrived) + INTERVAL 30 DAY
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576, ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- The same rows in order of arrival, until the analysis has read them.
CREATE TABLE IF NOT EXISTS inbox
(
    arrived   DateTime64(9, 'UTC') DEFAULT now64(9),
    kind      Enum8('events' = 1, 'presence' = 2, 'sample' = 3, 'seal' = 4, 'stamp' = 5, 'witness' = 6),
    cluster   LowCardinality(String),
    `group`   LowCardinality(String),
    topic     LowCardinality(String),
    partition Int32,
    service   LowCardinality(String),
    instance  LowCardinality(String),
    host      LowCardinality(String),
    run       LowCardinality(String),
    events    UInt32,
    timeline  String,
    note      String,
    batch     UInt64
)
ENGINE = MergeTree
PARTITION BY toStartOfHour(arrived)
ORDER BY arrived
SETTINGS index_granularity = 1024, index_granularity_bytes = 1048576, max_bytes_to_merge_at_max_space_in_pool = 16777216,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- The latest revision of each finding, retracted ones included.
CREATE TABLE IF NOT EXISTS finding_revisions
(
    updated_at DateTime64(9, 'UTC') DEFAULT now64(9),
    id         String,
    kind       LowCardinality(String),
    severity   LowCardinality(String),
    confidence LowCardinality(String),
    state      LowCardinality(String),
    cause      LowCardinality(String),
    cluster    LowCardinality(String),
    `group`    LowCardinality(String),
    topic      LowCardinality(String),
    partition  Int32,
    era        Int32,
    starts     Array(UInt64) CODEC(Delta, ZSTD(1)),
    ends       Array(UInt64) CODEC(Delta, ZSTD(1)),
    records    UInt64,
    instances  Array(String),
    hosts      Array(String),
    first_at   DateTime64(9, 'UTC'),
    last_at    DateTime64(9, 'UTC'),
    deadline   Nullable(DateTime64(9, 'UTC')),
    summary    String,
    advice     String
)
ENGINE = ReplacingMergeTree(updated_at)
ORDER BY (cluster, `group`, topic, partition, id)
TTL toDateTime(updated_at) + INTERVAL 365 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- Where the analysis stands: each stream, each instance, and its place in the inbox.
CREATE TABLE IF NOT EXISTS checkpoints
(
    updated_at DateTime64(9, 'UTC') DEFAULT now64(9),
    kind       LowCardinality(String),
    id         UInt64,
    state      String CODEC(ZSTD(1)),
    `group`    LowCardinality(String),
    topic      LowCardinality(String),
    coverage   String CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(updated_at)
ORDER BY (kind, id)
TTL toDateTime(updated_at) + INTERVAL 365 DAY WHERE kind NOT IN ('cursor', 'retention')
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
