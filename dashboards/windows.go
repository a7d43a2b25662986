package dashboards

import (
	"fmt"
	"strings"
	"time"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/commitaudit/commitaudit/schema"
)

const owedTitle = "Owed records"

func urgency() *dashboard.ThresholdsConfigBuilder {
	return steps("transparent", from(0, "red"), from(time.Hour.Seconds(), "orange"), from(24*time.Hour.Seconds(), "transparent"))
}

func deadlineStat(width uint32) panel {
	return panel{
		title: "Nearest replay deadline", width: width, height: 3, empty: "none known",
		description: "The least time left on any clock that still runs for records that are owed.",
		look:        asStat(urgency()).Unit("dtdurations").Mappings(clockWords()),
		sql:         "SELECT min(arrayFirst(k -> k.state = 'running', clocks).seconds_left) AS value FROM owed",
	}
}

const owedOffsets = `concat(toString(start_offset), '-', toString(end_offset - 1)) AS offsets`

func windows() board {
	columns := []column{
		named("time left").countdown(), named("group").toGroup("topic", "partition"), named("offsets").toIncident(keepTime),
		named("cluster").hidden(), named("first").hidden(), named("last").hidden(),
	}
	// A clock that is known not to run is -1, so that NULL is left for unknown.
	var clocks strings.Builder
	for _, name := range schema.Clocks {
		fmt.Fprintf(&clocks, "\n  arrayMap(k -> if(k.state = 'stopped', -1, k.seconds_left), clocks)[indexOf(clocks.name, '%[1]s')] AS %[1]s,", name)
		columns = append(columns, named(string(name)).countdown())
	}
	return board{
		uid: windowsUID, title: "Replay windows", from: "now-1h", refresh: "1m",
		description: "The records that groups still owe, and the time left on each clock that limits their replay.",
		panels: []panel{
			pipelineStat(6),
			deadlineStat(9),
			{
				title: "Owed records past a deadline", width: 9, height: 3, empty: "unknown", look: asStat(steps("transparent", from(1, "red"))),
				description: "Records in open replay_expired findings.",
				sql:         whileAnalyzed("sum(records)", "findings WHERE state = 'open' AND kind = 'replay_expired'"),
			},
			{
				title: owedTitle, width: 24, height: 18, look: asTable().Filterable(true), columns: columns,
				description: "The nearest deadline first; at most 1,000. A clock that is not configured, or cannot be read, is unknown and never safe.",
				sql: `SELECT seconds_left AS "time left", first_clock AS "first clock", "group", topic, toString(o.partition) AS partition,
  ` + owedOffsets + `, records, reason,` + clocks.String() + `
  cluster, toString(start_offset) AS first, toString(end_offset - 1) AS last
FROM owed AS o
ORDER BY seconds_left NULLS LAST, reason = 'unread', records DESC
LIMIT 1000`,
			},
		},
	}
}
