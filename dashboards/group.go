package dashboards

import "github.com/grafana/grafana-foundation-sdk/go/common"

const interval = "$__timeInterval(at) AS time"

// inRange takes in the step in which the time range starts.
const inRange = "at > $__fromTime - 10 AND at <= $__toTime"

func group() board {
	return board{
		uid: groupUID, title: "Group", from: "now-1h", refresh: "30s", variables: streamVariables(),
		description: "One group's findings, what a crash would cost it, and its offsets, latency and owners.",
		panels: []panel{
			pipelineStat(6),
			{
				title: "Verdict", description: "As on the Fleet board.", width: 18, height: 3, empty: "unknown",
				look: asStat(steps("purple")).Mappings(wordColors()),
				sql:  "SELECT verdict FROM group_health WHERE " + inGroup,
			},
			findingsTable(findingsTitle, inGroup, "state = 'open'", "", "cluster", "group"),
			exposure("Committed but not done", "2", "red", "What a crash would lose: delivered records that lay below an instance's "+
				"highest commit and that it had not disposed of."),
			exposure("Done but not committed", "3", "blue", "What a crash would repeat: records that an instance had disposed of "+
				"and had sent no commit past."),
			{
				title: "Offsets of the chosen partition", width: 12, height: 8, stepped: true, look: asOffsets(),
				description: "One more than the highest offset polled, disposed of and committed in each interval, so the lines meet when all is done.",
				columns:     offsetColors(),
				sql: `SELECT ` + interval + `, ` + highest("log_end") + ` AS "log end", ` + highest("polled") + ` AS polled,
  ` + highest("done") + ` AS done, ` + highest("committed") + ` AS committed
FROM progress WHERE ` + inStream + ` AND ` + inRange + `
GROUP BY time ORDER BY time`,
			},
			{
				title: "Owners in the chosen topic", width: 12, height: 8, stepped: true, look: asLanes(),
				description: "Who sent spans for the chosen partition and the 19 around it, or else the member that the broker named. " +
					"A lane keeps its last owner while nothing happens.",
				sql: `SELECT ` + interval + `, toString(partition) AS lane,
  arrayStringConcat(arraySort(if(countIf(NOT broker) > 0, groupUniqArrayIf(who, NOT broker), groupUniqArray(who))), ' + ') AS owner
FROM (
  SELECT at, partition, broker, multiIf(instance = '', 'nobody known', host IN ('', instance), instance, concat(instance, ' on ', host)) AS who
  FROM progress WHERE ` + inGroup + ` AND topic = ` + chosenTopic + ` AND ` + inRange + `
    AND partition BETWEEN ` + chosenPartition + ` - 10 AND greatest(` + chosenPartition + ` + 9, 19)
)
GROUP BY time, partition ORDER BY time, partition`,
			},
			latency("Processing latency", "attempt", "How long process spans took. A span of a whole batch counts as it is."),
			latency("Commit latency", "commit", "From sending a commit to its answer."),
			{
				title: "Partitions", width: 24, height: 9, look: asTable(),
				description: "As of the last checkpoint, the most lagging first. Pending records are delivered, and have neither an outcome nor a verdict.",
				columns: []column{
					named("partition").toGroup("topic", "partition"), named("coverage").verdict(),
					named("lag").with("noValue", "unknown"), named("cluster").hidden(), named("group").hidden(),
				},
				sql: `SELECT topic, toString(s.partition) AS partition, coverage, toString(committed) AS committed, lag,
  delivered, pending, unverified, owner, owner_host AS host, cluster, "group"
FROM streams AS s WHERE ` + inGroup + `
ORDER BY lag DESC NULLS LAST, topic, s.partition
LIMIT 2000`,
			},
		},
	}
}

// highest sheds the column's aggregate type, which the data source does not take for a number.
func highest(offsets string) string {
	return "CAST(nullIf(max(" + offsets + "), 0), 'Nullable(UInt64)')"
}

func offsetColors() []column {
	return []column{named("polled").colored("blue"), named("done").colored("green"), named("committed").colored("orange")}
}

// exposure draws one element of the rollups' exposure, from each step's last revision.
func exposure(title, element, color, meaning string) panel {
	return panel{
		title: title, width: 12, height: 7, stepped: true, look: asBars(color), empty: "Not measured: no commit spans in this time",
		description: meaning + " Each partition's peak within the interval, summed over the group.",
		sql: `SELECT time, sum(peak) AS records FROM (
  SELECT ` + interval + `, max(latest.` + element + `) AS peak FROM (
    SELECT topic, partition, at, max(exposure) AS latest
    FROM progress WHERE ` + inGroup + ` AND ` + inRange + ` AND NOT broker
    GROUP BY topic, partition, instance, host, at HAVING latest.1 > 0
  ) GROUP BY time, topic, partition
) GROUP BY time ORDER BY time`,
	}
}

func latency(title, span, description string) panel {
	return panel{
		title: title, description: description, width: 12, height: 7, stepped: true, empty: "No such spans in this time",
		look: asChart("s").Min(0).ShowPoints(common.VisibilityModeAuto),
		sql: `SELECT ` + interval + `, sum(` + span + `s_us) / sum(` + span + `s) / 1e6 AS mean, max(longest_` + span + `_us) / 1e6 AS longest
FROM progress WHERE ` + inGroup + ` AND ` + inRange + ` AND NOT broker AND ` + span + `s > 0
GROUP BY time ORDER BY time`,
	}
}
