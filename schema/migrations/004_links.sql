-- +goose NO TRANSACTION
-- +goose Up

-- New rows leave timeline empty, and ids holds their trace ids alone. Older rows stay as they are.
ALTER TABLE evidence
    MODIFY COLUMN kind Enum8('events' = 1, 'presence' = 2, 'sample' = 3, 'seal' = 4, 'stamp' = 5, 'witness' = 6, 'receipt' = 7),
    MODIFY COLUMN ids String CODEC(LZ4),
    ADD COLUMN IF NOT EXISTS packed String COMMENT 'ten columns of 64-bit words, less the bytes that are zero throughout' CODEC(LZ4),
    ADD COLUMN IF NOT EXISTS batch UInt64 DEFAULT toUnixTimestamp64Nano(arrived) COMMENT 'the same for the rows of one insert' CODEC(LZ4),
    ADD COLUMN IF NOT EXISTS peer_cluster LowCardinality(String),
    ADD COLUMN IF NOT EXISTS peer_group LowCardinality(String),
    ADD COLUMN IF NOT EXISTS peer_topic LowCardinality(String),
    ADD COLUMN IF NOT EXISTS peer_partition Int32,
    ADD INDEX IF NOT EXISTS bounds (arrived, low, cluster, `group`, topic, partition) TYPE minmax GRANULARITY 1;

-- A merge costs much the same whatever it holds, so each takes many parts. It is synced, so its sources can go soon.
ALTER TABLE evidence MODIFY SETTING
    min_bytes_for_wide_part = 268435456, merge_selector_base = 12, old_parts_lifetime = 30,
    ratio_of_defaults_for_sparse_serialization = 1, compress_marks = 0, compress_primary_key = 0;

-- The inbox is now a receipt that each insert adds to the evidence. These are for what the analysis has yet to read.
INSERT INTO evidence (arrived, kind, stream, batch, events)
SELECT arrived, 'receipt', 1, batch, sum(events + 4)
FROM evidence
WHERE timeline != '' OR kind NOT IN ('events', 'receipt')
GROUP BY arrived, batch
HAVING toUnixTimestamp64Second(arrived) + 60 >= (
    SELECT max(toUnixTimestamp64Second(parseDateTime64BestEffortOrZero(JSONExtractString(state, 'At')))) FROM checkpoints FINAL WHERE kind = 'cursor')
SETTINGS max_partitions_per_insert_block = 0;

DROP TABLE IF EXISTS inbox;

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

-- Every stored event, resent ones included, with the bounds of its row. It undoes internal/store/packing.go.
CREATE OR REPLACE VIEW stored_events AS
WITH
    bitTest(code, 16) AS stock,
    began_at = ended_at OR (toUnixTimestamp64Nano(began_at) % 1000 = 0 AND toUnixTimestamp64Nano(ended_at) % 1000 = 0) AS coarse,
    toUInt16(bitXor(bitXor(span, bitShiftRight(span, 16)), bitXor(bitShiftRight(span, 32), bitShiftRight(span, 48)))) AS digest
SELECT
    low, high, ops, cluster, `group`, topic, partition, instance, host, run,
    ['poll', 'process', 'commit', 'release', 'dropped', 'verified', 'logged', 'aborted', 'empty', 'linked', 'origin', 'copied'][bitAnd(code, 255)] AS op,
    toUInt64(skips + (lengths - offset_count) * narrow) AS start_offset,
    start_offset + offset_count AS end_offset,
    fromUnixTimestamp64Nano(toInt64(gaps + (durations - duration) * narrow), 'UTC') AS began_at,
    fromUnixTimestamp64Nano(toUnixTimestamp64Nano(began_at) + toInt64(duration), 'UTC') AS ended_at,
    ['ok', 'filtered', 'dead_lettered', 'deferred', 'failed', 'rolled_back', 'unknown'][bitAnd(bitShiftRight(code, 8), 255) + 1] AS outcome,
    seq,
    lower(hex(concat(trace_head, trace_tail))) AS trace_id,
    lower(multiIf(NOT stock, hex(reinterpretAsFixedString(span)), coarse, hex(reinterpretAsFixedString(digest)), '')) AS span_id,
    key_hash, operation_hash,
    toBool(bitTest(code, 22)) AS forwarding,
    toBool(bitTest(code, 23)) AS in_doubt,
    peer_cluster, peer_group, peer_topic, peer_partition, peer_offset
