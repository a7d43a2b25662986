package metrics

import (
	"time"

	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// MaxGroups is how many groups get labels of their own. Those with the worst findings come first.
	MaxGroups = 500
	// Others stands for the cluster and the group of the rest.
	Others = "(other)"
)

// labeller gives out the labels in the order in which they are asked for.
type labeller struct{ named, folded map[[2]string]bool }

func (l labeller) label(cluster, group string) (string, string) {
	key := [2]string{cluster, group}
	if !l.named[key] && len(l.named) == MaxGroups {
		l.folded[key] = true
		return Others, Others
	}
	l.named[key] = true
	return cluster, group
}

func (s samples) addAudit(audit render.Audit, analyzed, now time.Time) {
	s.add(analyzedTo, float64(max(analyzed.Unix(), 0)))
	labels := labeller{map[[2]string]bool{}, map[[2]string]bool{}}
	s.addFindings(audit.Findings, labels)
	for _, g := range render.GroupsOf(audit, now) {
		cluster, group := labels.label(g.Cluster, g.Group)
		for _, coverage := range []string{health.Audited, health.Partial, health.Unaudited} {
			s.add(groupPartitions, float64(g.PartitionsWith(coverage)), cluster, group, coverage)
		}
		if g.Lag != nil {
			s.add(groupLag, float64(*g.Lag), cluster, group)
		}
		if g.LagSeconds != nil {
			s.most(groupLagSeconds, *g.LagSeconds, cluster, group)
		}
	}
	for _, stream := range audit.Coverage.Streams {
		cluster, group := labels.label(stream.Cluster, stream.Group)
		s.least(clusterWatched, truth(audit.Coverage.Watched(stream.Cluster, now)), cluster)
		for _, owed := range stream.Owed {
			s.add(groupOwed, float64(owed.Records), cluster, group, owed.Reason)
			if left, known := render.Margin(owed.Clocks[0], now); known {
				s.least(groupMargin, left.Seconds(), cluster, group, owed.Reason)
			}
		}
	}
	for _, report := range audit.Coverage.Clusters {
		s.least(clusterWatched, truth(audit.Coverage.Watched(report.Cluster, now)), report.Cluster)
		s.add(clusterProblems, float64(len(report.Problems)), report.Cluster)
	}
	s.add(groups, float64(len(labels.named)+len(labels.folded)))
	s.add(foldedGroups, float64(len(labels.folded)))
}

func (s samples) addFindings(findings []schema.Finding, labels labeller) {
	for _, severity := range schema.Severities {
		s.add(openFindings, 0, string(severity))
	}
	s.add(acknowledged, 0)
	for _, f := range findings {
		if f.State == schema.Acknowledged {
			s.add(acknowledged, 1)
			continue
		}
		cluster, group := labels.label(f.Cluster, f.Group)
		s.add(openFindings, 1, string(f.Severity))
		s.add(groupFindings, 1, cluster, group, string(f.Kind), string(f.Severity))
		s.add(groupAffected, float64(f.Records), cluster, group, string(f.Kind))
	}
}
