package dashboards

const findingsTitle = "Open findings"

// findingsTable answers which records, which host, why, and how long is left, for the findings that pass a
// filter. Scope is a condition on the stream alone. Shown are more columns, and hidden those that the board fixes.
func findingsTable(title, scope, filter, shown string, hidden ...string) panel {
	columns := []column{
		named("severity").verdict(),
		named("group").toGroup("topic", "partition"),
		named("partition").width(80),
		named("offsets").toIncident("from=${__data.fields.since}&to=${__data.fields.until}"),
		named("records").width(80),
		named("time left").countdown(),
		named("why").width(520).wrapped(),
	}
	for _, name := range append(hidden, "first", "last", "since", "until") {
		columns = append(columns, named(name).hidden())
	}
	return panel{
		title: title, width: 24, height: 9, look: asTable(), columns: columns,
		description: "Worst first, and then the one with the least time left to replay its records; at most 200. Click the offsets for their history.",
		sql: `SELECT severity, kind, cluster, "group", topic, toString(f.partition) AS partition,
  arrayStringConcat(arrayMap(r -> if(r.2 - r.1 > 1, concat(toString(r.1), '-', toString(r.2 - 1)), toString(r.1)), arraySlice(ranges, 1, 3)), ', ')
    || if(length(ranges) > 3, ', ...', '') AS offsets,
  records, arrayStringConcat(if(empty(hosts), instances, hosts), ', ') AS hosts,
  coalesce(clock.seconds, if(kind = 'replay_expired', 0, if(deadline < now(), 0, toInt64(deadline) - toInt64(now())))) AS "time left",
  summary AS why,` + shown + `
  toString(ranges[1].1) AS first, toString(greatest(ranges[1].1 + 1, ranges[-1].2) - 1) AS last,
  toString(toUnixTimestamp64Milli(first_at) - 60000) AS since, toString(toUnixTimestamp64Milli(last_at) + 60000) AS until
FROM (SELECT * FROM findings WHERE ` + scope + ` AND ` + filter + `) AS f
LEFT JOIN (SELECT finding, min(seconds_left) AS seconds FROM owed WHERE ` + scope + ` AND finding != '' GROUP BY finding) AS clock ON f.id = clock.finding
ORDER BY state != 'open', indexOf(['critical', 'warning', 'info'], severity), "time left" NULLS LAST, last_at DESC
LIMIT 200`,
	}
}
