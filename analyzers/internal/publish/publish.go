package publish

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

// Author knows the kinds.
type Author interface {
	Word(*Draft) (summary, advice string)
	// CanEnd reports whether a finding can end without having been wrong.
	CanEnd(schema.Finding) bool
}

// Revise brings an era's published findings in line with its settled drafts, and returns those that changed.
func Revise(published map[string]schema.Finding, drafts []*Draft, era int32, author Author) (changed []schema.Finding) {
	if len(drafts)+len(published) == 0 {
		return nil
	}
	identify(drafts, published, era)
	standing := map[string]bool{}
	for _, d := range drafts {
		f := d.finding(era, author)
		standing[f.ID] = true
		if !reflect.DeepEqual(f, published[f.ID]) {
			changed = append(changed, f)
		}
	}
	for _, f := range published {
		if standing[f.ID] || f.State == schema.Retracted || f.State == schema.Resolved {
			continue
		}
		f.State = schema.Retracted
		if author.CanEnd(f) {
			f.State = schema.Resolved
		}
		changed = append(changed, f)
	}
	for _, f := range changed {
		published[f.ID] = f
	}
	return changed
}

// identify gives a draft the id of the published finding that it revises. Other
// ids follow from the kind, stream and holder, so that they are the same in every run.
func identify(drafts []*Draft, published map[string]schema.Finding, era int32) {
	free := slices.SortedFunc(maps.Values(published), func(a, b schema.Finding) int { return cmp.Compare(a.ID, b.ID) })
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
	for _, d := range drafts {
		if id := same[beginning{d.Kind, d.Ranges[0].Start}]; id != "" && d.Episode == 0 && !d.Recovered {
			d.ID, used[id] = id, true
		}
	}
	inherit := func(fits func(*Draft, *schema.Finding) bool) {
		free = slices.DeleteFunc(free, func(f schema.Finding) bool { return used[f.ID] })
		for _, d := range drafts {
			for k := 0; d.ID == "" && d.Episode == 0 && k < len(free); k++ {
				if f := &free[k]; f.Kind == d.Kind && fits(d, f) && slices.ContainsFunc(d.Ranges, f.Ranges.Overlaps) && !used[f.ID] {
					d.ID, used[f.ID] = f.ID, true
				}
			}
		}
	}
	inherit(func(d *Draft, f *schema.Finding) bool {
		return !d.Recovered && f.State == schema.Open && f.Cause == d.Cause
	})
	inherit(func(_ *Draft, f *schema.Finding) bool { return f.State == schema.Open })
	inherit(func(_ *Draft, f *schema.Finding) bool { return f.State == schema.Recovered })
	inherit(func(*Draft, *schema.Finding) bool { return true })
	for _, d := range drafts {
		for n := 0; d.ID == ""; n++ {
			id := fmt.Sprintf("%016x", schema.Hash(string(d.Kind), fmt.Sprint(d.Stream.ID(), era, d.FirstHolder, d.Episode, n)))[:12]
			if !used[id] {
				d.ID, used[id] = id, true
			}
		}
	}
}

func (d *Draft) finding(era int32, author Author) schema.Finding {
	byName := func(a, b schema.Instance) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Run, b.Run), cmp.Compare(a.Service, b.Service))
	}
	slices.SortFunc(d.Holders, byName)
	slices.SortFunc(d.Others, byName)
	d.Holders, d.Others = slices.Compact(d.Holders), slices.Compact(d.Others)
	f := schema.Finding{
		ID: d.ID, Kind: d.Kind, Severity: d.Severity, Confidence: schema.Confirmed, State: schema.Open, Cause: d.Cause,
		Stream: d.Stream, Era: era, Ranges: d.Ranges, Records: d.Ranges.Len(), Instances: []string{}, Hosts: []string{},
		FirstAt: time.Unix(0, d.From).UTC(), LastAt: time.Unix(0, d.Until).UTC(), Deadline: d.Deadline,
	}
	f.Summary, f.Advice = author.Word(d)
	if d.Probable {
		f.Confidence = schema.Probable
	}
	if d.Recovered {
		f.State = schema.Recovered
	}
	for _, one := range slices.Concat(d.Holders, d.Others) {
		if len(f.Instances) == maxNamed {
			break
		}
		if !slices.Contains(f.Instances, one.Name) {
			f.Instances = append(f.Instances, one.Name)
		}
		if one.Host != "" && !slices.Contains(f.Hosts, one.Host) {
			f.Hosts = append(f.Hosts, one.Host)
		}
	}
	return f
}
