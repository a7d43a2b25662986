package otlp

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// linkChunk is a chunk of links as an observation. An export is some streams' evidence,
// so it can hold a link without its attempt, and an attempt without all of its links.
type linkChunk struct {
	Stream   schema.Stream   `json:"stream"`
	Peer     schema.Stream   `json:"peer"`
	Instance schema.Instance `json:"instance"`
	Events   []linkEvent     `json:"events"`
}

type linkEvent struct {
	Op         string `json:"op"`
	Offset     uint64 `json:"offset,string"`
	PeerOffset uint64 `json:"peer_offset,string"`
	schema.Period
	Outcome   string       `json:"outcome"`
	Flags     schema.Flags `json:"flags,omitempty"`
	Key       uint64       `json:"key_hash,string,omitempty"`
	Operation uint64       `json:"operation_hash,string,omitempty"`
	TraceID   string       `json:"trace_id"`
	SpanID    string       `json:"span_id"`
}

var linkOps = map[string]schema.Op{
	schema.OpLinked.String(): schema.OpLinked,
	schema.OpOrigin.String(): schema.OpOrigin,
	schema.OpCopied.String(): schema.OpCopied,
}

func appendLinks(all []observation, chunk *schema.Chunk) []observation {
	for events := range slices.Chunk(chunk.Events, maxSpanParts/2) {
		links := &linkChunk{Stream: chunk.Stream, Peer: chunk.Peer, Instance: chunk.Instance}
		for _, e := range events {
			links.Events = append(links.Events, linkEvent{
				Op: e.Op.String(), Offset: e.Start, PeerOffset: e.PeerOffset, Period: schema.Period{From: e.Began, Until: e.Ended},
				Outcome: e.Outcome.String(), Flags: e.Flags, Key: e.Key, Operation: e.Operation,
				TraceID: hex.EncodeToString(e.TraceID[:]), SpanID: hex.EncodeToString(e.SpanID[:]),
			})
		}
		all = append(all, observation{Links: links})
	}
	return all
}

func (l *linkChunk) chunk() (schema.Chunk, error) {
	chunk := schema.Chunk{Stream: l.Stream, Peer: l.Peer, Instance: l.Instance, Imported: true, Events: make([]schema.Event, len(l.Events))}
	for i := range l.Events {
		if err := l.Events[i].fill(&chunk.Events[i]); err != nil {
			return chunk, err
		}
	}
	return chunk, cmp.Or(checkPlaces(l.Stream), checkPlaces(l.Peer), checkInstance(l.Instance),
		ensure(l.Instance != schema.Watcher && l.Stream.Group != "" && l.Peer.Group != "", "links need groups, and a consumer's instance"),
		ensure(len(l.Events) > 0, "the links have no events"))
}

func (l *linkEvent) fill(e *schema.Event) error {
	outcome, known := schema.ParseOutcome(l.Outcome)
	*e = schema.Event{
		Range: schema.Range{Start: l.Offset, End: l.Offset + 1}, PeerOffset: l.PeerOffset, Began: l.From, Ended: l.Until,
		Op: linkOps[l.Op], Outcome: outcome, Flags: l.Flags, Key: l.Key, Operation: l.Operation,
	}
	if e.Op == 0 {
		return fmt.Errorf("op is %.*q, want linked, origin or copied", maxShown, l.Op)
	}
	traceID, badTraceID := hex.DecodeString(l.TraceID)
	spanID, badSpanID := hex.DecodeString(l.SpanID)
	return cmp.Or(badTraceID, badSpanID, copyID(e.TraceID[:], traceID, "trace_id"), copyID(e.SpanID[:], spanID, "span_id"),
		ensure(known && slices.Contains(outcomes[schema.OpProcess], outcome), "a link's outcome is no attempt's"),
		ensure(max(l.Offset, l.PeerOffset) <= math.MaxInt64, "a link's offset is 2^63 or more"),
		ensure(0 < l.From && l.From <= l.Until, "a link's times are missing or reversed"),
		ensure(l.Key == 0 || l.Key == schema.GivenKeyHash(l.Key), "a link's key hash is too long"))
}
