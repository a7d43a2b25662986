package otlp

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	exportScope = "commitaudit.export"
	// dialectFlags come from a span's scope or trace state, so an export keeps them in the name of its own.
	dialectFlags = schema.HidesFailure | schema.EndsWithLoop | schema.BootSampled | schema.Sampled | schema.ReceiptOnly
	// scopeFlags adds the flag of an attempt whose origin is in a linkChunk.
	scopeFlags = dialectFlags | schema.OfCopy
)

func exportScopeOf(flags schema.Flags) string {
	scope := exportScope
	for i, suffix := range [...]string{".hides_failure", ".ends_with_loop", ".boot_sampled", ".sampled", ".receipt_only"} {
		if flags&(schema.HidesFailure<<i) != 0 {
			scope += suffix
		}
	}
	if flags&schema.OfCopy != 0 {
		scope += ".of_copy"
	}
	return scope
}

// exportScopes holds the scopes of FileWriter's spans, and the flags of each one's spans. Such spans are
// some of an instance's, in any order. In a file, an observation says which numbers arrived, so theirs make no runs.
var exportScopes = func() map[string]schema.Flags {
	scopes := map[string]schema.Flags{}
	for flags := range scopeFlags + 1 {
		scopes[exportScopeOf(flags)] = flags & scopeFlags
	}
	return scopes
}()

// spanEvents is the events that came from one span.
type spanEvents struct {
	source
	stream schema.Stream
	// event has a range only if it is a commit or a release.
	event  schema.Event
	ranges []schema.Range
	// attempts are timed from the epoch. With them, event has no times or hashes.
	attempts []schema.Attempt
}

// regroup gathers the consumers' events by span, and the spans by source, each in the order of first appearance.
func regroup(chunks []schema.Chunk) []*spanEvents {
	bySource, sourceIndex := [][]*spanEvents{}, map[source]int{}
	byChunk := map[chunkKey]map[schema.Event]*spanEvents{}
	for _, chunk := range chunks {
		if chunk.Instance == schema.Watcher || chunk.Peer != (schema.Stream{}) {
			continue
		}
		key := chunkKey{chunk.Stream, chunk.Instance}
		spans := byChunk[key]
		if spans == nil {
			spans = make(map[schema.Event]*spanEvents, len(chunk.Events))
			byChunk[key] = spans
		}
		for _, event := range chunk.Events {
			records := event.Range
			entry := schema.Attempt{Offset: event.Start, Began: event.Began, Ended: event.Ended, Key: event.Key, Operation: event.Operation}
			packs := event.Op == schema.OpProcess && records.Len() == 1
			if packs {
				event.Began, event.Ended, event.Key, event.Operation = 0, 0, 0, 0
			}
			if event.Op != schema.OpCommit && event.Op != schema.OpRelease {
				event.Range = schema.Range{}
			}
			s := spans[event]
			if s == nil {
				s = &spanEvents{source: source{chunk.Instance, exportScopeOf(event.Flags)}, stream: chunk.Stream, event: event}
				if _, known := sourceIndex[s.source]; !known {
					sourceIndex[s.source], bySource = len(bySource), append(bySource, nil)
				}
				i := sourceIndex[s.source]
				spans[event], bySource[i] = s, append(bySource[i], s)
			}
			if packs {
				s.attempts = append(s.attempts, entry)
			} else {
				s.ranges = append(s.ranges, records)
			}
		}
	}
	return slices.Concat(bySource...)
}

// wordings says how a span names each of a consumer's operations.
var wordings = map[schema.Op]struct {
	key, word string
	kind      int
	// position is the attribute of an event that names no records.
	position string
}{
	schema.OpPoll:    {schema.AttrOperation, schema.OperationReceive, kindClient, ""},
	schema.OpProcess: {schema.AttrOperation, schema.OperationProcess, kindConsumer, ""},
	schema.OpCommit:  {schema.AttrOperation, schema.OperationSettle, kindClient, schema.AttrCommitOffset},
	schema.OpRelease: {schema.AttrEvent, schema.EventRelease, kindInternal, schema.AttrPosition},
	schema.OpDropped: {schema.AttrEvent, schema.EventDropped, kindInternal, ""},
}

