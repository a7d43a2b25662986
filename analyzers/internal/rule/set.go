package rule

import (
	"maps"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/publish"
	"github.com/commitaudit/commitaudit/analyzers/internal/replay"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/schema"
)

// Verdict is a kind with one cause, or with any other than those that are ranked by name.
type Verdict struct {
	Kind  *Kind
	Cause schema.Cause
}

// Set is all kinds.
type Set struct {
	Kinds []*Kind
	Hooks *stream.Hooks
	// unprocessed ranks the verdicts that say a record was not shown to be processed.
	unprocessed [][]Verdict
}

// NewSet takes the kinds, and the ranks of those that say a record was not shown to be processed. A record gets only one of
// these verdicts, from the first rank that has any. Other kinds can share a record, but it is in one finding of each.
func NewSet(kinds []*Kind, unprocessed [][]Verdict) *Set {
	var markers []stream.AnyMarker
	var habits []*stream.Habit
	for _, k := range kinds {
		markers, habits = append(markers, k.State...), append(habits, k.Habits...)
	}
	return &Set{kinds, stream.NewHooks(markers, habits), unprocessed}
}

// Kind is nil for a name that no kind has.
func (set *Set) Kind(name schema.Kind) *Kind {
	if i := slices.IndexFunc(set.Kinds, func(k *Kind) bool { return k.Name == name }); i >= 0 {
		return set.Kinds[i]
	}
	return nil
}

func (set *Set) rank(kind schema.Kind, cause schema.Cause) int {
	return slices.IndexFunc(set.unprocessed, func(rank []Verdict) bool {
		return slices.ContainsFunc(rank, func(v Verdict) bool { return v.Kind.Name == kind && v.Cause == cause })
	})
}

// unprocessedContest is the contest that the ranked kinds share. Every other kind has its own.
const unprocessedContest schema.Kind = ""

func (set *Set) contest(kind schema.Kind) schema.Kind {
	if set.rank(kind, "") >= 0 {
		return unprocessedContest
	}
	return kind
}

func (set *Set) standing(d *Draft) publish.Standing {
	rank := set.rank(d.Kind, d.Cause)
	if rank < 0 {
		rank = max(set.rank(d.Kind, ""), 0)
	}
	return publish.Standing{Contest: set.contest(d.Kind), Rank: rank}
}

func (set *Set) Word(d *Draft) (summary, advice string) {
	k := set.Kind(d.Kind)
	cause := k.cause(d.Cause)
	advice = k.Advice(cause, d.Recovered)
	if k.Advise != nil {
		advice = k.Advise(d, advice)
	}
	if d.Excuse != "" {
		advice = "The " + d.Excuse + " policy expects this. Otherwise: " + advice
	}
	return k.Summary(d, cause), advice
}

func (set *Set) CanEnd(f schema.Finding) bool {
	k := set.Kind(f.Kind)
	return k != nil && k.cause(f.Cause).CanEnd
}

// judging is one judging of one stream.
type judging struct {
	set       *Set
	view      *stream.View
	published map[string]schema.Finding
	drafts    []*Draft
	byFault   map[faultOf]*Draft
	// standing holds publishedIn for each contest that has been asked about.
	standing   map[schema.Kind]schema.Ranges
	withinSkew uint64
}

type faultOf struct {
	kind schema.Kind
	Fault
}

// Judge runs every rule over one stream, and publishes what they report.
func (set *Set) Judge(v *stream.View, published map[string]schema.Finding) stream.Verdicts {
	j := &judging{set: set, view: v, published: published}
	for _, k := range set.Kinds {
		if k.Rule != nil {
			k.Rule(v, Report{k, j})
		}
	}
	j.settle()
	owing := slices.DeleteFunc(slices.Clone(j.drafts), func(d *Draft) bool { return !set.Kind(d.Kind).Owed || d.Recovered })
	debts := replay.Debts(v, owing)
	for _, debt := range debts {
		for _, k := range set.Kinds {
			if k.DebtRule != nil {
				k.DebtRule(v, debt, Report{k, j})
			}
		}
	}
	j.settle()
	for _, d := range j.drafts {
		if len(d.Holders) == 0 && !set.Kind(d.Kind).Ownerless {
			d.Holders = v.Owner()
		}
	}
	verdicts := stream.Verdicts{Changed: publish.Revise(published, j.drafts, v.Era, set), WithinSkew: j.withinSkew}
	verdicts.Unprocessed = j.publishedIn(unprocessedContest)
	for _, debt := range debts {
		verdicts.Owed = append(verdicts.Owed, debt.Owed())
	}
	for i, d := range owing {
		verdicts.Owed[i].Finding = d.ID
	}
	return verdicts
}

func (j *judging) settle() {
	j.drafts = publish.Settle(j.drafts, j.set.standing)
	maps.DeleteFunc(j.byFault, func(_ faultOf, d *Draft) bool { return len(d.Ranges) == 0 })
}

// publishedIn is the set of records in the standing findings of a contest.
func (j *judging) publishedIn(contest schema.Kind) schema.Ranges {
	var all []schema.Range
	for _, f := range j.published {
		if (f.State == schema.Open || f.State == schema.Recovered) && j.set.contest(f.Kind) == contest {
			all = append(all, f.Ranges...)
		}
	}
	return schema.Normalize(all)
}
