package otlp

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

var awkwardNames = []string{"orders", "a \"b\" \\ <c>\n\x00", "注文\u2028", "0"}

// fill sets every field, so that one added to the schema is tested too. Some stay zero.
func fill(r *rand.Rand, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(r, v.Field(i))
		}
	case reflect.Pointer:
		if r.IntN(3) > 0 {
			v.Set(reflect.New(v.Type().Elem()))
			fill(r, v.Elem())
		}
	case reflect.Slice:
		for i := range r.IntN(4) {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			fill(r, v.Index(i))
		}
	case reflect.String:
		v.SetString(pick(r, awkwardNames...))
	case reflect.Bool:
		v.SetBool(r.IntN(2) == 0)
	case reflect.Int32:
		v.SetInt(int64(r.Int32()))
	case reflect.Int64:
		v.SetInt(pick(r, 0, -1, r.Int64()))
	case reflect.Uint64:
		v.SetUint(pick(r, 0, schema.MaxEnd, r.Uint64N(schema.MaxEnd)))
	default:
		v.SetFloat(r.ExpFloat64())
	}
}

func random[T any](r *rand.Rand) (value T) {
	fill(r, reflect.ValueOf(&value).Elem())
	return value
}

// randomRanges do not touch, and sometimes end at the highest offset.
func randomRanges(r *rand.Rand, n int) (ranges []schema.Range) {
	for end := pick(r, schema.MaxEnd, 10*uint64(n)); len(ranges) < n; end = ranges[len(ranges)-1].Start - 1 {
		ranges = append(ranges, schema.Range{Start: end - 1 - r.Uint64N(3), End: end})
	}
	return ranges
}

func randomSpan(r *rand.Rand, id uint64) (events []schema.Event) {
	e := schema.Event{Op: schema.Op(1 + r.IntN(5)), Began: 1 + r.Int64N(1<<62), Seq: pick(r, 0, id, math.MaxInt64), TraceID: testTraceID}
	e.Ended, e.Outcome = e.Began+r.Int64N(2), pick(r, outcomes[e.Op]...)
	binary.BigEndian.PutUint64(e.SpanID[:], id)
	if e.Op == schema.OpProcess && r.IntN(2) == 0 {
		e.Outcome, e.Flags = pick(r, schema.OK, schema.Failed), pick(r, schema.Stock, schema.Stock|schema.Flags(r.IntN(16)))
	}
	if e.Op == schema.OpCommit || e.Op == schema.OpRelease {
		e.Start = random[uint64](r)
		e.End = e.Start
		return []schema.Event{e}
	}
	// Attempts at single records are packed into a span of their own, so a span here has one sort or the other.
	packs := e.Op == schema.OpProcess && r.IntN(2) == 0
	if e.Op == schema.OpProcess {
		e.Flags |= schema.Flags(r.IntN(8)) * schema.Forwarding
	}
	for _, e.Range = range randomRanges(r, 1+r.IntN(3)) {
		if packs {
			e.Start, e.Began = e.End-1, e.Began+r.Int64N(2)
			e.Ended, e.Key, e.Operation = e.Began+r.Int64N(2), pick(r, 0, schema.GivenKeyHash(r.Uint64())), pick(r, 0, r.Uint64())
		} else if e.Op == schema.OpProcess && e.Len() == 1 {
			e.Start--
			if len(events) > 0 || e.Start > schema.MaxEnd {
				continue
			}
			return []schema.Event{e}
		}
		events = append(events, e)
	}
	return events
}

