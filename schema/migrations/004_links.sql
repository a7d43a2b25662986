-- +goose NO TRANSACTION
-- +goose Up

ALTER TABLE evidence
    ADD COLUMN IF NOT EXISTS ties String COMMENT 'keys, operations and peer offsets' CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS peer_cluster LowCardinality(String),
    ADD COLUMN IF NOT EXISTS peer_group LowCardinality(String),
    ADD COLUMN IF NOT EXISTS peer_topic LowCardinality(String),
    ADD COLUMN IF NOT EXISTS peer_partition Int32;

ALTER TABLE inbox
    ADD COLUMN IF NOT EXISTS ties String,
    ADD COLUMN IF NOT EXISTS peer_cluster LowCardinality(String),
    ADD COLUMN IF NOT EXISTS peer_group LowCardinality(String),
    ADD COLUMN IF NOT EXISTS peer_topic LowCardinality(String),
    ADD COLUMN IF NOT EXISTS peer_partition Int32;

-- Where each operation id has succeeded.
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
PARTITION BY toDate(arrived)
ORDER BY operation
TTL arrived + INTERVAL 30 DAY
SETTINGS index_granularity = 512, ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
