-- +goose NO TRANSACTION
-- +goose Up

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
