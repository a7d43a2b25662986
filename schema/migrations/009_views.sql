-- +goose NO TRANSACTION
-- +goose Up

-- What internal/health has decided of a group: its verdict and rank as things stand, once it is silent,
-- and while the analysis or its watcher is failing. The views only pick the one whose time has come.
CREATE TABLE IF NOT EXISTS group_verdicts
(
    updated_at   DateTime64(9, 'UTC') DEFAULT now64(9),
    cluster      LowCardinality(String),
    `group`      String,
    basis        UInt64 COMMENT 'a digest of the rows that it was decided from, or 0 once all have expired',
    standing     Tuple(String, UInt64),
    if_silent    Tuple(String, UInt64),
    if_failing   Tuple(String, UInt64),
    silent_after Nullable(DateTime('UTC')),
    alert_until  Nullable(DateTime('UTC')) COMMENT 'set while it commits without spans',
    coverage     String,
    critical     UInt64,
    warnings     UInt64,
    acknowledged UInt64,
    lag          Nullable(UInt64),
    span_at      DateTime('UTC'),
    streams      Array(Tuple(topic String, partition Int32, coverage String, delivered UInt64, pending UInt64, unverified UInt64, gaps Int64,
        committed Nullable(UInt64), log_end Nullable(UInt64), lag Nullable(UInt64), owner String, owner_host String))
)
ENGINE = ReplacingMergeTree(updated_at)
ORDER BY (cluster, `group`)
TTL toDateTime(updated_at) + INTERVAL 1 DAY WHERE basis = 0;

-- Every stored event, resent ones included, with the bounds of its row. It undoes internal/store/packing.go.
CREATE OR REPLACE VIEW stored_events AS
WITH
    bitTest(code, 16) AS stock,
    began_at = ended_at OR (toUnixTimestamp64Nano(began_at) % 1000 = 0 AND toUnixTimestamp64Nano(ended_at) % 1000 = 0) AS coarse,
    toUInt16(bitXor(bitXor(span, bitShiftRight(span, 16)), bitXor(bitShiftRight(span, 32), bitShiftRight(span, 48)))) AS digest
SELECT
    low, high, ops, cluster, `group`, topic, partition, instance, host, run,
    ['poll', 'process', 'commit', 'release', 'dropped', 'verified', 'logged', 'aborted', 'empty', 'linked', 'origin', 'copied'][bitAnd(code, 255)] AS op,
    toUInt64(skips + (lengths - offset_count)) AS start_offset,
    start_offset + offset_count AS end_offset,
    fromUnixTimestamp64Nano(toInt64(gaps + (durations - duration)), 'UTC') AS began_at,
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
        reinterpret(ids, 'Array(FixedString(8))') AS id_words,
        arrayMap((first, mask, upto, signed) -> arrayPushFront(arrayResize(
            arrayMap(word -> if(signed, bitXor(bitShiftRight(word, 1), bitAnd(word, 1) * 0xFFFFFFFFFFFFFFFF), word),
                arrayReduce('sumForEach', arrayMap((bit, plane) ->
                    arrayMap(byte -> bitShiftLeft(toUInt64(byte), 8 * bit), reinterpret(substring(packed, 91 + plane * (n - 1), n - 1), 'Array(UInt8)')),
                    bitPositionsToArray(mask), range(toUInt64(upto - bitCount(mask)), upto)))), n - 1), first),
            firsts, masks, arrayCumSum(mask -> bitCount(mask), masks), arrayResize([1, 0, 1, 0, 1, 0, 0, 0, 0, 1], length(masks))) AS words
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

-- A row per stream, as of the last checkpoint. The position is NULL without the broker's word on it.
CREATE OR REPLACE VIEW streams AS
SELECT
    cluster, `group`, s.topic AS topic, s.partition AS partition, s.coverage AS coverage,
    s.delivered AS delivered, s.pending AS pending, s.unverified AS unverified, s.gaps AS gaps,
    s.committed AS committed, s.log_end AS log_end, s.lag AS lag, s.owner AS owner, s.owner_host AS owner_host
