package analyzers

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// maxNamed bounds the instances that a finding lists. Its summary counts them all.
const maxNamed = 100

// claim is one fault. All records with the same claim form one finding.
type claim struct {
	kind      schema.Kind
	severity  schema.Severity
	cause     schema.Cause
	holder    schema.ID
	probable  bool
	recovered bool
	// owed is why the records of a replay finding are owed.
	owed string
	// copies is the topic that holds them, if it is not the stream's own.
	copies string
	// episode tells apart the times that a condition has held.
	episode int64
	// excuse names the policy that lowered the severity.
	excuse string
}

// draft gathers what a finding will say.
type draft struct {
	claim
	schema.Period
	ranges          schema.Ranges
	holders, others []*holder
	// firstHolder is the claim's holder for the lowest record, first.
	first       uint64
	firstHolder schema.ID
	commit      uint64
	attempts    int
	example     *example
	stream      schema.Stream
	policy      *schema.Policy
	deadline    time.Time
	id          string
}

// claim adds records to the finding for c.
func (j *judgement) claim(c claim, m *mark, records schema.Ranges) *draft {
	if len(records) == 0 {
		return nil
	}
	if c.excuse = j.excuse(c); c.excuse != "" {
		c.severity = schema.Info
	}
	// A fault in the code is one fault, whichever instances run it. A crash or a rebalance is each one's own.
	holder := c.holder
	if slices.Contains([]schema.Cause{causeSwallowedFailure, causeDeadLetterFailed, causeOffByOne, causeRepeatedAttempt, causeRepeatedCopy}, c.cause) {
		c.holder = 0
	}
	d := j.byClaim[c]
	if d == nil {
		d = &draft{claim: c, stream: j.ID, policy: &j.policy}
		j.byClaim[c], j.drafts = d, append(j.drafts, d)
	}
	if first := records[0].Start; len(d.ranges) == 0 || first < d.first || (first == d.first && holder < d.firstHolder) {
		d.first, d.firstHolder = first, holder
	}
	d.ranges = append(d.ranges, records...)
	d.Period, d.commit = d.Extend(m.Period), max(d.commit, m.Commit)
	d.attempts = max(d.attempts, m.Attempts)
	if e := m.Example; e != nil && records.Contains(e.Offset) && (d.example == nil || e.Offset < d.example.Offset) {
		d.example = e
	}
	if h := j.named(m.Holder); h != nil {
		d.holders = append(d.holders, h)
	}
	if h := j.named(m.Other); h != nil && m.Kind != markUndisposed && m.Kind != markInverted && m.Other != m.Holder {
		d.others = append(d.others, h)
	}
	return d
}

// publish compares the drafts with what was published before, and returns the difference.
func (j *judgement) publish() []schema.Finding {
	j.identify()
	var changed []schema.Finding
	standing := map[string]bool{}
	for _, d := range j.drafts {
		f := j.finding(d)
		standing[f.ID] = true
		if !reflect.DeepEqual(f, j.published[f.ID]) {
			changed = append(changed, f)
		}
	}
	for _, f := range j.published {
		if standing[f.ID] || f.State == schema.Retracted || f.State == schema.Resolved {
			continue
		}
		if f.State = schema.Retracted; isCondition(f) {
			f.State = schema.Resolved
		}
		changed = append(changed, f)
	}
	for _, f := range changed {
		j.published[f.ID] = f
	}
	return changed
}

// isCondition reports whether a finding can end without having been wrong.
func isCondition(f schema.Finding) bool {
	return f.Kind == schema.ReplayExpiring || f.Kind == schema.Stalled || f.Kind == schema.CommitBeyondEnd ||
		(f.Kind == schema.ReplayExpired && !leavesLog(f.Cause))
}

// makeExclusive gives each record to one draft of a kind, and to only one of the unprocessed
// kinds. Where deliveries disagree on a record, the surest claim stands.
func (j *judgement) makeExclusive() {
	family := func(d *draft) schema.Kind {
		if slices.Contains(unprocessed, d.kind) {
			return schema.Lost
		}
		return d.kind
	}
	// Only the records that two drafts claim need settling, and they are few.
	claimed, taken := map[schema.Kind][]schema.Range{}, map[schema.Kind]schema.Ranges{}
	for _, d := range j.drafts {
		d.ranges = schema.Normalize(d.ranges)
		claimed[family(d)] = append(claimed[family(d)], d.ranges...)
	}
	contested := map[schema.Kind]schema.Ranges{}
	for kind, ranges := range claimed {
		contested[kind] = schema.Overlap(ranges)
	}
	slices.SortStableFunc(j.drafts, func(a, b *draft) int {
		return cmp.Or(cmp.Compare(a.doubt(), b.doubt()), compareBool(a.probable, b.probable), cmp.Compare(a.holder, b.holder), cmp.Compare(a.cause, b.cause))
	})
	var drafts []*draft
	for _, d := range j.drafts {
		kind := family(d)
		if d.ranges = d.ranges.Subtract(taken[kind]); len(d.ranges) > 0 {
			for _, r := range d.ranges.Intersect(contested[kind]) {
				taken[kind] = taken[kind].Insert(r)
			}
			drafts = append(drafts, d)
		}
	}
	// What is still open keeps the id when a finding splits.
	slices.SortStableFunc(drafts, func(a, b *draft) int {
		return cmp.Or(compareBool(a.recovered, b.recovered), cmp.Compare(a.ranges[0].Start, b.ranges[0].Start))
	})
	j.drafts = drafts
}

