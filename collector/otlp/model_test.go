package otlp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/require"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// ledger invents a request, and notes what each span is meant to say as it goes.
type ledger struct {
	*rand.Rand
	events map[linkKey][]schema.Event
	// seqs lists each instance's numbers that should count as arrived.
	seqs  map[schema.Instance][]uint64
	tally Tally
}

func pick[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

func (l *ledger) request() *tracepb.TracesData {
	request := traces()
	for range l.IntN(4) {
		instance := schema.Instance{Service: pick(l.Rand, "shop", "g"), Name: pick(l.Rand, "a", "b"), Run: pick(l.Rand, "", "r")}
		resource := resourceOf([]any{
			schema.AttrService, instance.Service, schema.AttrInstance, instance.Name, schema.AttrRun, instance.Run,
			"process.command_args", []any{"java", 1},
		}, "")
		for range l.IntN(4) {
			name := pick(l.Rand, "app", "io.opentelemetry.kafka-clients-0.11", "opentelemetry.instrumentation.confluent_kafka")
			scope := &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: name, Version: "1"}}
			for range l.IntN(12) {
				scope.Spans = append(scope.Spans, l.span(instance, name != "app"))
			}
			resource.ScopeSpans = append(resource.ScopeSpans, scope)
		}
		request.ResourceSpans = append(request.ResourceSpans, resource)
	}
	return request
}

func (l *ledger) number(n uint64) any { return pick[any](l.Rand, int(n), strconv.FormatUint(n, 10)) }