FROM (SELECT cluster, `group`, arrayJoin(streams) AS s FROM group_verdicts FINAL);

-- A row per run of records that are still owed. Its clocks come with the one that runs out first at the front.
CREATE OR REPLACE VIEW owed AS
WITH
    JSONExtract(saved, 'Tuple(cluster String, partition Int32, owed Array(Tuple(reason String, finding String,
        `range` Tuple(start UInt64, `end` UInt64), records UInt64, clocks Array(Tuple(name String, state String, deadline String, note String)))))') AS c
SELECT
    c.cluster AS cluster, `group`, topic, c.partition AS partition, debt.reason AS reason, debt.finding AS finding,
    debt.`range`.start AS start_offset, debt.`range`.`end` AS end_offset, debt.records AS records,
    CAST(arrayMap(k -> (k.name, k.state,
            multiIf(k.state = 'expired', 0, k.state = 'running', greatest(toInt64(parseDateTime64BestEffortOrZero(k.deadline, 0, 'UTC')) - toInt64(now()), 0), NULL),
            k.note), debt.clocks),
        'Array(Tuple(name String, state String, seconds_left Nullable(Int64), note String))') AS clocks,
    clocks[1].seconds_left AS seconds_left,
    if(seconds_left IS NULL, 'unknown', clocks[1].name) AS first_clock
FROM (SELECT `group`, topic, coverage AS saved FROM checkpoints FINAL WHERE kind = 'stream' AND position(coverage, '"owed":') > 0)
ARRAY JOIN c.owed AS debt;

-- A row for the analysis, and for each cluster's watcher. The analysis has one even if it has never run.
-- A part is in the last of its saved stages that has begun. The processes of format 8 saved none, and have stopped.
CREATE OR REPLACE VIEW pipeline AS
WITH arrayLast(stage -> stage.after < toUnixTimestamp64Nano(now64(9)), JSONExtract(saved, 'stages', 'Array(Tuple(after Int64, status String))')).status AS reached
SELECT
    part, cluster, heard_at, multiIf(heard_at IS NULL, 'never ran', reached = '', 'stopped', reached) AS status,
    arrayStringConcat(JSONExtract(saved, 'problems', 'Array(String)'), '; ') AS problems
FROM
(
    SELECT 'analysis' AS part, '' AS cluster, maxOrNull(toDateTime(updated_at)) AS heard_at, any(state) AS saved
    FROM checkpoints FINAL WHERE kind = 'cursor'
    UNION ALL
    SELECT 'watcher', report.1, toDateTime(intDiv(JSONExtractInt(report.2, 'at'), 1000000000), 'UTC'), report.2
    FROM (SELECT arrayJoin(JSONExtractKeysAndValuesRaw(state)) AS report FROM checkpoints FINAL WHERE kind = 'witnesses')
);

-- A row per group. The worst has the lowest rank.
CREATE OR REPLACE VIEW group_health AS
WITH
    (SELECT countIf(part = 'analysis' AND status = 'ok') = 0 FROM pipeline)
        OR cluster IN (SELECT cluster FROM pipeline WHERE part = 'watcher' AND status != 'ok') AS failing,
    cluster IN (SELECT cluster FROM pipeline WHERE part = 'watcher' AND status IN ('ok', 'impaired')) AS watched,
    multiIf(failing, if_failing, now() > silent_after, if_silent, standing) AS due
SELECT
    cluster, `group`, due.1 AS verdict, due.2 AS rank, coverage, critical, warnings, acknowledged, length(streams) AS partitions,
    if(watched, v.lag, NULL) AS lag, nullIf(span_at, toDateTime(0, 'UTC')) AS last_span_at
FROM group_verdicts AS v FINAL
WHERE partitions + critical + warnings + acknowledged > 0;
