-- +goose NO TRANSACTION
-- +goose Up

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
