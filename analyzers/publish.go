package analyzers

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// claim is one fault. All records with the same claim form one finding.
type claim struct {
	kind      schema.Kind
	severity  schema.Severity
	cause     schema.Cause
	holder    schema.ID
	probable  bool
	recovered bool
}

// draft gathers what a finding will say.
type draft struct {
	claim
	schema.Period
	ranges          schema.Ranges
	holders, others []*holder
	commit          uint64
	deadline        int64
}

// claim adds records to the finding for c.
func (j *judgement) claim(c claim, m *mark, records schema.Ranges) {
	if len(records) == 0 {
		return
	}
	d := j.byClaim[c]
	if d == nil {
		d = &draft{claim: c}
		j.byClaim[c], j.drafts = d, append(j.drafts, d)
	}
	d.ranges = append(d.ranges, records...)
	d.Period, d.commit = d.Extend(m.Period), max(d.commit, m.Commit)
	if h := j.Holders[m.Holder]; h != nil && !slices.Contains(d.holders, h) {
		d.holders = append(d.holders, h)
	}
	if h := j.Holders[m.Other]; h != nil && m.Kind == markRepeated && m.Other != m.Holder && !slices.Contains(d.others, h) {
		d.others = append(d.others, h)
	}
}

// publish compares the drafts with what was published before, and returns the difference.
func (j *judgement) publish() []schema.Finding {
	drafts := j.exclusive()
	ids := j.identify(drafts)
	var changed []schema.Finding
	standing := map[string]bool{}
	for i, d := range drafts {
		f := j.finding(d, ids[i])
		standing[f.ID] = true
		if !reflect.DeepEqual(f, j.published[f.ID]) {
			changed = append(changed, f)
		}
	}
	for _, f := range j.published {
		if standing[f.ID] || f.State == schema.Retracted || f.State == schema.Resolved {
			continue
		}
		if f.State = schema.Retracted; f.Kind == schema.ReplayExpiring {
			f.State = schema.Resolved
		}
		changed = append(changed, f)
	}
	for _, f := range changed {
		j.published[f.ID] = f
	}
	return changed
}

// exclusive gives each record to one draft of a kind, and to a loss or a blind spot but not
// both. Where deliveries disagree on a record, the surest claim stands.
func (j *judgement) exclusive() []*draft {
	taken := map[schema.Kind]schema.Ranges{}
	slices.SortStableFunc(j.drafts, func(a, b *draft) int {
		return cmp.Or(cmp.Compare(a.doubt(), b.doubt()), compareBool(a.probable, b.probable), cmp.Compare(a.holder, b.holder), cmp.Compare(a.cause, b.cause))
	})
	var drafts []*draft
	for _, d := range j.drafts {
		family := d.kind
		if family == schema.BlindSpot {
			family = schema.Lost
		}
		if d.ranges = schema.Normalize(d.ranges).Subtract(taken[family]); len(d.ranges) > 0 {
			taken[family] = taken[family].Union(d.ranges)
			drafts = append(drafts, d)
		}
	}
	// What is still open keeps the id when a finding splits.
	slices.SortStableFunc(drafts, func(a, b *draft) int {
		return cmp.Or(compareBool(a.recovered, b.recovered), cmp.Compare(a.ranges[0].Start, b.ranges[0].Start))
	})
	return drafts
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
func (j *judgement) identify(drafts []*draft) []string {
	ids := make([]string, len(drafts))
	free := slices.SortedFunc(maps.Values(j.published), func(a, b schema.Finding) int { return cmp.Compare(a.ID, b.ID) })
	used := map[string]bool{}
	inherit := func(fits func(*draft, *schema.Finding) bool) {
		for i, d := range drafts {
			for k := range free {
				if f := &free[k]; ids[i] == "" && !used[f.ID] && f.Kind == d.kind && fits(d, f) && slices.ContainsFunc(d.ranges, f.Ranges.Overlaps) {
					ids[i], used[f.ID] = f.ID, true
				}
			}
		}
	}
	inherit(func(d *draft, f *schema.Finding) bool {
		return !d.recovered && f.State == schema.Open && f.Cause == d.cause
	})
	inherit(func(_ *draft, f *schema.Finding) bool { return f.State == schema.Open })
	inherit(func(*draft, *schema.Finding) bool { return true })
	for i, d := range drafts {
		for n := 0; ids[i] == ""; n++ {
			id := fmt.Sprintf("%016x", schema.Hash(string(d.kind), fmt.Sprint(j.ID.ID(), d.holder), strconv.Itoa(n)))[:12]
			if !used[id] {
				ids[i], used[id] = id, true
			}
		}
	}
	return ids
}

func (j *judgement) finding(d *draft, id string) schema.Finding {
	byName := func(a, b *holder) int {
		return cmp.Or(cmp.Compare(a.Instance.Name, b.Instance.Name), cmp.Compare(a.Instance.Host, b.Instance.Host))
	}
	slices.SortFunc(d.holders, byName)
	slices.SortFunc(d.others, byName)
	if len(d.holders) == 0 && d.cause == causeUnread {
		d.holders = j.latestHolder()
	}
	if d.kind == schema.ReplayExpiring {
		d.deadline = j.Broker.Latest.ExpiringBy
	}
	f := schema.Finding{
		ID: id, Kind: d.kind, Severity: d.severity, Confidence: schema.Confirmed, State: schema.Open, Cause: d.cause,
		Stream: j.ID, Ranges: d.ranges, Records: d.ranges.Len(), Instances: []string{}, Hosts: []string{},
		FirstAt: time.Unix(0, d.From).UTC(), LastAt: time.Unix(0, d.Until).UTC(),
		Summary: describe[d.kind](d), Advice: advise(d),
	}
	if d.probable {
		f.Confidence = schema.Probable
	}
	if d.recovered {
		f.State = schema.Recovered
	}
	for _, h := range slices.Concat(d.holders, d.others) {
		if !slices.Contains(f.Instances, h.Instance.Name) {
			f.Instances = append(f.Instances, h.Instance.Name)
		}
		if h.Instance.Host != "" && !slices.Contains(f.Hosts, h.Instance.Host) {
			f.Hosts = append(f.Hosts, h.Instance.Host)
		}
	}
	return f
}

// latestHolder is the instance that last worked on the stream, if any has.
func (s *stream) latestHolder() []*holder {
	holders := slices.SortedFunc(maps.Values(s.Holders), func(a, b *holder) int { return cmp.Compare(b.LastAt, a.LastAt) })
	return holders[:min(len(holders), 1)]
}
