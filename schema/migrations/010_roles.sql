-- +goose NO TRANSACTION
-- +goose Up

-- What one process tells the others: the analysis's questions for the watchers, and that an analyzer is alive.
CREATE TABLE IF NOT EXISTS notices
(
    posted_at DateTime64(9, 'UTC') DEFAULT now64(9),
    board     LowCardinality(String),
    subject   String,
    body      String COMMENT 'empty once withdrawn' CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(posted_at)
ORDER BY (board, subject)
TTL toDateTime(posted_at) + INTERVAL 30 DAY
SETTINGS old_parts_lifetime = 30;

-- Evidence that waits here for another shard, which could not take it.
CREATE TABLE IF NOT EXISTS parked
(
    written   DateTime('UTC') DEFAULT now(),
    shard     UInt32,
    id        String,
    delivered UInt8,
    evidence  String CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(delivered)
ORDER BY (shard, id)
TTL written + INTERVAL 1 DAY WHERE delivered = 1
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576, old_parts_lifetime = 30,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