// randomBatch scatters each span's events over two chunks.
func randomBatch(r *rand.Rand) (batch schema.Batch, spans int) {
	batch = schema.Batch{Samples: random[[]schema.Sample](r), Stamps: random[[]schema.Stamp](r), WatchReports: random[[]schema.WatchReport](r)}
	for i := range r.IntN(4) {
		stream, instance := random[schema.Stream](r), pick(r, testWorker, schema.Instance{Name: "bare"}, random[schema.Instance](r))
		halves := []schema.Chunk{{Stream: stream, Instance: instance}, {Stream: stream, Instance: instance}}
		for range r.IntN(12) {
			spans++
			for _, e := range randomSpan(r, uint64(spans)) {
				half := &halves[r.IntN(2)]
				half.Events = append(half.Events, e)
			}
		}
		log, presence := schema.Chunk{Stream: stream, Instance: schema.Watcher}, random[schema.Presence](r)
		presence.Instance.Run += strconv.Itoa(i)
		presence.Runs, presence.Rejected = nil, pick(r, nil, []schema.Period{{From: math.MinInt64, Until: math.MaxInt64}})
		for _, offsets := range randomRanges(r, 1+r.IntN(4)) {
			log.Events = append(log.Events, schema.Event{Range: offsets, Op: schema.Op(6 + r.IntN(3)), Began: 5, Ended: 6})
			presence.Runs = append(presence.Runs, schema.SeqRun{Seqs: offsets, Period: schema.Period{From: 7, Until: 8}})
		}
		batch.Chunks, batch.Presence = append(append(batch.Chunks, log), halves...), append(batch.Presence, presence)
	}
	return batch, spans + 2*len(batch.Presence) + len(batch.Samples) + len(batch.Stamps) + len(batch.WatchReports)
}

// canonical joins and sorts the consumers' chunks, and leaves the watcher's as they are.
func canonical(batch schema.Batch) (map[chunkKey][]schema.Event, schema.Batch) {
	events, chunks := map[chunkKey][]schema.Event{}, batch.Chunks
	batch.Chunks = nil
	for _, chunk := range chunks {
		if key := (chunkKey{chunk.Stream, chunk.Instance}); chunk.Instance == schema.Watcher {
			chunk.Imported = false
			batch.Chunks = append(batch.Chunks, chunk)
		} else if len(chunk.Events) > 0 {
			events[key] = append(events[key], chunk.Events...)
			slices.SortFunc(events[key], func(a, b schema.Event) int {
				return cmp.Or(bytes.Compare(a.SpanID[:], b.SpanID[:]), cmp.Compare(a.Start, b.Start))
			})
		}
	}
	slices.SortStableFunc(batch.Presence, func(a, b schema.Presence) int { return cmp.Compare(a.Instance.Run, b.Instance.Run) })
	return events, batch
}

func exported(t *testing.T, batch schema.Batch) []byte {
	t.Helper()
	var file bytes.Buffer
	require.NoError(t, NewFileWriter(&file).Write(batch), "writing")
	return file.Bytes()
}

func imported(t *testing.T, file []byte) (schema.Batch, Tally) {
	t.Helper()
	batches, tally, err := readAll(file)
	require.NoError(t, err, "reading")
	var all schema.Batch
	for _, batch := range batches {
		all.Add(batch)
	}
	require.False(t, slices.ContainsFunc(all.Chunks, func(c schema.Chunk) bool { return !c.Imported }), "a chunk is not marked")
	return all, tally
}

func TestExportReadsBack(t *testing.T) {
	for seed := range uint64(300) {
		batch, spans := randomBatch(rand.New(rand.NewPCG(seed, 2)))
		file := exported(t, batch)
		var rewritten []byte
		for line := range bytes.Lines(file) {
			official := must.Get((&ptrace.JSONUnmarshaler{DisallowUnknownFields: true}).UnmarshalTraces(line))
			rewritten = append(rewritten, must.Get(new(ptrace.JSONMarshaler).MarshalTraces(official))...)
		}
		wantEvents, want := canonical(batch)
		for how, content := range map[string][]byte{"as written": file, "through the official codec": rewritten} {
			where := fmt.Sprintf("seed %d, %s: ", seed, how)
			read, tally := imported(t, content)
			events, rest := canonical(read)
			require.Equal(t, Tally{Spans: int64(spans), Evidence: int64(spans)}, withoutCensus(tally), where+"tally")
			require.Equal(t, wantEvents, events, where+"events")
			require.Equal(t, want, rest, where+"observations")
		}
	}
}

