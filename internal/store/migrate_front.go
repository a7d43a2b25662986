package store

import (
	"context"
	"fmt"
	"regexp"
)

// shardingKeys names the tables that take inserts through the front, which refuses them for all others.
var shardingKeys = map[string]string{
	"acknowledgements": ", " + groupHash,
	// These belong to no group, and live on the first shard.
	"notifications": ", toUInt8(0)",
	"census":        ", toUInt8(0)",
}

// viewParameter marks a view that no Distributed table can stand for.
var viewParameter = regexp.MustCompile(`\{\w+:\w+\}`)

// mergedCheckpoints has the cursor of the slowest shard, or none unless all have one, and
// each cluster's oldest watch report. So a shard whose analysis or watcher has stopped shows as if all had.
const mergedCheckpoints = `
SELECT * FROM %[1]s FINAL WHERE kind NOT IN ('cursor', 'witnesses')
UNION ALL
SELECT saved_at, 'cursor', 0, slowest, '', '', ''
FROM (
	SELECT min(updated_at) AS saved_at, argMin(state, parseDateTime64BestEffortOrZero(JSONExtractString(state, 'At'), 9, 'UTC')) AS slowest
	FROM %[1]s FINAL WHERE kind = 'cursor' HAVING count() = %[2]d)
UNION ALL
SELECT min(saved_at), 'witnesses', 0, concat('{', arrayStringConcat(groupArray(member), ','), '}'), '', '', ''
FROM (
	SELECT min(updated_at) AS saved_at, concat(toJSONString(report.1), ':', argMin(report.2, JSONExtractInt(report.2, 'at'))) AS member
	FROM %[1]s FINAL ARRAY JOIN JSONExtractKeysAndValuesRaw(state) AS report WHERE kind = 'witnesses' GROUP BY report.1)`

// buildFront mirrors the shard's database. A group lives on one shard, so each shard can work out
// its own rows of a view, joins included, and the front only puts them together.
func (c *cluster) buildFront(ctx context.Context, n *node) error {
	definitions, err := n.definitions(ctx, c.shardDatabase())
	if err != nil {
		return err
	}
	front, shard := quoted(c.database)+".", quoted(c.shardDatabase())+"."
	distributed := func(name, over string) string {
		return fmt.Sprintf("CREATE OR REPLACE TABLE %s AS %s ENGINE = Distributed('%s', '%s', '%s'%s)",
			front+name, shard+over, c.name, c.shardDatabase(), over, shardingKeys[over])
	}
	var statements []string
	for _, d := range definitions {
		switch {
		case d.name == versionTable:
		case d.name == "checkpoints":
			statements = append(statements, distributed("shard_checkpoints", d.name),
				"CREATE OR REPLACE VIEW "+front+d.name+" AS "+fmt.Sprintf(mergedCheckpoints, front+"shard_checkpoints", c.shardCount))
		case d.name == "pipeline" || viewParameter.MatchString(d.query):
			statements = append(statements, "CREATE OR REPLACE VIEW "+front+d.name+" AS "+renamed(d.query, c.shardDatabase(), c.database))
		default:
			statements = append(statements, distributed(d.name, d.name))
		}
	}
	return n.execute(ctx, append(statements,
		"CREATE TABLE IF NOT EXISTS "+front+versionTable+" AS "+shard+versionTable,
		"INSERT INTO "+front+versionTable+" SELECT * FROM "+shard+versionTable+" ORDER BY version_id DESC LIMIT 1")...)
}
