package otlp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// eventObservation is the AttrEvent of a span that only an export may hold.
	eventObservation = "observation"
	// attrObservation holds an observation as JSON text.
	attrObservation = "commitaudit.observation"
)

// observation is one piece of evidence that is no consumer's span. Exactly one field is set.
type observation struct {
	Sample      *schema.Sample      `json:"sample,omitempty"`
	Stamp       *schema.Stamp       `json:"stamp,omitempty"`
	WatchReport *schema.WatchReport `json:"witness,omitempty"`
	Presence    *schema.Presence    `json:"presence,omitempty"`
	Log         *logReading         `json:"log,omitempty"`
	Links       *linkChunk          `json:"links,omitempty"`
}

// logReading is one of the watcher's chunks. Its events only mean something together.
type logReading struct {
	Stream schema.Stream `json:"stream"`
	Events []logEvent    `json:"events"`
}

type logEvent struct {
	Op string `json:"op"`
	schema.Range
	schema.Period
}

var logOps = map[string]schema.Op{
	schema.OpVerified.String(): schema.OpVerified,
	schema.OpLogged.String():   schema.OpLogged,
	schema.OpAborted.String():  schema.OpAborted,
	schema.OpEmpty.String():    schema.OpEmpty,
}

// observation refuses unknown keys, since a misspelled offset would read as 0.
func (s *span) observation() (*observation, error) {
	if !s.has(fieldObservation) {
		return nil, missing(fieldObservation)
	}
	text := s.word(fieldObservation)
	if !json.Valid(text) {
		return nil, s.invalid(fieldObservation, "a string of JSON")
	}
	var o observation
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := cmp.Or(decoder.Decode(&o), o.check()); err != nil {
		return nil, fmt.Errorf("%s: %.200s", attrObservation, err.Error())
	}
	return &o, nil
}

func (o *observation) check() error {
	var checks []error
	if o.Sample != nil {
		checks = append(checks, checkSample(o.Sample))
	}
	if o.Stamp != nil {
		checks = append(checks, checkPlaces(o.Stamp.Stream, o.Stamp.Offset))
	}
	if o.WatchReport != nil {
		checks = append(checks, ensure(o.WatchReport.Cluster != "", "the witness names no cluster"))
	}
	if o.Presence != nil {
		checks = append(checks, checkPresence(o.Presence))
	}
	if o.Log != nil {
		checks = append(checks, o.Log.check())
	}
	if o.Links != nil {
		_, err := o.Links.chunk()
		checks = append(checks, err)
	}
	if len(checks) != 1 {
		return errors.New("want exactly one of sample, stamp, witness, presence, log and links")
	}
	return checks[0]
}

func ensure(holds bool, otherwise string) error {
	if holds {
		return nil
	}
	return errors.New(otherwise)
}

func checkPlaces(stream schema.Stream, offsets ...uint64) error {
	return cmp.Or(
		ensure(stream.Cluster != "" && stream.Topic != "" && stream.Partition >= 0, "the stream needs a cluster, a topic and a partition from 0"),
		checkNames(stream.Cluster, stream.Topic),
		ensure(!slices.ContainsFunc(offsets, func(n uint64) bool { return n > schema.MaxEnd }), "an offset is above 2^63"))
}

func checkInstance(i schema.Instance) error {
	return cmp.Or(ensure(i.Name != "", "it names no instance"), checkNames(i.Service, i.Host, i.Run),
		// A default name is a host's and a process id.
		ensure(len(i.Name) <= 2*maxNameBytes+1, "the instance's name is too long"))
}

func checkNames(names ...string) error {
	if slices.ContainsFunc(names, func(name string) bool { return len(name) > maxNameBytes }) {
		return fmt.Errorf("a name has more than %d bytes", maxNameBytes)
	}
	return nil
}

func checkSample(s *schema.Sample) error {
	offsets := []uint64{s.Committed, s.LogStart, s.LogEnd, s.LastStable, s.NextRecord}
	for _, commit := range s.Commits {
		offsets = append(offsets, commit.Offset)
	}
	for _, age := range s.Ages {
		offsets = append(offsets, age.PastBelow, age.NearBelow)
	}
	if s.Reset != nil {
		offsets = append(offsets, s.Reset.From, s.Reset.OldEnd)
	}
	return checkPlaces(s.Stream, offsets...)
}

func reversed(p schema.Period) bool { return p.Until < p.From }

func checkPresence(p *schema.Presence) error {
	badRun := func(run schema.SeqRun) bool { return run.Seqs.Empty() || reversed(run.Period) }
	return cmp.Or(
		checkInstance(p.Instance),
		ensure(!slices.ContainsFunc(p.Runs, badRun) && !slices.ContainsFunc(p.Rejected, reversed), "a run is empty, or a period ends before it starts"))
}

func (l *logReading) check() error {
	for _, e := range l.Events {
		if logOps[e.Op] == 0 {
			return fmt.Errorf("op is %.*q, want verified, logged, empty or aborted", maxShown, e.Op)
		}
		if e.Empty() || e.End > schema.MaxEnd {
			return fmt.Errorf("[%d,%d] is no range of offsets", e.Start, e.End)
		}
	}
	return cmp.Or(checkPlaces(l.Stream), ensure(len(l.Events) > 0, "the log has no events"))
}

func (o *observation) addTo(batch *schema.Batch) {
	switch {
	case o.Sample != nil:
		batch.Samples = append(batch.Samples, *o.Sample)
	case o.Stamp != nil:
		batch.Stamps = append(batch.Stamps, *o.Stamp)
	case o.WatchReport != nil:
		batch.WatchReports = append(batch.WatchReports, *o.WatchReport)
	case o.Presence != nil:
		batch.Presence = append(batch.Presence, *o.Presence)
	case o.Links != nil:
		chunk, _ := o.Links.chunk() // It has been checked.
		batch.Chunks = append(batch.Chunks, chunk)
	default:
		chunk := schema.Chunk{Stream: o.Log.Stream, Instance: schema.Watcher, Imported: true}
		for _, e := range o.Log.Events {
			chunk.Events = append(chunk.Events, schema.Event{Range: e.Range, Began: e.From, Ended: e.Until, Op: logOps[e.Op]})
		}
		batch.Chunks = append(batch.Chunks, chunk)
	}
}
