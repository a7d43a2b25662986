package dashboards

import "github.com/grafana/grafana-foundation-sdk/go/common"

const (
	firstOffset = "toUInt64OrZero(trimBoth(decodeURLComponent('${first:percentencode}')))"
	// Without a last offset, the first stands alone.
	lastOffset = "greatest(toUInt64OrZero(trimBoth(decodeURLComponent('${last:percentencode}'))), " + firstOffset + ")"

	// The raw evidence shown is that of the range's first thousand offsets.
	lastShown = "least(" + lastOffset + ", " + firstOffset + " + 999)"
)

// eventsAround reads the events of the offsets shown, of the 500 below them, and of some above.
func eventsAround(above string) string {
	return "events_between(first = greatest(" + firstOffset + ", 500) - 500, last = " + lastShown + " + " + above + ")\nWHERE " + inStream
}

func incident() board {
	overlaps := "arrayExists(r -> r.1 <= " + lastOffset + " AND r.2 > " + firstOffset + ", ranges)"
	findings := findingsTable("What happened", inStream, overlaps, " advice, state, confidence, id,", "cluster", "topic", "partition")
	findings.height, findings.columns = 7, append(findings.columns, named("advice").width(320).wrapped())
	return board{
		uid: incidentUID, title: "Incident", from: "now-6h",
		description: "The history of one range of offsets, from raw evidence.",
		variables:   append(streamVariables(), variable{name: "first", label: "First offset"}, variable{name: "last", label: "Last offset"}),
		panels: []panel{
			findings,
			{
				title: "Offsets against time", width: 16, height: 10, empty: "No evidence of these offsets in this time",
				description: "Each poll's last offset, each attempt, and the last offset that each commit covers. " +
					"A commit to the left of an attempt at or below it came too early.",
				look:    asChart("none").Decimals(0).DrawStyle(common.GraphDrawStylePoints).PointSize(6),
				columns: append(offsetColors(), named("failed").colored("red")),
				sql: `SELECT toDateTime64(if(op = 'commit', began_at, ended_at), 3) AS time,
  maxIfOrNull(end_offset - 1, op = 'poll') AS polled,
  maxIfOrNull(end_offset - 1, op = 'process' AND outcome NOT IN ('failed', 'rolled_back')) AS done,
  maxIfOrNull(end_offset - 1, op = 'process' AND outcome IN ('failed', 'rolled_back')) AS failed,
  maxIfOrNull(end_offset - 1, op = 'commit' AND outcome IN ('ok', 'unknown')) AS committed
FROM ` + eventsAround("1000") + `
  AND op IN ('poll', 'process', 'commit') AND $__timeFilter_ms(ended_at)
GROUP BY time ORDER BY time
LIMIT 10000`,
			},
			{
				title: "Time left to replay", width: 8, height: 10, look: asTable(),
				description: "Each clock on the records of this range that are still owed, the one that runs out first at the top.",
				columns:     []column{named("time left").countdown(), named("note").wrapped()},
				sql: `SELECT k.name AS clock, if(k.state = 'stopped', -1, k.seconds_left) AS "time left", ` + owedOffsets + `, k.note AS note
FROM owed ARRAY JOIN clocks AS k
WHERE ` + inStream + ` AND start_offset <= ` + lastOffset + ` AND end_offset > ` + firstOffset + `
ORDER BY k.seconds_left NULLS LAST, k.state = 'stopped', start_offset
LIMIT 60`,
			},
			{
				title: "Records", width: 12, height: 12, look: asTable(),
				description: "The delivered records among the first 1,000 offsets of the range, whatever the time range.",
				columns:     []column{named("outcome").verdict()},
				sql: `SELECT toString(r.offset) AS offset, if(attempts = 0, 'never tried', last_outcome) AS outcome, attempts,
  arrayStringConcat(if(empty(hosts), instances, hosts), ', ') AS hosts, toString(delivered_at) AS "delivered (UTC)",
  arrayStringConcat(trace_ids, ' ') AS traces
FROM records_between(first = ` + firstOffset + `, last = ` + lastShown + `) AS r
WHERE ` + inStream + `
ORDER BY r.offset`,
			},
			{
				title: "Commits and changes of owner", width: 12, height: 12, look: asTable(),
				description: "The 200 commits and releases nearest the first offset, up to 100,000 offsets on, whatever the time range. " +
					"The offset is the next one to read.",
				columns: []column{named("outcome").verdict()},
				sql: `SELECT toString(began_at) AS "sent (UTC)", op, toString(start_offset) AS offset, outcome, instance, host FROM (
SELECT * FROM ` + eventsAround("100000") + ` AND op IN ('commit', 'release')
ORDER BY abs(start_offset - ` + firstOffset + `) LIMIT 200
) ORDER BY began_at`,
			},
		},
	}
}
