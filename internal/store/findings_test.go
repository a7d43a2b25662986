package store

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/size"
)

var noon = time.Date(2026, 12, 23, 12, 0, 0, 0, time.UTC)

// saveRevisions stores three rounds of revisions, and returns the latest of each finding.
func saveRevisions(t *testing.T, s *Store, random *rand.Rand) []schema.Finding {
	t.Helper()
	latest := make([]schema.Finding, 200)
	for round := range 3 {
		var changed []schema.Finding
		for i := range latest {
			if round > 0 && random.IntN(2) == 0 {
				continue
			}
			name, start := pick(random, awkwardNames...), random.Uint64N(1<<62)
			first := noon.Add(time.Duration(random.IntN(10)) * time.Hour)
			latest[i] = schema.Finding{
				ID: fmt.Sprint(i), Kind: pick(random, schema.Lost, schema.Duplicate, schema.Skipped, schema.BlindSpot), Severity: pick(random, schema.Severities...), State: pick(random, schema.States...),
				Confidence: schema.Probable, Cause: "cause",
				Stream: schema.Stream{Cluster: "c", Group: awkwardNames[i%len(awkwardNames)], Topic: awkwardNames[i%5], Partition: int32(i % 3)},
				Ranges: schema.Ranges{{Start: start, End: start + 1}, {Start: 1 << 62, End: schema.MaxEnd}}, Records: 1<<62 + 1,
				Instances: []string{name}, Hosts: []string{}, Summary: name, Advice: name,
				FirstAt: pick(random, first, first, time.Unix(0, 0).UTC()),
				LastAt:  pick(random, first, first.Add(time.Hour), time.Unix(0, math.MaxInt64).UTC()),
			}
			changed = append(changed, latest[i])
		}
		must.Succeed(t, s.SaveFindings(t.Context(), changed))
	}
	schema.SortFindings(latest)
	return latest
}

func TestFiltersPickAmongTheLatestRevisions(t *testing.T) {
	t.Parallel()
	s, random := fresh(t), rand.New(rand.NewPCG(2, 0))
	latest := saveRevisions(t, s, random)
	some := func(values ...string) []string {
		return pick(random, nil, nil, []string{pick(random, values...)}, []string{pick(random, values...), pick(random, values...)})
	}
	hour := func() time.Time { return pick(random, time.Time{}, noon.Add(time.Duration(random.IntN(10))*time.Hour)) }
	filters := []Filter{{}, {States: AllStates}, {IDs: []string{"7", "11", "it's"}}, {Since: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}, {Since: time.Date(1800, 1, 1, 0, 0, 0, 0, time.UTC)}}
	for _, name := range awkwardNames {
		filters = append(filters, Filter{Groups: []string{name}})
	}
	for range size.Pick(30, 100) {
		filters = append(filters, Filter{
			Groups: some(awkwardNames...), Topics: some(awkwardNames[:5]...), Kinds: some("lost", "duplicate", "rewind"),
			Severities: some("info", "warning", "critical"), States: some(AllStates...), Since: hour(), Until: hour(),
		})
	}
	picks := func(values []string, value string) bool { return len(values) == 0 || slices.Contains(values, value) }
	for _, filter := range filters {
		var want []schema.Finding
		for _, f := range latest {
			if picks(filter.IDs, f.ID) && picks(filter.Groups, f.Group) && picks(filter.Topics, f.Topic) && picks(filter.Kinds, string(f.Kind)) &&
				picks(filter.Severities, string(f.Severity)) && picks(filter.States, string(f.State)) &&
				(len(filter.States) > 0 || f.State != schema.Retracted) &&
				!f.LastAt.Before(filter.Since) && (filter.Until.IsZero() || !f.FirstAt.After(filter.Until)) {
				want = append(want, f)
			}
		}
		got, err := s.Findings(t.Context(), filter)
		must.Succeed(t, err)
		require.Equal(t, want, got, "%q", filter)
	}
}

func TestFindingsViewShowsWhatStands(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	var want []string
	for _, f := range saveRevisions(t, s, rand.New(rand.NewPCG(3, 0))) {
		if f.State != schema.Retracted {
			ranges := [][]uint64{{f.Ranges[0].Start, f.Ranges[0].End}, {f.Ranges[1].Start, f.Ranges[1].End}}
			want = append(want, line(f.ID, f.Kind, f.Severity, f.Confidence, f.State, f.Cause, f.Cluster, f.Group, f.Topic, f.Partition,
				ranges, f.Records, f.Instances, f.Hosts, f.FirstAt, f.LastAt, f.Summary, f.Advice))
		}
	}
	requireRows(t, lines(t, s, "SELECT * EXCEPT (updated_at, era, deadline, acknowledged_at, acknowledged_by, note) FROM findings"), want)
}

func TestCheckpointKeepsTheLatestOfEachState(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	state := func(i int, text string) schema.Saved {
		coverage := schema.Coverage{Stream: schema.Stream{Group: awkwardNames[i], Topic: text}, Delivered: schema.MaxEnd}
		return schema.Saved{Kind: "stream", ID: schema.ID(math.MaxUint64 - uint64(i)), State: []byte(text), Coverage: &coverage}
	}
	cursor := Cursor{At: noon, Read: map[uint64]int64{math.MaxUint64: noon.UnixNano()}}
	must.Succeed(t, s.SaveCheckpoint(t.Context(), pieces(state(0, "old"), state(1, "kept")), Cursor{}))
	must.Succeed(t, s.SaveCheckpoint(t.Context(), pieces(state(0, "new")), cursor))

	saved, err := s.Checkpoint(t.Context())
	must.Succeed(t, err)
	var got []string
	for _, one := range saved {
		got = append(got, line(one.ID, string(one.State)))
	}
	requireRows(t, got, []string{line(state(0, "").ID, "new"), line(state(1, "").ID, "kept")})
	assert.Equal(t, cursor, must.Get(s.Cursor(t.Context())))
	coverage, err := s.Coverage(t.Context(), Filter{Groups: awkwardNames[:1]})
	require.NoError(t, err)
	assert.Equal(t, []schema.Coverage{*state(0, "new").Coverage}, coverage)
}

func pieces(all ...schema.Saved) func(func(schema.Saved) error) error {
	return func(save func(schema.Saved) error) error {
		for _, one := range all {
			if err := save(one); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestALargeCheckpointIsStoredWhole(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	many := make([]schema.Saved, 2*savedPerBlock+1)
	for i := range many {
		many[i] = schema.Saved{Kind: "stream", ID: schema.ID(i), State: []byte("state")}
	}
	must.Succeed(t, s.SaveCheckpoint(t.Context(), pieces(many...), Cursor{}))
	saved, err := s.Checkpoint(t.Context())
	must.Succeed(t, err)
	assert.Len(t, saved, len(many), "pieces")
}

func TestHealthCountsEachStreamOnceWhetherOrNotItChanged(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	state := func(partition int32, delivered uint64) schema.Saved {
		c := schema.Coverage{Stream: schema.Stream{Group: "billing", Partition: partition}, Delivered: delivered}
		return schema.Saved{Kind: "stream", ID: c.ID(), Coverage: &c}
	}
	must.Succeed(t, s.SaveCheckpoint(t.Context(), pieces(state(0, 1), state(1, 2)), Cursor{}))
	must.Succeed(t, s.SaveCheckpoint(t.Context(), pieces(state(0, 3)), Cursor{}))
	requireRows(t, lines(t, s, "SELECT partition, delivered FROM streams"), []string{line(0, 3), line(1, 2)})
}
