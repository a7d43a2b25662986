package dashboards

import (
	"fmt"

	"github.com/commitaudit/commitaudit/internal/health"
)

var partsTitle = "Parts"

// lately picks the census of the time for which spans may stay away.
var lately = fmt.Sprint("seen > now() - ", health.SpanSilence.Seconds())

// parts adds the receivers to the pipeline view. An idle fleet sends no spans, so their absence is only a doubt.
var parts = `(
  SELECT part, cluster, status, heard_at, problems FROM pipeline
  UNION ALL
  SELECT 'receivers', '', if(count() > 0, 'ok', 'no spans'), maxOrNull(toDateTime(seen)), ''
  FROM census WHERE telling AND ` + lately + ` AND ` + evidenceSpans + ` > 0
)`

const evidenceSpans = "JSONExtractInt(counts, 'polls') + JSONExtractInt(counts, 'attempts') + JSONExtractInt(counts, 'commits')"

func pipelineStat(width uint32) panel {
	return panel{
		title: "commitaudit itself", width: width, height: 3, empty: "unknown",
		description: "Unless this says ok, the other panels may be out of date. The Health board has the details.",
		look:        asStat(steps("red")).Mappings(wordColors()),
		sql: `SELECT multiIf(status IN ('ok', 'no spans'), status, concat(part, ' ', status)) AS value
FROM ` + parts + `
WHERE status != 'unwatched'
ORDER BY status = 'ok', status = 'no spans', part
LIMIT 1`,
	}
}

func healthBoard() board {
	return board{
		uid: healthUID, title: "Health", from: "now-1h", refresh: "30s",
		description: "Whether commitaudit itself is receiving, watching and analyzing.",
		panels: []panel{
			{
				title: partsTitle, width: 24, height: 6, look: asTable(),
				description: "Without a watcher's row, serve has no brokers to watch: lag, skipped records and replay windows go unseen.",
				columns:     []column{named("status").verdict(), named("last heard").ago(), named("problems").wrapped()},
				sql:         `SELECT status, part, cluster, heard_at AS "last heard", problems FROM ` + parts + ` ORDER BY status = 'ok', part, cluster`,
			},
			{
				title: "Spans received", width: 24, height: 8, stepped: true, look: asChart("cps").Min(0), empty: "No spans arrived in this time",
				description: "Spans a second that name records, and consumer spans that were rejected as malformed. Counts are kept for 3 days.",
				columns:     []column{named("evidence").colored("green"), named("rejected").colored("red")},
				sql: `SELECT $__timeInterval(seen) AS time, sum(` + evidenceSpans + `) / $__interval_s AS evidence,
  sum(JSONExtractInt(counts, 'rejected')) / $__interval_s AS rejected
FROM census WHERE telling AND $__timeFilter(seen)
GROUP BY time ORDER BY time WITH FILL STEP $__interval_s`,
			},
			{
				title: "Services", width: 24, height: 10, look: asTable(),
				description: fmt.Sprintf("What each service sent in the last %.0f minutes. commitaudit doctor says what to do about it.", health.SpanSilence.Minutes()),
				columns:     []column{named("last heard").ago()},
				sql: `SELECT service, sum(` + evidenceSpans + `) AS evidence, sum(JSONExtractInt(counts, 'rejected')) AS rejected,
  sum(JSONExtractInt(counts, 'no_offset')) AS "without offsets", max(seen) AS "last heard",
  max(JSONExtractString(counts, 'first_rejection')) AS "a rejection"
FROM census WHERE ` + lately + `
GROUP BY service ORDER BY rejected DESC, evidence, service
LIMIT 1000`,
			},
		},
	}
}
