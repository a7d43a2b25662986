-- +goose NO TRANSACTION
-- +goose Up

-- A row per stream, as of the last checkpoint. The position is NULL without the broker's word on it.
CREATE OR REPLACE VIEW streams AS
WITH
    JSONExtract(saved, 'Tuple(cluster String, partition Int32, superseded Bool, spans Bool, commits Bool, broker Bool,
        delivered UInt64, pending UInt64, undecided UInt64, within_skew UInt64, unverified UInt64, loop_spans Bool, gaps Int64,
        position Tuple(members String, owner Tuple(client_id String, host String), committed UInt64, log_end UInt64, lag UInt64))') AS c
SELECT
    c.cluster AS cluster, `group`, topic, c.partition AS partition,
    multiIf(NOT c.spans, 'unaudited',
        NOT c.commits OR c.gaps > 0 OR c.unverified > 0 OR c.undecided > 0 OR c.within_skew > 0 OR c.loop_spans, 'partial', 'audited') AS coverage,
    c.delivered AS delivered, c.pending AS pending, c.unverified AS unverified, c.gaps AS gaps,
    if(c.broker, c.position.committed, NULL) AS committed,
    if(c.broker, c.position.log_end, NULL) AS log_end,
    if(c.broker AND c.position.members != 'retired', c.position.lag, NULL) AS lag,
    c.position.owner.client_id AS owner, c.position.owner.host AS owner_host
FROM (SELECT `group`, topic, coverage AS saved FROM checkpoints FINAL WHERE kind = 'stream')
WHERE NOT c.superseded;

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
CREATE OR REPLACE VIEW pipeline AS
SELECT
    'analysis' AS part, '' AS cluster, maxOrNull(toDateTime(updated_at)) AS heard_at,
    multiIf(heard_at IS NULL, 'never ran', heard_at < now() - 120, 'stopped',
        max(parseDateTime64BestEffortOrZero(JSONExtractString(state, 'At'), 0, 'UTC')) < now() - 300, 'behind', 'ok') AS status,
    '' AS problems
FROM checkpoints FINAL
WHERE kind = 'cursor'
UNION ALL
SELECT
    'watcher' AS part, witness.1 AS cluster, toDateTime(intDiv(witness.2.1, 1000000000), 'UTC') AS heard_at,
    multiIf(heard_at < now() - 180, 'stopped', notEmpty(witness.2.2), 'impaired', 'ok') AS status,
    arrayStringConcat(witness.2.2, '; ') AS problems
FROM (SELECT state FROM checkpoints FINAL WHERE kind = 'witnesses')
ARRAY JOIN JSONExtractKeysAndValues(state, 'Tuple(at Int64, problems Array(String))') AS witness;

-- A row per group. Only a group of which everything is known to be well is 'clean'. The worst has the lowest rank.
CREATE OR REPLACE VIEW group_health AS
WITH
    (SELECT countIf(part = 'analysis' AND status = 'ok') > 0 FROM pipeline) AS analyzed,
    cluster IN (SELECT cluster FROM pipeline WHERE part = 'watcher' AND status = 'ok') AS watched,
    cluster IN (SELECT cluster FROM pipeline WHERE part = 'watcher' AND status != 'ok') AS watcher_failing,
    cluster IN (SELECT cluster FROM pipeline WHERE part = 'watcher' AND status != 'stopped') AS sampled,
    -- An idle group is not silent, but only the broker can show that it is idle.
    max(span_at) + 300 < if(watched AND count(stream_lag) > 0, max(commit_at), now()) AS silent
SELECT
    cluster, `group`,
    multiIf(critical > 0, 'critical', warnings > 0, 'warning', NOT analyzed OR watcher_failing, 'unknown', coverage = 'unaudited', 'unaudited',
        silent, 'silent', coverage = 'partial', 'partial', acknowledged > 0, 'acknowledged', 'clean') AS verdict,
    indexOf(['critical', 'warning', 'unknown', 'silent', 'unaudited', 'partial', 'acknowledged', 'clean'], verdict) AS rank,
    multiIf(countIf(stream_coverage IN ('audited', 'partial')) = 0, 'unaudited',
        countIf(stream_coverage IN ('partial', 'unaudited') OR (state = 'open' AND kind = 'blind_spot')) > 0, 'partial', 'audited') AS coverage,
    countIf(state = 'open' AND severity = 'critical') AS critical,
    countIf(state = 'open' AND severity = 'warning') AS warnings,
    countIf(state = 'acknowledged') AS acknowledged,
    countIf(stream_coverage != '') AS partitions,
    if(sampled, sum(stream_lag), NULL) AS lag,
    nullIf(max(span_at), toDateTime(0, 'UTC')) AS last_span_at
FROM
(
    SELECT cluster, `group`, coverage AS stream_coverage, lag AS stream_lag, '' AS state, '' AS severity, '' AS kind,
        toDateTime(0, 'UTC') AS span_at, toDateTime(0, 'UTC') AS commit_at
    FROM streams
    UNION ALL
    SELECT cluster, `group`, '', NULL, state, severity, kind, toDateTime(0, 'UTC'), toDateTime(0, 'UTC')
    FROM findings WHERE state IN ('open', 'acknowledged')
    UNION ALL
    SELECT cluster, `group`, '', NULL, '', '', '', span_at, commit_at FROM group_activity
)
GROUP BY cluster, `group`
HAVING countIf(stream_coverage != '' OR state != '') > 0;
