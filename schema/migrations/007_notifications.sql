-- +goose NO TRANSACTION
-- +goose Up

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
