package dashboards

// whileAnalyzed makes a count NULL while nobody keeps it up to date, unless it already shows a fault.
func whileAnalyzed(count, rows string) string {
	return "SELECT if(" + count + " > 0 OR (SELECT status FROM pipeline WHERE part = 'analysis') = 'ok', " + count + ", NULL) AS value\nFROM " + rows
}

// countStat is green for no number: none found is not all well.
func countStat(title, description, color, sql string) panel {
	return panel{title: title, description: description, width: 5, height: 3, empty: "unknown", sql: sql, look: asStat(steps("transparent", from(1, color)))}
}

func fleet() board {
	return board{
		uid: fleetUID, title: "Fleet", from: "now-1h", refresh: "30s",
		description: "Every group's verdict, coverage and open findings as they stand now, worst first.",
		panels: []panel{
			pipelineStat(4),
			countStat("Critical findings", "Open and not acknowledged.", "red",
				whileAnalyzed("count()", "findings WHERE state = 'open' AND severity = 'critical'")),
			countStat("Records lost or skipped", "In open findings.", "red",
				whileAnalyzed("sum(records)", "findings WHERE state = 'open' AND kind IN ('lost', 'skipped')")),
			deadlineStat(5),
			countStat("Groups not fully audited", "Their evidence is missing or incomplete, so a fault could go unseen.", "purple",
				whileAnalyzed("countIf(coverage != 'audited' OR verdict IN ('silent', 'unknown'))", "group_health")),
			findingsTable(findingsTitle, "true", "state = 'open' AND severity != 'info'", "", "cluster"),
			{
				title: "Groups", width: 24, height: 12, look: asTable().Filterable(true),
				description: "Only clean means well. Unknown: the analysis or the watcher is failing. Unaudited: no spans have come. " +
					"Silent: they have stopped coming. Partial: some evidence is missing.",
				columns: []column{
					named("verdict").verdict(), named("group").toGroup(), named("coverage").verdict(),
					named("lag").with("noValue", "unknown"), named("last span").ago(),
				},
				sql: `SELECT verdict, "group", cluster, coverage, critical, warnings, partitions, lag, last_span_at AS "last span"
FROM group_health
ORDER BY rank, critical DESC, warnings DESC, "group", cluster
LIMIT 5000`,
			},
		},
	}
}