func (l *ledger) span(instance schema.Instance, hidesFailure bool) *tracepb.Span {
	l.tally.Spans++
	stream := schema.Stream{
		Cluster: pick(l.Rand, "", "east"), Group: pick(l.Rand, "", "g", "g\n\"é"),
		Topic: pick(l.Rand, "t", string(bytes.Repeat([]byte("long"), 256))), Partition: pick[int32](l.Rand, 0, 1<<31-1),
	}
	e := schema.Event{Began: 1 + l.Int64N(1<<62), Seq: uint64(l.tally.Spans), TraceID: [16]byte{1, byte(l.Int())}, SpanID: [8]byte{byte(l.Int()), 1}}
	e.Ended = e.Began + l.Int64N(1000)
	pairs := []any{
		schema.AttrSystem, "kafka", schema.AttrCluster, stream.Cluster, schema.AttrSeq, int(e.Seq),
		pick(l.Rand, "messaging.consumer.group.name", "messaging.kafka.consumer.group", "messaging.kafka.consumer_group"), stream.Group,
		pick(l.Rand, "messaging.destination.name", "messaging.source.name", "messaging.destination"), stream.Topic,
		pick(l.Rand, "messaging.destination.partition.id", "messaging.kafka.destination.partition",
			"messaging.kafka.source.partition", "messaging.kafka.partition"), l.number(uint64(stream.Partition)),
		"noise", pick[any](l.Rand, 1.5, true, -4, []byte{1}, []any{7, []any{8}, "x"}),
	}
	operation := pick(l.Rand, "messaging.operation.type", "messaging.operation")
	offsetKey := pick(l.Rand, "messaging.kafka.offset", "messaging.kafka.message.offset")
	base := pick(l.Rand, 0, 1<<53, uint64(1<<63-41))
	var ranges []schema.Range
	status, rejected := &tracepb.Status{Message: "m"}, false
	var entries []schema.Event
	var origin, copied schema.Record
	switch l.IntN(8) {
	case 0:
		e.Op, e.Flags, ranges = schema.OpProcess, schema.Stock, []schema.Range{{Start: base + 40, End: base + 41}}
		if hidesFailure {
			e.Flags |= schema.HidesFailure | schema.EndsWithLoop
		}
		if l.IntN(2) == 0 {
			status.Code, e.Outcome = tracepb.Status_STATUS_CODE_ERROR, schema.Failed
		}
		pairs = append(pairs, operation, "process", offsetKey, l.number(base+40))
		// Keys of some lengths leave the short cut for plain attributes.
		if key := strings.Repeat("k", l.IntN(140)); key != "" {
			e.Key = low48(key)
			pairs = append(pairs, pick(l.Rand, "messaging.kafka.message.key", "messaging.kafka.message_key"), pick[any](l.Rand, key, []byte(key)))
		}
	case 6:
		e.Op, e.Outcome, e.Flags, ranges = schema.OpProcess, schema.Deferred, schema.OfCopy|schema.Forwarding, []schema.Range{{Start: 5, End: 6}}
		hash := l.Int64() * pick[int64](l.Rand, 1, -1)
		e.Key, e.Operation = uint64(hash)%(1<<48), xxhash.Sum64String("pay")
		origin = schema.Record{Stream: schema.Stream{Cluster: pick(l.Rand, "", "west"), Group: pick(l.Rand, "", "first"), Topic: "o", Partition: 1}, Offset: base}
		copied = schema.Record{Stream: schema.Stream{Cluster: pick(l.Rand, "", "west"), Topic: "c", Partition: 2}, Offset: base + 1}
		pairs = append(pairs, operation, "process", offsetKey, 5, "commitaudit.outcome", "deferred", "commitaudit.forwarding", true,
			"commitaudit.key.hash", int(hash), "commitaudit.operation.id", "pay",
			"commitaudit.origin.cluster", origin.Cluster, "commitaudit.origin.group", origin.Group, "commitaudit.origin.topic", "o",
			"commitaudit.origin.partition", l.number(1), "commitaudit.origin.offset", l.number(base),
			"commitaudit.copy.cluster", copied.Cluster, "commitaudit.copy.topic", "c",
			"commitaudit.copy.partition", l.number(2), "commitaudit.copy.offset", l.number(base+1))
	case 7:
		e.Op, e.Flags = schema.OpProcess, schema.InDoubt
		var attempts []schema.Attempt
		for range 1 + l.IntN(20) {
			entry := e
			entry.Start, entry.Began = base+l.Uint64N(40), e.Began+l.Int64N(e.Ended-e.Began+1)
			entry.End, entry.Ended = entry.Start+1, entry.Began+l.Int64N(e.Ended-entry.Began+1)
			entry.Key, entry.Operation = pick(l.Rand, 0, l.Uint64N(1<<48)), pick(l.Rand, 0, l.Uint64())
			entries = append(entries, entry)
			attempts = append(attempts, schema.Attempt{
				Offset: entry.Start, Began: entry.Began - e.Began, Ended: entry.Ended - e.Began, Key: entry.Key, Operation: entry.Operation,
			})
		}
		pairs = append(pairs, operation, "process", "commitaudit.outcome", "ok", "commitaudit.in_doubt", true, "commitaudit.attempts", packed(attempts...))
	case 1, 2:
		var bounds []any
		bounds, ranges = l.offsets(base)
		e.Op, e.Outcome = schema.OpProcess, schema.Outcome(l.IntN(6))
		pairs = append(pairs, operation, "process", schema.AttrOffsets, bounds, schema.AttrOutcome, e.Outcome.String())
	case 3:
		e.Op, ranges = schema.OpCommit, []schema.Range{{Start: base + 1, End: base + 1}}
		pairs = append(pairs, operation, "settle")
		pairs = append(pairs, pick(l.Rand, []any{offsetKey, l.number(base)}, []any{schema.AttrCommitOffset, l.number(base + 1)})...)
	case 4:
		pairs = append(pairs, operation, "send", offsetKey, 1)
	case 5:
		rejected = true
		pairs = append(pairs, operation, "receive", pick(l.Rand, offsetKey, schema.AttrOffsets), pick[any](l.Rand, -1, "x", 0.5, []any{2, 1}))
	}

	switch {
	case rejected:
		l.tally.Rejected++
	case len(ranges)+len(entries) == 0:
		l.tally.Other++
	default:
		l.tally.Evidence++
	}
	if !rejected {
		l.seqs[instance] = append(l.seqs[instance], e.Seq)
	}
	stream.Cluster, stream.Group = cmp.Or(stream.Cluster, "default"), cmp.Or(stream.Group, instance.Service)
	for _, e.Range = range ranges {
		entries = append(entries, e)
	}
	note := func(on, peer schema.Stream, e schema.Event) {
		key := linkKey{chunkKey{on, instance}, peer}
		l.events[key] = append(l.events[key], e)
	}
	for _, entry := range entries {
		note(stream, schema.Stream{}, entry)
	}
	if origin.Topic != "" {
		origin.Cluster, origin.Group = cmp.Or(origin.Cluster, stream.Cluster), cmp.Or(origin.Group, stream.Group)
		copied.Cluster, copied.Group = cmp.Or(copied.Cluster, stream.Cluster), stream.Group
		schema.Link(&e, stream, origin, copied, note)
	}
	attributes := withAttributes(nil, pairs...)
	l.Shuffle(len(attributes), func(i, j int) { attributes[i], attributes[j] = attributes[j], attributes[i] })
	decoy := withAttributes(nil, schema.AttrOffset, 99)
	return &tracepb.Span{
		TraceId: e.TraceID[:], SpanId: e.SpanID[:], ParentSpanId: testSpanID[:], Kind: tracepb.Span_SPAN_KIND_CONSUMER, Flags: 1,
		StartTimeUnixNano: uint64(e.Began), EndTimeUnixNano: uint64(e.Ended), Attributes: attributes, Status: status,
		Events: []*tracepb.Span_Event{{Name: "e", Attributes: decoy}},
		Links:  []*tracepb.Span_Link{{TraceId: testTraceID[:], SpanId: testSpanID[:], Attributes: decoy}},
	}
}