// doubt ranks the claims on one record. A holder's own commit says more than
// a hole in its spans, and that says more than another's silence.
func (c claim) doubt() int {
	switch {
	case c.cause == causeSilentTail && c.kind == schema.Lost:
		return 2
	case c.cause == causeMissingSpans:
		return 1
	case c.kind == schema.BlindSpot:
		return 3
	}
	return 0
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// identify gives a draft the id of the published finding that it revises. Other
// ids follow from the kind, stream and holder, so that they are the same in every run.
func (j *judgement) identify() {
	free := slices.SortedFunc(maps.Values(j.published), func(a, b schema.Finding) int { return cmp.Compare(a.ID, b.ID) })
	used := map[string]bool{}
	// Nearly every draft is a published finding that has at most grown.
	type beginning struct {
		kind  schema.Kind
		first uint64
	}
	same := map[beginning]string{}
	for _, f := range free {
		if f.State == schema.Open {
			same[beginning{f.Kind, f.Ranges[0].Start}] = f.ID
		}
	}
	for _, d := range j.drafts {
		if id := same[beginning{d.kind, d.ranges[0].Start}]; id != "" && d.episode == 0 && !d.recovered {
			d.id, used[id] = id, true
		}
	}
	inherit := func(fits func(*draft, *schema.Finding) bool) {
		free = slices.DeleteFunc(free, func(f schema.Finding) bool { return used[f.ID] })
		for _, d := range j.drafts {
			for k := 0; d.id == "" && d.episode == 0 && k < len(free); k++ {
				if f := &free[k]; f.Kind == d.kind && fits(d, f) && slices.ContainsFunc(d.ranges, f.Ranges.Overlaps) && !used[f.ID] {
					d.id, used[f.ID] = f.ID, true
				}
			}
		}
	}
	inherit(func(d *draft, f *schema.Finding) bool {
		return !d.recovered && f.State == schema.Open && f.Cause == d.cause
	})
	inherit(func(_ *draft, f *schema.Finding) bool { return f.State == schema.Open })
	inherit(func(_ *draft, f *schema.Finding) bool { return f.State == schema.Recovered })
	inherit(func(*draft, *schema.Finding) bool { return true })
	for _, d := range j.drafts {
		for n := 0; d.id == ""; n++ {
			id := fmt.Sprintf("%016x", schema.Hash(string(d.kind), fmt.Sprint(j.ID.ID(), j.Era, d.firstHolder, d.episode, n)))[:12]
			if !used[id] {
				d.id, used[id] = id, true
			}
		}
	}
}

func (j *judgement) finding(d *draft) schema.Finding {
	byName := func(a, b *holder) int {
		return cmp.Or(cmp.Compare(a.Instance.Name, b.Instance.Name), cmp.Compare(a.Instance.Host, b.Instance.Host), cmp.Compare(a.Instance.Run, b.Instance.Run))
	}
	d.holders, d.others = slices.Compact(slices.SortedFunc(slices.Values(d.holders), byName)), slices.Compact(slices.SortedFunc(slices.Values(d.others), byName))
	if len(d.holders) == 0 && d.kind != schema.Rewind {
		d.holders = j.owners()
	}
	f := schema.Finding{
		ID: d.id, Kind: d.kind, Severity: d.severity, Confidence: schema.Confirmed, State: schema.Open, Cause: d.cause,
		Stream: j.ID, Era: j.Era, Ranges: d.ranges, Records: d.ranges.Len(), Instances: []string{}, Hosts: []string{},
		FirstAt: time.Unix(0, d.From).UTC(), LastAt: time.Unix(0, d.Until).UTC(), Deadline: d.deadline,
		Summary: describe[d.kind](d), Advice: advise(d),
	}
	if d.probable {
		f.Confidence = schema.Probable
	}
	if d.recovered {
		f.State = schema.Recovered
	}
	for _, h := range slices.Concat(d.holders, d.others) {
		if len(f.Instances) == maxNamed {
			break
		}
		if !slices.Contains(f.Instances, h.Instance.Name) {
			f.Instances = append(f.Instances, h.Instance.Name)
		}
		if h.Instance.Host != "" && !slices.Contains(f.Hosts, h.Instance.Host) {
			f.Hosts = append(f.Hosts, h.Instance.Host)
		}
	}
	return f
}

// owners is who to ask about a finding that no span points at: the latest instance, or else the broker's member.
func (s *stream) owners() []*holder {
	if len(s.Holders) > 0 || s.Broker == nil || s.Broker.Live.Owner == (schema.Member{}) {
		return s.latestHolder()
	}
	return []*holder{{Instance: schema.Instance{Name: s.Broker.Live.Owner.ClientID, Host: s.Broker.Live.Owner.Host}}}
}
