-- +goose NO TRANSACTION
-- +goose Up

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

-- Every finding, retracted ones included. A decision stands while its finding is open, no more severe, and within
-- the records decided on: that is, while the union of both sets of ranges is no larger than the decision's.
CREATE OR REPLACE VIEW finding_states AS
WITH
    ['info', 'warning', 'critical'] AS severities,
    arraySort(arrayConcat(starts, decided_starts)) AS both_starts,
    arraySort(arrayConcat(ends, decided_ends)) AS both_ends,
    judged = 'open' AND indexOf(severities, severity) <= indexOf(severities, decided_severity) AND notEmpty(decided_starts)
        AND arraySum((s, e, before) -> e - greatest(s, before), both_starts, both_ends, arrayShiftRight(both_ends, 1))
            = arraySum((s, e) -> e - s, decided_starts, decided_ends) AS stands
SELECT
    id, kind, severity, confidence, if(stands, 'acknowledged', judged) AS state, cause, cluster, `group`, topic, partition, era,
    starts, ends, records, instances, hosts, first_at, last_at, deadline, updated_at, summary, advice,
    if(stands, decided_at, NULL) AS acknowledged_at, if(stands, decided_by, '') AS acknowledged_by, if(stands, decided_note, '') AS note
FROM (SELECT * EXCEPT (state), state AS judged FROM finding_revisions FINAL) AS found
LEFT JOIN
(
    SELECT
        id AS decided_id, severity AS decided_severity, starts AS decided_starts, ends AS decided_ends,
        acknowledged_at AS decided_at, acknowledged_by AS decided_by, note AS decided_note
    FROM acknowledgements FINAL
) AS decided ON id = decided_id;

CREATE OR REPLACE VIEW findings AS
SELECT
    id, kind, severity, confidence, state, cause, cluster, `group`, topic, partition, era,
    arrayZip(starts, ends) AS ranges, records, instances, hosts, first_at, last_at, deadline, updated_at, summary, advice,
    acknowledged_at, acknowledged_by, note
FROM finding_states
WHERE state != 'retracted';
