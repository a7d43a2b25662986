-- +goose NO TRANSACTION
-- +goose Up

-- Format 8 is the oldest that was released.

-- A row is one instance's events on one stream from one request, the receipt of an insert, or a note:
-- a seal, or the JSON of a presence or of the watcher's sample, stamp or report.
CREATE TABLE IF NOT EXISTS evidence
(
    arrived   DateTime64(9, 'UTC') DEFAULT now64(9) CODEC(Delta, LZ4),
    kind      Enum8('events' = 1, 'presence' = 2, 'sample' = 3, 'seal' = 4, 'stamp' = 5, 'witness' = 6, 'receipt' = 7),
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
    note      String CODEC(ZSTD(1)),
    ids       String COMMENT 'trace ids, 16 bytes an event' CODEC(LZ4),
    packed    String COMMENT 'ten columns of 64-bit words, less the bytes that are zero throughout' CODEC(LZ4),
    batch     UInt64 DEFAULT toUnixTimestamp64Nano(arrived) COMMENT 'the same for the rows of one insert' CODEC(LZ4),
    peer_cluster   LowCardinality(String),
    peer_group     LowCardinality(String),
    peer_topic     LowCardinality(String),
    peer_partition Int32,
    INDEX bounds (arrived, low, cluster, `group`, topic, partition) TYPE minmax GRANULARITY 1
)
ENGINE = MergeTree
PARTITION BY toDate(arrived)
ORDER BY (stream, high)
TTL toDateTime(arrived) + INTERVAL 30 DAY
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576, ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    -- A merge costs much the same whatever it holds, so each takes many parts. It is synced, so its sources can go soon.
    min_bytes_for_wide_part = 268435456, merge_selector_base = 12, old_parts_lifetime = 30,
    ratio_of_defaults_for_sparse_serialization = 1, compress_marks = 0, compress_primary_key = 0;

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

-- A row is what one emitter of one service sent in a few seconds, for doctor.
CREATE TABLE IF NOT EXISTS census
(
    seen    DateTime64(3, 'UTC') DEFAULT now64(3) CODEC(Delta, LZ4),
    service LowCardinality(String),
    telling Bool COMMENT 'some of the spans named offsets, or were rejected',
    counts  String CODEC(ZSTD(1))
)
ENGINE = MergeTree
PARTITION BY toDate(seen)
ORDER BY (service, telling, seen)
TTL toDateTime(seen) + INTERVAL 3 DAY
SETTINGS ttl_only_drop_parts = 1;

-- Where each operation id has succeeded. It has no partitions, since a lookup would have to visit each.
CREATE TABLE IF NOT EXISTS operations
(
    arrived     DateTime('UTC') DEFAULT now(),
    operation   UInt64,
    cluster     LowCardinality(String),
    `group`     LowCardinality(String),
    topic       LowCardinality(String),
    partition   Int32,
    `offset`    UInt64,
    instance_id UInt64,
    ended       Int64
)
ENGINE = MergeTree
ORDER BY operation
TTL arrived + INTERVAL 30 DAY
SETTINGS index_granularity = 256, max_compress_block_size = 8192, merge_with_ttl_timeout = 86400, old_parts_lifetime = 30,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- Ten seconds of one instance, or of the watcher's samples, on one stream. Rows of one key merge only
-- in time, so readers aggregate. They expire from the day they were written, so that an old import shows.
CREATE TABLE IF NOT EXISTS progress
(
    written         Date DEFAULT today(),
    cluster         LowCardinality(String),
    `group`         LowCardinality(String),
    topic           LowCardinality(String),
    partition       Int32 CODEC(Delta, ZSTD(1)),
    broker          Bool,
    instance        LowCardinality(String),
    host            LowCardinality(String),
    at              DateTime('UTC') CODEC(Delta, ZSTD(1)),
    polled          SimpleAggregateFunction(max, UInt64) CODEC(Delta(8), ZSTD(1)),
    done            SimpleAggregateFunction(max, UInt64) CODEC(Delta(8), ZSTD(1)),
    committed       SimpleAggregateFunction(max, UInt64) CODEC(Delta(8), ZSTD(1)),
    log_end         SimpleAggregateFunction(max, UInt64) CODEC(Delta(8), ZSTD(1)),
    attempts        SimpleAggregateFunction(sum, UInt64) CODEC(T64, ZSTD(1)),
    attempts_us     SimpleAggregateFunction(sum, UInt64) CODEC(T64, ZSTD(1)),
    longest_attempt_us SimpleAggregateFunction(max, UInt64) CODEC(T64, ZSTD(1)),
    commits         SimpleAggregateFunction(sum, UInt64) CODEC(T64, ZSTD(1)),
    commits_us      SimpleAggregateFunction(sum, UInt64) CODEC(T64, ZSTD(1)),
    longest_commit_us SimpleAggregateFunction(max, UInt64) CODEC(T64, ZSTD(1)),
    exposure        SimpleAggregateFunction(max, Tuple(UInt64, UInt64, UInt64))
        COMMENT 'revision (0 if not measured), committed but not done, done but not committed' CODEC(ZSTD(1))
)
ENGINE = AggregatingMergeTree
PARTITION BY written
PRIMARY KEY (cluster, `group`, toStartOfHour(at), topic, partition)
ORDER BY (cluster, `group`, toStartOfHour(at), topic, partition, broker, instance, host, at, written)
TTL written + INTERVAL 30 DAY
SETTINGS index_granularity = 2048, ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- When each group last sent a span, and when the broker last saw its commit move.
CREATE TABLE IF NOT EXISTS group_activity
(
    cluster   LowCardinality(String),
    `group`   String,
    written   SimpleAggregateFunction(max, Date) DEFAULT today(),
    span_at   SimpleAggregateFunction(max, DateTime('UTC')),
    commit_at SimpleAggregateFunction(max, DateTime('UTC'))
)
ENGINE = AggregatingMergeTree
ORDER BY (cluster, `group`)
TTL written + INTERVAL 365 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- A person's latest decision on a finding, with the records and the severity that it was about.
CREATE TABLE IF NOT EXISTS acknowledgements
(
    acknowledged_at DateTime64(9, 'UTC') DEFAULT now64(9),
    updated_at      DateTime64(9, 'UTC') DEFAULT now64(9) COMMENT 'when it or its finding last changed',
    id              String,
    cluster         LowCardinality(String),
    `group`         LowCardinality(String),
    severity        LowCardinality(String),
    starts          Array(UInt64) CODEC(Delta, ZSTD(1)),
    ends            Array(UInt64) CODEC(Delta, ZSTD(1)),
    acknowledged_by String,
    note            String
)
ENGINE = ReplacingMergeTree(acknowledged_at)
ORDER BY (cluster, `group`, id)
TTL toDateTime(updated_at) + INTERVAL 365 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- What each receiver has been told of an alert or a scheduled report, and what it is still owed.
CREATE TABLE IF NOT EXISTS notifications
(
    updated_at DateTime64(9, 'UTC') DEFAULT now64(9),
    receiver   LowCardinality(String),
    subject    String,
    state      String COMMENT 'JSON; empty once there is nothing left to remember' CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(updated_at)
ORDER BY (receiver, subject)
TTL toDateTime(updated_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
