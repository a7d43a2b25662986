package report

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
)

const shownPlaces = 5

// Gap is one reason why a fault may have gone unseen.
type Gap struct {
	Reason string `json:"reason"`
	// Count is the number of groups, partitions or stretches that it holds for, and Examples the first few.
	Count    int      `json:"count"`
	Examples []string `json:"examples"`
}

func addGap[T any](r *Report, reason string, places []T, name func(T) string) {
	gap := Gap{Reason: reason, Count: len(places)}
	for _, place := range places[:min(len(places), shownPlaces)] {
		gap.Examples = append(gap.Examples, name(place))
	}
	if gap.Count > 0 {
		r.NotAudited = append(r.NotAudited, gap)
	}
}

func (r *Report) note(reason string, places ...string) {
	addGap(r, reason, places, func(place string) string { return render.Clip(place, proseLength) })
}

func (r *Report) findGaps(f facts) {
	r.NotAudited = []Gap{}
	end := slices.MinFunc([]time.Time{r.Until, f.Now}, time.Time.Compare)
	if f.To.IsZero() {
		r.note("The analysis has never run", "start serve, or import a history")
	} else if f.Behind(end) {
		r.note("The analysis is stopped or behind", "nothing is judged that arrived after "+clock(f.To))
	}
	if r.Until.Sub(f.Now) > time.Minute {
		r.note("The period is not over", "it runs until "+clock(r.Until))
	}
	groups := render.GroupsOf(f.Audit, f.Now)
	r.Groups = len(groups)
	if r.Groups == 0 {
		r.note("Nothing was audited", "the store holds no evidence of any group in this report")
	}
	r.findSilences(f, groups, end)
	for _, doubt := range f.Coverage.Shortfalls() {
		addGap(r, doubt.Label, doubt.Streams, render.Place)
	}
	var blind []schema.Stream
	for _, finding := range f.Findings {
		if finding.Kind == schema.BlindSpot && !finding.LastAt.Before(r.Since) && finding.FirstAt.Before(r.Until) {
			blind = append(blind, finding.Stream)
		}
	}
	addGap(r, "Blind spots, where no verdict is possible", blind, render.Place)
	r.findUnwatched(f)
}

func (r *Report) findSilences(f facts, groups []*render.Group, end time.Time) {
	heard, imported, minutes := map[[2]string]time.Time{}, map[[2]string]bool{}, map[int64]bool{}
	for _, a := range f.arrivals {
		name := [2]string{a.Cluster, a.Group}
		imported[name] = a.Imported
		for _, minute := range a.Minutes {
			minutes[minute.Unix()] = true
			if minute.After(heard[name]) {
				heard[name] = minute
			}
		}
	}
	var fromFiles, silent, stopped []string
	for _, s := range groups {
		key, name := [2]string{s.Cluster, s.Group}, GroupName(s.Cluster, s.Group)
		switch last := heard[key]; {
		case s.Coverage == health.Unaudited:
		case imported[key]:
			fromFiles = append(fromFiles, name)
		case last.IsZero():
			silent = append(silent, name)
		case f.silent(s, last.Add(time.Minute), end):
			stopped = append(stopped, fmt.Sprintf("%s (since %s)", name, clock(last)))
		}
	}
	if len(fromFiles) < len(groups) {
		r.note("No span arrived from any group, so all were idle or the pipeline was down", quietStretches(r.Since, end, minutes)...)
	}
	r.note("Groups that sent no span in this period", silent...)
	r.note("Groups that have stopped sending spans", stopped...)
	r.note("Imported groups, audited only for the time that their files span", fromFiles...)
}

// silent judges a group at a moment, by the last span that had arrived by then.
func (f facts) silent(group *render.Group, spanAt, moment time.Time) bool {
	g := health.Group{Activity: health.Activity{SpanAt: spanAt, CommitAt: f.committed[[2]string{group.Cluster, group.Group}]}}
	if f.Coverage.Watched(group.Cluster, f.Now) {
		g.Streams = group.Health.Streams
	}
	after := g.SilentAfter()
	return after != nil && moment.After(*after)
}

func quietStretches(from, end time.Time, minutes map[int64]bool) (stretches []string) {
	for _, minute := range append(slices.Sorted(maps.Keys(minutes)), end.Unix()) {
		at := time.Unix(minute, 0)
		if at.Sub(from) > health.SpanSilence {
			stretches = append(stretches, clock(from)+" to "+clock(at))
		}
		from = at.Add(time.Minute)
	}
	return stretches
}

func (r *Report) findUnwatched(f facts) {
	clusters := map[string]bool{}
	for _, stream := range f.Coverage.Streams {
		clusters[stream.Cluster] = true
	}
	var unwatched, problems []string
	for _, cluster := range slices.Sorted(maps.Keys(clusters)) {
		if !f.Coverage.Watched(cluster, f.Now) {
			unwatched = append(unwatched, cluster)
		}
	}
	for _, watch := range f.Coverage.Clusters {
		if len(clusters) > 0 && !clusters[watch.Cluster] {
			continue
		}
		if !watch.SeesEveryCommit {
			problems = append(problems, watch.Cluster+": its offsets topic, so commits between two samples go unseen")
		}
		for _, problem := range watch.Problems {
			problems = append(problems, watch.Cluster+": "+problem)
		}
	}
	r.note("Clusters whose brokers are not watched, so skips, stalls, deadlines and groups without spans go unseen", unwatched...)
	r.note("The broker watcher cannot read everything", problems...)
}