FROM
(
    WITH
        toUInt64(evidence.events) AS n,
        reinterpret(substring(packed, 1, 80), 'Array(UInt64)') AS firsts,
        reinterpret(substring(packed, 81, 10), 'Array(UInt8)') AS masks
    SELECT
        low, high, ops, cluster, `group`, topic, partition, instance, host, run, peer_cluster, peer_group, peer_topic, peer_partition, n,
        packed != '' AS narrow,
        reinterpret(ids, 'Array(FixedString(8))') AS id_words,
        arrayConcat(
            arrayMap((first, mask, upto, signed) -> arrayPushFront(arrayResize(
                arrayMap(word -> if(signed, bitXor(bitShiftRight(word, 1), bitAnd(word, 1) * 0xFFFFFFFFFFFFFFFF), word),
                    arrayReduce('sumForEach', arrayMap((bit, plane) ->
                        arrayMap(byte -> bitShiftLeft(toUInt64(byte), 8 * bit), reinterpret(substring(packed, 91 + plane * (n - 1), n - 1), 'Array(UInt8)')),
                        bitPositionsToArray(mask), range(toUInt64(upto - bitCount(mask)), upto)))), n - 1), first),
                firsts, masks, arrayCumSum(mask -> bitCount(mask), masks), arrayResize([1, 0, 1, 0, 1, 0, 0, 0, 0, 1], length(masks))),
            arrayMap(i -> reinterpret(rightPad(if(i = 6, substring(ids, 16 * n + 1), substring(timeline, 8 * n * i + 1, 8 * n)), 8 * n, '\0'), 'Array(UInt64)'),
                range(if(packed = '', 10, 0)))
        ) AS words
    FROM evidence
    WHERE kind = 'events'
)
ARRAY JOIN
    arrayCumSum(words[1]) AS skips, words[2] AS offset_count, arrayCumSum(words[2]) AS lengths,
    arrayCumSum(words[3]) AS gaps, words[4] AS duration, arrayCumSum(words[4]) AS durations,
    arrayCumSum(words[5]) AS seq, words[6] AS code, words[7] AS span,
    words[8] AS key_hash, words[9] AS operation_hash, arrayCumSum(words[10]) AS peer_offset,
    arraySlice(id_words, 1, n) AS trace_head, arraySlice(id_words, n + 1, n) AS trace_tail;

-- A row per span and run of offsets. DISTINCT drops resent spans.
CREATE OR REPLACE VIEW events AS
SELECT DISTINCT * EXCEPT (low, high, ops) FROM stored_events;

-- The events that touch the offsets from first to last. ClickHouse cannot take a filter on
-- unpacked offsets back to the rows that hold them, so these come as parameters.
CREATE OR REPLACE VIEW events_between AS
SELECT DISTINCT * EXCEPT (low, high, ops) FROM stored_events
WHERE high >= {first:UInt64} AND low <= {last:UInt64}
    AND start_offset <= {last:UInt64} AND (end_offset > {first:UInt64} OR start_offset = {first:UInt64});

-- A row per delivered offset from first to last. One span's run is cut at a million offsets, and says so.
CREATE OR REPLACE VIEW records_between AS
WITH
    op = 'process' AND NOT forwarding AS attempt,
    op = 'process' AND outcome IN ('ok', 'filtered', 'dead_lettered', 'deferred') AS disposes
SELECT
    cluster, `group`, topic, partition, from_offset + step AS `offset`,
    countIf(op = 'poll') AS polls,
    countIf(attempt) AS attempts,
    countIf(attempt AND outcome = 'ok') AS successes,
    argMaxIf(outcome, ended_at, op = 'process') AS last_outcome,
    min(if(op = 'poll', ended_at, began_at)) AS delivered_at,
    minIfOrNull(ended_at, disposes) AS disposed_at,
    arraySort(groupUniqArray(toString(instance))) AS instances,
    arraySort(groupUniqArrayIf(toString(host), host != '')) AS hosts,
    arraySort(groupUniqArrayIf(trace_id, op = 'process')) AS trace_ids,
    toBool(max(offsets > 1000000)) AS truncated,
    max(e.key_hash) AS key_hash,
    max(e.operation_hash) AS operation_hash,
    toBool(max(e.in_doubt)) AS in_doubt
FROM
(
    SELECT DISTINCT * EXCEPT (low, high, ops),
        greatest(start_offset, {first:UInt64}) AS from_offset,
        toUInt64(least(toUInt64(end_offset - 1), {last:UInt64}) - from_offset + 1) AS offsets
    FROM stored_events
    WHERE high > {first:UInt64} AND low <= {last:UInt64}
        AND op IN ('poll', 'process') AND end_offset > {first:UInt64} AND start_offset <= {last:UInt64}
) AS e
ARRAY JOIN range(toUInt32(least(offsets, 1000000))) AS step
GROUP BY cluster, `group`, topic, partition, `offset`;

CREATE OR REPLACE VIEW records AS
SELECT * FROM records_between(first = 0, last = 18446744073709551615);

-- A row per commit. The offset is the next one to read, as Kafka stores it.
CREATE OR REPLACE VIEW commits AS
SELECT
    cluster, `group`, topic, partition, start_offset AS `offset`, outcome,
    began_at AS sent_at, ended_at AS answered_at, instance, host, trace_id, span_id
FROM (SELECT DISTINCT * EXCEPT (low, high, ops) FROM stored_events WHERE bitAnd(ops, 9) != 0 AND op = 'commit');
