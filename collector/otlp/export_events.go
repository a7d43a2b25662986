package otlp

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	exportScope = "commitaudit.export"
	// dialectFlags come from a span's scope or trace state, so an export keeps them in the name of its own.
	dialectFlags = schema.HidesFailure | schema.EndsWithLoop | schema.BootSampled | schema.Sampled | schema.ReceiptOnly
)

func exportScopeOf(flags schema.Flags) string {
	scope := exportScope
	for i, suffix := range [...]string{".hides_failure", ".ends_with_loop", ".boot_sampled", ".sampled", ".receipt_only"} {
		if flags&(schema.HidesFailure<<i) != 0 {
			scope += suffix
		}
	}
	return scope
}

// exportScopes holds the scopes of FileWriter's spans, and the flags of each one's spans. Such spans are
// some of an instance's, in any order. In a file, an observation says which numbers arrived, so theirs make no runs.
var exportScopes = func() map[string]schema.Flags {
	scopes := map[string]schema.Flags{}
	for flags := range dialectFlags + 1 {
		scopes[exportScopeOf(flags)] = flags & dialectFlags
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
}

// regroup gathers the consumers' events by span, and the spans by source, each in the order of first appearance.
func regroup(chunks []schema.Chunk) []*spanEvents {
	bySource, sourceIndex := [][]*spanEvents{}, map[source]int{}
	byChunk := map[chunkKey]map[schema.Event]*spanEvents{}
	for _, chunk := range chunks {
		if chunk.Instance == schema.Watcher {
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
			s.ranges = append(s.ranges, records)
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
	stock := e.Op == schema.OpProcess && e.Flags&^dialectFlags == schema.Stock && (e.Outcome == schema.OK || e.Outcome == schema.Failed)
	return cmp.Or(
		require(e.TraceID != [16]byte{} && e.SpanID != [8]byte{}, "an event lacks its span's ids"),
		require(0 < e.Began && e.Began <= e.Ended, "an event's times are missing or reversed"),
		require(e.Flags&^(schema.Sampled|schema.ReceiptOnly) == 0 || stock, "an event's flags fit no span"))
}

func (f *FileWriter) addEvents(s *spanEvents) error {
	e := &s.event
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
	for ranges := range slices.Chunk(schema.Normalize(s.ranges), maxSpanParts) {
		if err := add(offsetsAttribute(ranges)); err != nil {
			return err
		}
	}
	return nil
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
