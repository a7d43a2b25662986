-- +goose NO TRANSACTION
-- +goose Up

-- A row per span and run of offsets. DISTINCT drops resent spans.
CREATE OR REPLACE VIEW events AS
WITH
    reinterpret(timeline, 'Array(UInt64)') AS words,
    reinterpret(ids, 'Array(FixedString(8))') AS id_words
SELECT DISTINCT
    cluster, `group`, topic, partition, instance, host, run,
    ['poll', 'process', 'commit', 'release', 'dropped', 'verified', 'logged', 'aborted', 'empty'][bitAnd(code, 255)] AS op,
    first_offset AS start_offset,
    first_offset + offset_count AS end_offset,
    fromUnixTimestamp64Nano(toInt64(began), 'UTC') AS began_at,
    fromUnixTimestamp64Nano(toInt64(began + duration), 'UTC') AS ended_at,
    ['ok', 'filtered', 'dead_lettered', 'deferred', 'failed', 'rolled_back', 'unknown'][bitAnd(bitShiftRight(code, 8), 255) + 1] AS outcome,
    seq,
    lower(hex(concat(trace_head, trace_tail))) AS trace_id,
    lower(hex(span)) AS span_id
FROM evidence
ARRAY JOIN
    arrayCumSum(arraySlice(words, 1, evidence.events)) AS first_offset,
    arraySlice(words, evidence.events + 1, evidence.events) AS offset_count,
    arrayCumSum(arraySlice(words, 2 * evidence.events + 1, evidence.events)) AS began,
    arraySlice(words, 3 * evidence.events + 1, evidence.events) AS duration,
    arrayCumSum(arraySlice(words, 4 * evidence.events + 1, evidence.events)) AS seq,
    arraySlice(words, 5 * evidence.events + 1, evidence.events) AS code,
    arraySlice(id_words, 1, evidence.events) AS trace_head,
    arraySlice(id_words, evidence.events + 1, evidence.events) AS trace_tail,
    arraySlice(id_words, 2 * evidence.events + 1, evidence.events) AS span
WHERE kind = 'events';

-- A row per delivered offset. One span's run is cut at a million offsets, and says so.
CREATE OR REPLACE VIEW records AS
WITH op = 'process' AND events.outcome IN ('ok', 'filtered', 'dead_lettered', 'deferred') AS disposes
SELECT
    cluster, `group`, topic, partition, start_offset + step AS `offset`,
    countIf(op = 'poll') AS polls,
    countIf(op = 'process') AS attempts,
    countIf(op = 'process' AND events.outcome = 'ok') AS successes,
    argMaxIf(events.outcome, ended_at, op = 'process') AS last_outcome,
    min(if(op = 'poll', ended_at, began_at)) AS delivered_at,
    minIfOrNull(ended_at, disposes) AS disposed_at,
    arraySort(groupUniqArray(toString(instance))) AS instances,
    arraySort(groupUniqArrayIf(toString(host), host != '')) AS hosts,
    arraySort(groupUniqArrayIf(trace_id, op = 'process')) AS trace_ids,
    toBool(max(toUInt64(end_offset - start_offset) > 1000000)) AS truncated
FROM events
ARRAY JOIN range(toUInt32(least(toUInt64(end_offset - start_offset), 1000000))) AS step
WHERE op IN ('poll', 'process')
GROUP BY cluster, `group`, topic, partition, `offset`;

-- A row per commit. The offset is the next one to read, as Kafka stores it.
CREATE OR REPLACE VIEW commits AS
SELECT
    cluster, `group`, topic, partition, start_offset AS `offset`, outcome,
    began_at AS sent_at, ended_at AS answered_at, instance, host, trace_id, span_id
FROM events
WHERE op = 'commit';

CREATE OR REPLACE VIEW findings AS
SELECT
    id, kind, severity, confidence, state, cause, cluster, `group`, topic, partition, era,
    arrayZip(starts, ends) AS ranges, records, instances, hosts, first_at, last_at, deadline, updated_at, summary, advice
FROM finding_revisions FINAL
WHERE state != 'retracted';
