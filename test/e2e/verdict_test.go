package e2e

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/rig"
)

func (s *staging) owns(stream schema.Stream) bool {
	return stream.Group == s.group && stream.Cluster == s.incident.cluster
}

// coverage is that of each partition's present log.
func (s *staging) coverage(r report) []schema.Coverage {
	return slices.DeleteFunc(slices.Clone(r.Coverage.Streams), func(c schema.Coverage) bool { return !s.owns(c.Stream) || c.Superseded })
}

// awaitWatcher returns once the analysis has the commits and the log bounds that Kafka has now.
func (s *staging) awaitWatcher() {
	s.t.Helper()
	rig.Await(s.t, "the watcher", func() string {
		var got, want []string
		const format = "partition %d: commit %d in %d-%d"
		for _, c := range s.coverage(s.site.findings(s.t)) {
			if p := c.Position; c.Broker && c.Topic == s.topic {
				got = append(got, fmt.Sprintf(format, c.Partition, p.Committed, p.LogStart, p.LogEnd))
			}
		}
		commits, _ := s.admin.FetchOffsets(s.t.Context(), s.group) // A deleted group is an error, and has no commits.
		starts, _ := s.admin.ListStartOffsets(s.t.Context(), s.topic)
		ends, _ := s.admin.ListEndOffsets(s.t.Context(), s.topic)
		for id, commit := range commits[s.topic] {
			want = append(want, fmt.Sprintf(format, id, commit.At, starts[s.topic][id].Offset, ends[s.topic][id].Offset))
		}
		return difference(got, want)
	})
}

func (s *staging) briefs(r report) (lines []string) {
	for _, f := range r.Findings {
		if s.owns(f.Stream) && (s.incident.strict || f.State != schema.Retracted) {
			lines = append(lines, brief(f))
		}
	}
	return lines
}

func (s *staging) awaitFindings(want ...string) {
	s.t.Helper()
	rig.Await(s.t, "findings", func() string { return difference(s.briefs(s.site.findings(s.t)), want) })
}

// shortOfVerdict says what keeps a report from being the incident's verdict.
func (s *staging) shortOfVerdict(r report) string {
	text := difference(s.briefs(r), s.incident.want)
	var unverified string
	for _, c := range s.coverage(r) {
		if c.Unverified > 0 {
			unverified += c.UnverifiedRanges.String()
		}
		if c.Gaps > 0 || (s.incident.strict && c.Pending > 0) || (s.incident.unwatched && c.Position != nil) {
			text += fmt.Sprintf("\n  coverage: %+v", c)
		}
	}
	if unverified != s.incident.unverified {
		text += fmt.Sprintf("\n  unverified: got %q, want %q", unverified, s.incident.unverified)
	}
	return text
}

func (s *staging) awaitVerdict() (r report) {
	s.t.Helper()
	rig.Await(s.t, "the verdict", func() string {
		r = s.site.findings(s.t)
		return s.shortOfVerdict(r)
	})
	return r
}

// requireVerdict requires that the verdict has outlasted the restart, the grace and the stall limit.
func (s *staging) requireVerdict(first, last report) {
	s.t.Helper()
	assert.Empty(s.t, s.shortOfVerdict(last), "at the end")
	assert.ElementsMatch(s.t, s.openIDs(first), s.openIDs(last), "the ids at the end")
	var delivered uint64
	for _, c := range last.Coverage.Streams {
		if s.owns(c.Stream) {
			delivered += c.Delivered
		}
	}
	assert.Equal(s.t, s.instances > 0, delivered > 0, "%d instances read records, and the coverage shows %d delivered", s.instances, delivered)

	// A report has only the last revision of each finding. The log has each change of state.
	log := s.serve.Log()
	for _, f := range last.Findings {
		if !s.owns(f.Stream) {
			continue
		}
		announced := regexp.MustCompile(`id=`+f.ID+` kind=\S+ severity=(\S+) state=(\S+)`).FindAllStringSubmatch(log, -1)
		assert.NotEmpty(s.t, announced, "never announced: %s", brief(f))
		for _, was := range announced {
			severity, state := schema.Severity(was[1]), schema.State(was[2])
			if severity.Rank() > f.Severity.Rank() || (f.State == schema.Open && state != schema.Open) {
				s.t.Errorf("%s was %s and %s for a while", brief(f), severity, state)
			}
		}
	}
}

func (s *staging) openIDs(r report) (ids []string) {
	for _, f := range r.Findings {
		if s.owns(f.Stream) && f.State == schema.Open {
			ids = append(ids, f.ID)
		}
	}
	return ids
}
