package render

import "time"

// Standing is a row of `groups`, for reports and metrics.
type Standing struct {
	Cluster, Group string
	// Coverage is "audited", "partial" or "unaudited". Partitions counts the partitions by theirs.
	Coverage   string
	Partitions map[string]int
	// Lag and LagSeconds are nil where unknown.
	Lag        *uint64
	LagSeconds *float64
}

// Standings lists the groups, the one with the worst finding first.
func (a Audit) Standings(now time.Time) (all []Standing) {
	for _, g := range GroupsOf(a, now) {
		s := Standing{g.Cluster, g.Group, g.Coverage, map[string]int{}, g.Lag, g.LagSeconds}
		for _, p := range g.Partitions {
			s.Partitions[p.coverage()]++
		}
		all = append(all, s)
	}
	return all
}
