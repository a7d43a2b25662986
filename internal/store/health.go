package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/schema"
)

// namesPerQuery keeps a list of names, in bytes, well below the server's limit on a query's length.
const namesPerQuery = 32 << 10

// selectOutdated compares a digest of the rows that a group's health rests on with the one that was stored with it. So the
// next refresh mends what a crash, a race between two writers or an expiry has left. Checkpoints do not name their cluster.
const selectOutdated = `
SELECT "group", sum(digest) AS current, groupUniqArrayIf(cluster, cluster != '')
FROM (
	SELECT '' AS cluster, "group", cityHash64(updated_at) AS digest, 0 AS stored FROM checkpoints FINAL WHERE kind = 'stream'
	UNION ALL SELECT cluster, "group", cityHash64(updated_at), 0 FROM finding_revisions FINAL
	UNION ALL SELECT cluster, "group", cityHash64(acknowledged_at), 0 FROM acknowledgements FINAL
	UNION ALL SELECT cluster, "group", cityHash64(span_at, commit_at), 0 FROM group_activity FINAL
	UNION ALL SELECT cluster, "group", 0, basis FROM group_verdicts FINAL)
GROUP BY "group" HAVING current != max(stored)`

type groupName struct{ cluster, group string }

// outdated holds the groups whose health is to be decided again, and the digest for each name.
type outdated struct {
	groups map[groupName]*health.Group
	bases  map[string]uint64
}

func (o outdated) group(cluster, group string) *health.Group {
	name := groupName{cluster, group}
	g := cmp.Or(o.groups[name], &health.Group{})
	if _, wanted := o.bases[group]; wanted {
		o.groups[name] = g
	}
	return g
}

// justWritten is all the coverage that was stored since a time on the server's clock. It need not be read back.
type justWritten struct {
	since    time.Time
	coverage []*schema.Coverage
}

// refreshHealth stores the health of each group of which anything has changed. It is not for a front.
func (s *Store) refreshHealth(ctx context.Context, written justWritten) error {
	o := outdated{map[groupName]*health.Group{}, map[string]uint64{}}
	err := s.each(ctx, func(rows driver.Rows) error {
		var group string
		var basis uint64
		var clusters []string
		err := rows.Scan(&group, &basis, &clusters)
		o.bases[group] = basis
		for _, cluster := range clusters {
			// One of which nothing is left gets an empty row.
			o.group(cluster, group)
		}
		return err
	}, selectOutdated)
	if err == nil && len(o.bases) > 0 {
		if err = s.readGroups(ctx, o, written); err == nil {
			err = s.saveVerdicts(ctx, o)
		}
	}
	if err != nil {
		return fmt.Errorf("store the groups' health: %w", err)
	}
	return nil
}

func (s *Store) readGroups(ctx context.Context, o outdated, written justWritten) error {
	filter := Filter{Groups: slices.Collect(maps.Keys(o.bases))}
	if len(strings.Join(filter.Groups, ",")) > namesPerQuery {
		filter.Groups = nil
	}
	add := func(c schema.Coverage) {
		if g := o.group(c.Cluster, c.Group); !c.Superseded {
			g.Streams = append(g.Streams, c)
		}
	}
	where, earlier := filter.streams(), filter.streams()
	for _, c := range written.coverage {
		add(*c)
	}
	if len(written.coverage) > 0 {
		earlier.add("toUnixTimestamp64Nano(updated_at) < ?", written.since.UnixNano())
	}
	streamsErr := s.eachCoverage(ctx, earlier, add)
	findingsErr := s.each(ctx, func(rows driver.Rows) error {
		var f schema.Finding
		var n uint64
		err := rows.Scan(&f.Cluster, &f.Group, (*string)(&f.Kind), (*string)(&f.Severity), (*string)(&f.State), &n)
		o.group(f.Cluster, f.Group).Count(f, n)
		return err
	}, "SELECT cluster, `group`, kind, severity, state, count() FROM finding_states WHERE "+where.String()+" GROUP BY ALL", where.args...)
	activityErr := s.EachActivity(ctx, filter, func(cluster, group string, activity health.Activity) { o.group(cluster, group).Activity = activity })
	return cmp.Or(streamsErr, findingsErr, activityErr)
}

// EachActivity visits the filter's groups.
func (s *Store) EachActivity(ctx context.Context, filter Filter, visit func(cluster, group string, activity health.Activity)) error {
	where := Filter{Groups: filter.Groups}.streams()
	return s.each(ctx, func(rows driver.Rows) error {
		var cluster, group string
		var activity health.Activity
		err := rows.Scan(&cluster, &group, &activity.SpanAt, &activity.CommitAt)
		visit(cluster, group, activity)
		return err
	}, "SELECT cluster, `group`, span_at, commit_at FROM group_activity FINAL WHERE "+where.String(), where.args...)
}

func (s *Store) saveVerdicts(ctx context.Context, o outdated) error {
	const into = "group_verdicts (cluster, `group`, basis, standing, if_silent, if_failing, silent_after, alert_until, " +
		"coverage, critical, warnings, acknowledged, lag, span_at, streams)"
	return s.insert(ctx, into, func(batch driver.Batch) error {
		for name, g := range o.groups {
			verdict := func(failing, silent bool) []any {
				v := g.Verdict(failing, silent)
				return []any{v.Name, v.Rank}
			}
			streams := make([][]any, len(g.Streams))
			for i, c := range g.Streams {
				at := cmp.Or(c.Position, &schema.Position{})
				var committed, logEnd *uint64
				if c.Broker {
					committed, logEnd = &at.Committed, &at.LogEnd
				}
				streams[i] = []any{
					c.Topic, c.Partition, health.Coverage(c), c.Delivered, c.Pending, c.Unverified, int64(c.Gaps),
					committed, logEnd, health.Lag(c), at.Owner.ClientID, at.Owner.Host,
				}
			}
			err := batch.Append(name.cluster, name.group, o.bases[name.group], verdict(false, false), verdict(false, true), verdict(true, false),
				g.SilentAfter(), g.AlertUntil(), g.Coverage(), g.Critical, g.Warnings, g.Acknowledged, g.Lag(), g.SpanAt, streams)
			if err != nil {
				return err
			}
		}
		return nil
	})
}