func TestLargeEvidenceFitsBoundedLines(t *testing.T) {
	const n = 20_000
	ranges := make([]schema.Range, n)
	whole := schema.Range{Start: schema.MaxEnd - 4*n, End: schema.MaxEnd}
	polls, presence := schema.Chunk{Stream: testStream, Instance: testWorker}, schema.Presence{Instance: testWorker}
	log := schema.Chunk{Stream: testStream, Instance: schema.Watcher, Events: []schema.Event{{Range: whole, Op: schema.OpVerified}}}
	for i := range ranges {
		ranges[i] = schema.Range{Start: whole.Start + 4*uint64(i), End: whole.Start + 4*uint64(i) + 2}
		polls.Events = append(polls.Events, event(schema.OpPoll, ranges[i].Start, ranges[i].End, schema.OK, 0))
		log.Events = append(log.Events, schema.Event{Range: ranges[i], Op: schema.OpLogged, Began: math.MaxInt64, Ended: math.MaxInt64})
		always := schema.Period{From: math.MinInt64, Until: math.MaxInt64}
		presence.Runs, presence.Rejected = append(presence.Runs, schema.SeqRun{Seqs: ranges[i], Period: always}), append(presence.Rejected, always)
	}
	file := exported(t, schema.Batch{Chunks: []schema.Chunk{polls, log}, Presence: []schema.Presence{presence}})
	for line := range bytes.Lines(file) {
		require.LessOrEqual(t, len(line), 1<<20)
	}
	read, _ := imported(t, file)
	events, rest := canonical(read)
	require.Equal(t, polls.Events, events[chunkKey{testStream, testWorker}], "polls")
	joined := schema.Presence{Instance: testWorker}
	for _, part := range rest.Presence {
		joined.Runs, joined.Rejected = append(joined.Runs, part.Runs...), append(joined.Rejected, part.Rejected...)
	}
	require.Equal(t, presence, joined, "presence")
	var holes, logged schema.Ranges
	for _, chunk := range rest.Chunks {
		byOp := map[schema.Op]schema.Ranges{}
		for _, e := range chunk.Events {
			byOp[e.Op] = byOp[e.Op].Append(e.Range)
		}
		holes, logged = holes.Union(byOp[schema.OpVerified].Subtract(byOp[schema.OpLogged])), logged.Union(byOp[schema.OpLogged])
	}
	require.Equal(t, schema.Ranges(ranges), logged, "records")
	require.Equal(t, schema.Ranges{whole}.Subtract(ranges), holes)
}

func TestWriteRefusesWhatWouldNotReadBack(t *testing.T) {
	one := func(instance schema.Instance, e schema.Event) schema.Batch {
		return schema.Batch{Chunks: []schema.Chunk{{Stream: testStream, Instance: instance, Events: []schema.Event{e}}}}
	}
	for cause, batch := range map[string]schema.Batch{
		"lacks its span's ids": one(testWorker, schema.Event{Op: schema.OpCommit, Began: 1, Ended: 1}),
		"no consumer's span":   one(testWorker, event(schema.OpLogged, 1, 2, schema.OK, 0)),
		"flags fit no span":    one(testWorker, event(schema.OpProcess, 1, 2, schema.Filtered, schema.Stock)),
		`op is "poll"`:         one(schema.Watcher, event(schema.OpPoll, 1, 2, schema.OK, 0)),
		"needs a cluster":      {Samples: []schema.Sample{{}}},
	} {
		assert.ErrorContains(t, NewFileWriter(io.Discard).Write(batch), cause)
	}
	reader, closed := io.Pipe()
	reader.Close()
	err := NewFileWriter(closed).Write(one(testWorker, event(schema.OpPoll, 1, 2, schema.OK, 0)))
	require.ErrorIs(t, err, io.ErrClosedPipe, "the writer's error is passed on")
}