// offsets invents overlapping pairs, and finds their runs one offset at a time.
func (l *ledger) offsets(base uint64) (bounds []any, runs []schema.Range) {
	var named [41]bool
	for range l.IntN(5) {
		start := l.Uint64N(32)
		end := start + l.Uint64N(8)
		bounds = append(bounds, int(base+start), int(base+end))
		for i := start; i < end; i++ {
			named[i] = true
		}
	}
	for i := range uint64(len(named)) {
		if named[i] && (i == 0 || !named[i-1]) {
			runs = append(runs, schema.Range{Start: base + i})
		}
		if named[i] {
			runs[len(runs)-1].End = base + i + 1
		}
	}
	return bounds, runs
}

// scrambled encodes a message with its fields in any order, some unknown ones among them.
func scrambled(r *rand.Rand, m protoreflect.Message) []byte {
	fields := [][]byte{protowire.AppendVarint(protowire.AppendTag(nil, 900, protowire.VarintType), r.Uint64())}
	for i := range m.Descriptor().Fields().Len() {
		field := m.Descriptor().Fields().Get(i)
		var encoded []byte
		nest := func(v protoreflect.Value) {
			encoded = protowire.AppendBytes(protowire.AppendTag(encoded, field.Number(), protowire.BytesType), scrambled(r, v.Message()))
		}
		switch {
		case !m.Has(field):
		case field.IsList() && field.Message() != nil:
			for j := range m.Get(field).List().Len() {
				nest(m.Get(field).List().Get(j))
			}
		case field.Message() != nil:
			nest(m.Get(field))
		default:
			alone := m.New()
			alone.Set(field, m.Get(field))
			encoded = asProto(alone.Interface())
		}
		fields = append(fields, encoded)
	}
	r.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	return slices.Concat(fields...)
}

// scrambledJSON writes a JSON value again with its keys in any order, some unknown ones among them.
func scrambledJSON(r *rand.Rand, v any) []byte {
	var parts [][]byte
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			parts = append(parts, scrambledJSON(r, element))
		}
		return fmt.Appendf(nil, "[%s]", bytes.Join(parts, []byte(",")))
	case map[string]any:
		parts = append(parts, []byte(`"future":{"spans":[null]}`))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, fmt.Appendf(nil, "%q: %s", key, scrambledJSON(r, v[key])))
		}
		r.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		return fmt.Appendf(nil, "{%s}", bytes.Join(parts, []byte(",\n")))
	}
	return must.Get(json.Marshal(v))
}

func TestDecodersMatchTheLedgerAndTheOfficialCodecs(t *testing.T) {
	for seed := range uint64(200) {
		l := ledger{Rand: rand.New(rand.NewPCG(seed, 1)), events: map[linkKey][]schema.Event{}, seqs: map[schema.Instance][]uint64{}}
		request := l.request()
		wire := scrambled(l.Rand, request.ProtoReflect())
		official := traces()
		if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(wire, official); err != nil || !proto.Equal(official, request) {
			t.Fatalf("seed %d: the official decoder reads the scrambled request differently: %v", seed, err)
		}
		var tree any
		must.Succeed(t, json.Unmarshal(asJSON(request), &tree))

		for i, c := range []struct {
			mediaType string
			body      []byte
		}{{protobufType, asProto(request)}, {protobufType, wire}, {jsonType, collectorJSON(request)}, {jsonType, scrambledJSON(l.Rand, tree)}} {
			where := fmt.Sprintf("seed %d, encoding %d: ", seed, i)
			batch, tally, err := formats[c.mediaType].decode(c.body, nil)
			require.NoError(t, err, where)
			clear(c.body) // The batch must not refer to it.
			seqs := map[schema.Instance][]uint64{}
			for _, presence := range batch.Presence {
				for _, run := range presence.Runs {
					for seq := run.Seqs.Start; seq < run.Seqs.End; seq++ {
						seqs[presence.Instance] = append(seqs[presence.Instance], seq)
					}
				}
			}
			require.Equal(t, l.tally, counts(tally), where+"tally")
			require.Len(t, batch.Chunks, len(l.events), where+"chunks")
			require.Equal(t, l.events, byPeer(batch), where+"events")
			require.Equal(t, l.seqs, seqs, where+"sequence numbers")
		}
	}
}
