package otlp

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// observer is the source of observations. Readers ignore it.
var observer = source{schema.Instance{Service: schema.Watcher.Service}, exportScope}

func observationsOf(batch *schema.Batch) []observation {
	var all []observation
	for _, presence := range batch.Presence {
		for first := true; first || len(presence.Runs)+len(presence.Rejected)+len(presence.Sends) > 0; first = false {
			part := presence
			part.Runs, presence.Runs = splitAt(presence.Runs, maxSpanParts/2)
			part.Rejected, presence.Rejected = splitAt(presence.Rejected, maxSpanParts/2)
			part.Sends, presence.Sends = splitAt(presence.Sends, maxSpanParts/2)
			all = append(all, observation{Presence: &part})
		}
	}
	for _, chunk := range batch.Chunks {
		if chunk.Instance == schema.Watcher && len(chunk.Events) > 0 {
			all = appendReadings(all, chunk.Stream, chunk.Events)
		} else if chunk.Peer != (schema.Stream{}) {
			all = appendLinks(all, &chunk)
		}
	}
	for i := range batch.Samples {
		all = append(all, observation{Sample: &batch.Samples[i]})
	}
	for i := range batch.Stamps {
		all = append(all, observation{Stamp: &batch.Stamps[i]})
	}
	for i := range batch.WatchReports {
		all = append(all, observation{WatchReport: &batch.WatchReports[i]})
	}
	return all
}

func splitAt[T any](list []T, n int) (head, rest []T) {
	n = min(n, len(list))
	return list[:n], list[n:]
}

// appendReadings halves a large chunk by offset, never by count: a verified
// offset that lost sight of its logged event would pass for a hole.
func appendReadings(all []observation, stream schema.Stream, events []schema.Event) []observation {
	if len(events) > maxSpanParts {
		byStart := slices.SortedFunc(slices.Values(events), func(a, b schema.Event) int { return cmp.Compare(a.Start, b.Start) })
		middle := byStart[len(byStart)/2].Start
		low, high := clip(events, schema.Range{End: middle}), clip(events, schema.Range{Start: middle, End: schema.MaxEnd})
		if max(len(low), len(high)) < len(events) {
			return appendReadings(appendReadings(all, stream, low), stream, high)
		}
	}
	reading := &logReading{Stream: stream}
	for _, e := range events {
		reading.Events = append(reading.Events, logEvent{e.Op.String(), e.Range, schema.Period{From: e.Began, Until: e.Ended}})
	}
	return append(all, observation{Log: reading})
}

func clip(events []schema.Event, to schema.Range) (inside []schema.Event) {
	for _, e := range events {
		e.Range = e.Intersect(to)
		if !e.Empty() {
			inside = append(inside, e)
		}
	}
	return inside
}

// addObservation takes the span's ids from its content, so that the same evidence makes the same file.
func (f *FileWriter) addObservation(o observation) error {
	if err := o.check(); err != nil {
		return err
	}
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	digest, at := sha256.Sum256(text), max(o.time(), 1)
	return f.add(observer, &jsonSpan{
		TraceID: hex.EncodeToString(digest[:16]), SpanID: hex.EncodeToString(digest[16:24]),
		Name: eventObservation, Kind: kindInternal, Start: at, End: at,
		Attributes: texts(schema.AttrEvent, eventObservation, attrObservation, string(text)),
	})
}

// time only places the span for other tools.
func (o *observation) time() int64 {
	switch {
	case o.Sample != nil:
		return o.Sample.At
	case o.Stamp != nil:
		return o.Stamp.At
	case o.WatchReport != nil:
		return o.WatchReport.At
	case o.Log != nil:
		return o.Log.Events[0].From
	case o.Links != nil:
		return o.Links.Events[0].From
	case len(o.Presence.Runs) > 0:
		return o.Presence.Runs[0].From
	default:
		return 0
	}
}