func checkExportable(e *schema.Event) error {
	if _, known := wordings[e.Op]; !known || !slices.Contains(outcomes[e.Op], e.Outcome) {
		return fmt.Errorf("no consumer's span has operation %d with outcome %d", e.Op, e.Outcome)
	}
	flags := e.Flags
	if e.Op == schema.OpProcess {
		flags &^= attemptFlags | schema.OfCopy
	}
	stock := e.Op == schema.OpProcess && flags&^dialectFlags == schema.Stock && (e.Outcome == schema.OK || e.Outcome == schema.Failed)
	return cmp.Or(
		ensure(e.TraceID != [16]byte{} && e.SpanID != [8]byte{}, "an event lacks its span's ids"),
		ensure(0 < e.Began && e.Began <= e.Ended, "an event's times are missing or reversed"),
		ensure(e.Key == 0 && e.Operation == 0, "an event that is no attempt at one record has a key or an operation"),
		ensure(flags&^(schema.Sampled|schema.ReceiptOnly) == 0 || stock, "an event's flags fit no span"))
}

func (f *FileWriter) addEvents(s *spanEvents) error {
	e := &s.event
	if len(s.attempts) > 0 {
		e.Began = math.MaxInt64
	}
	for _, a := range s.attempts {
		if a.Ended < a.Began {
			return errors.New("an event's times are reversed")
		}
		e.Began, e.Ended = min(e.Began, a.Began), max(e.Ended, a.Ended)
	}
	if err := checkExportable(e); err != nil {
		return err
	}
	wording, outcome := wordings[e.Op], e.Outcome.String()
	if e.Flags&schema.Stock != 0 {
		outcome = ""
	}
	common := texts(schema.AttrSystem, schema.SystemKafka, wording.key, wording.word, schema.AttrOutcome, outcome,
		schema.AttrCluster, s.stream.Cluster, schema.AttrGroup, s.stream.Group,
		schema.AttrTopic, s.stream.Topic, schema.AttrPartition, strconv.Itoa(int(s.stream.Partition)))
	if e.Seq != 0 {
		common = append(common, jsonAttribute{schema.AttrSeq, numberValue(e.Seq, e.Seq)})
	}
	if e.Flags&schema.Forwarding != 0 {
		common = append(common, jsonAttribute{schema.AttrForwarding, jsonValue{Bool: true}})
	}
	if e.Flags&schema.InDoubt != 0 {
		common = append(common, jsonAttribute{schema.AttrInDoubt, jsonValue{Bool: true}})
	}
	out := jsonSpan{
		TraceID: hex.EncodeToString(e.TraceID[:]), SpanID: hex.EncodeToString(e.SpanID[:]),
		Name: e.Op.String() + " " + s.stream.Topic, Kind: wording.kind, Start: e.Began, End: e.Ended,
	}
	if e.Outcome == schema.Failed {
		out.Status.Code = statusError
	}
	add := func(offsets jsonAttribute) error {
		out.Attributes = append(slices.Clip(common), offsets)
		return f.add(s.source, &out)
	}
	if wording.position != "" {
		return add(jsonAttribute{wording.position, numberValue(e.Start, e.Start)})
	}
	for attempts := range slices.Chunk(s.attempts, maxSpanParts) {
		if err := add(attemptsAttribute(attempts, e)); err != nil {
			return err
		}
	}
	for ranges := range slices.Chunk(schema.Normalize(s.ranges), maxSpanParts) {
		if err := add(offsetsAttribute(ranges)); err != nil {
			return err
		}
	}
	return nil
}

func attemptsAttribute(attempts []schema.Attempt, span *schema.Event) jsonAttribute {
	if a := attempts[0]; len(attempts) == 1 && a == (schema.Attempt{Offset: a.Offset, Began: span.Began, Ended: span.Ended}) {
		return jsonAttribute{schema.AttrOffset, numberValue(a.Offset, a.Offset)}
	}
	var packed []byte
	var previous schema.Attempt
	for _, a := range attempts {
		a.Began, a.Ended = a.Began-span.Began, a.Ended-span.Began
		packed, previous = schema.AppendAttempt(packed, previous, a), a
	}
	return jsonAttribute{schema.AttrAttempts, jsonValue{Bytes: packed}}
}

func offsetsAttribute(ranges schema.Ranges) jsonAttribute {
	if ranges.Len() == 1 {
		return jsonAttribute{schema.AttrOffset, numberValue(ranges[0].Start, ranges[0].Start)}
	}
	pairs, highest := jsonAttribute{Key: schema.AttrOffsets}, ranges[len(ranges)-1].End
	for _, r := range ranges {
		pairs.Value.Array.Values = append(pairs.Value.Array.Values, numberValue(r.Start, highest), numberValue(r.End, highest))
	}
	return pairs
}
