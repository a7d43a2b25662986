package otlp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/commitaudit/commitaudit/schema"
)

// capped fails if work hangs, or allocates more than so many MiB in all, which is more than it ever holds.
func capped(t *testing.T, mebibytes uint64, work func()) {
	t.Helper()
	defer time.AfterFunc(2*time.Minute, func() { panic(t.Name() + " hangs") }).Stop()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	assert.LessOrEqual(t, (after.TotalAlloc-before.TotalAlloc)>>20, mebibytes, "MiB allocated")
}

func nested(number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
}

// repeated is a request with n copies of a span.
func repeated(s *tracepb.Span, n int) []byte {
	return nested(1, nested(2, bytes.Repeat(nested(2, asProto(s)), n)))
}

// zeroEntries is a span of n packed attempts, which compress to almost nothing.
func zeroEntries(n int) *tracepb.Span {
	return consumerSpan("process", schema.AttrAttempts, make([]byte, 4*n))
}

func onPartitions(from, to int, pairs ...any) *tracepb.TracesData {
	var spans []*tracepb.Span
	for partition := from; partition < to; partition++ {
		spans = append(spans, attempt(append(pairs, schema.AttrPartition, partition)...))
	}
	return fromWorker(spans...)
}

func discard(context.Context, schema.Batch) error { return nil }

func TestSmallRequestsCannotExpand(t *testing.T) {
	s := serve(t, neverCalled(t))
	for cause, body := range map[string][]byte{
		"64 MiB":         make([]byte, 2*maxRequestBytes),
		"1000000 events": repeated(zeroEntries(maxSpanEvents), 100),
		"200000 spans":   repeated(&tracepb.Span{Attributes: withAttributes(nil, schema.AttrSeq, 1)}, 2_000_000),
		"100000 streams": asProto(onPartitions(0, maxStreams+1)),
	} {
		compressed := gzipped(body)
		capped(t, 400, func() {
			a := s.send(http.MethodPost, tracesPath, protobufType, "gzip", bytes.NewReader(compressed))
			assert.Equal(t, http.StatusRequestEntityTooLarge, a.code, cause)
			assert.Contains(t, string(a.body), cause)
		})
	}
	_, err := s.export(repeated(zeroEntries(maxSpanEvents), 9), grpc.UseCompressor("gzip"))
	require.Equal(t, codes.ResourceExhausted, status.Code(err), "gRPC")
	require.EqualValues(t, 5, s.Refusals()[TooLarge])
	require.NoError(t, s.inFlight.Acquire(t.Context(), maxInFlightBytes), "bytes are released")
}

func TestLargestRequestIsStored(t *testing.T) {
	s := serve(t, discard)
	body := repeated(zeroEntries(maxEvents/8), 8)
	capped(t, 400, func() { require.Equal(t, http.StatusOK, s.post(protobufType, body).code) })
	require.Equal(t, Tally{Spans: 8, Evidence: 8}, withoutCensus(s.Tally()))
}

func TestSpanPastALimitCostsOnlyItself(t *testing.T) {
	links := consumerSpan("process")
	links.Links = slices.Repeat([]*tracepb.Span_Link{{Attributes: withAttributes(nil, schema.AttrOffset, 1)}}, maxSpanEvents+1)
	for cause, s := range map[string]*tracepb.Span{
		"131072 entries":     zeroEntries(50 * maxSpanEvents),
		"131072 pairs":       consumerSpan("receive", schema.AttrOffsets, slices.Repeat([]any{1}, 2*maxSpanEvents+2)),
		"131072 links":       links,
		"at most 1024 bytes": attempt(schema.AttrTopic, strings.Repeat("t", 32<<20)),
	} {
		body := asProto(traces(resourceOf(workerAttributes, "io.opentelemetry.spring-kafka-2.7", s, attempt())))
		capped(t, 200, func() {
			_, tally, err := DecodeProto(body)
			if err != nil || tally.Evidence != 1 || !strings.Contains(tally.FirstRejection, cause) {
				t.Errorf("got %v, %+v, want %s", err, tally, cause)
			}
		})
	}
}

func TestDeepNestingIsNeverFollowed(t *testing.T) {
	// Arrays within arrays, built from the inside out.
	value := make([]byte, 4<<20)
	at := len(value)
	for range 200_000 {
		for _, number := range []protowire.Number{1, 5} {
			head := protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.BytesType), uint64(len(value)-at))
			at -= len(head)
			copy(value[at:], head)
		}
	}
	s := attempt()
	s.ProtoReflect().SetUnknown(nested(9, append(nested(1, []byte(schema.AttrOffsets)), nested(2, value[at:])...)))
	arrays, groups := repeated(s, 1), bytes.Repeat([]byte{0x1b}, 1<<20)
	text := []byte(changed(`{"intValue":"3"}`, strings.Repeat(`{"arrayValue":{"values":[`, 200_000)))
	capped(t, 16, func() {
		_, tally, _ := DecodeProto(arrays)
		require.Contains(t, tally.FirstRejection, "holds an array", "protobuf arrays")
		_, _, err := DecodeProto(groups)
		require.Error(t, err, "protobuf groups are refused")
		_, _, err = decodeJSON(text)
		require.ErrorContains(t, err, "exceeded max depth", "JSON")
	})
}

func TestOverloadIsRefusedInBoundedMemory(t *testing.T) {
	const senders = 40
	stored := make(chan struct{})
	settled := make(chan int, 2*senders)
	s := serve(t, func(context.Context, schema.Batch) error {
		settled <- 0
		<-stored
		return nil
	})
	// Each is a few hundred bytes, and over 12 MiB as evidence.
	body := gzipped(repeated(zeroEntries(maxSpanEvents), 1))
	var all sync.WaitGroup
	var before, during runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	codes := map[int]int{}
	for range senders {
		all.Go(func() {
			settled <- s.send(http.MethodPost, tracesPath, protobufType, "gzip", bytes.NewReader(body)).code
		})
		codes[<-settled]++
	}
	runtime.GC()
	runtime.ReadMemStats(&during)
	close(stored)
	all.Wait()
	if codes[0] == 0 || codes[0]+codes[http.StatusServiceUnavailable] != senders || during.HeapAlloc > before.HeapAlloc+maxInFlightBytes {
		t.Errorf("answers %v with %d MiB held", codes, during.HeapAlloc>>20)
	}
}

func TestGRPCCallsCannotQueueWithoutBound(t *testing.T) {
	s := serve(t, neverCalled(t))
	require.True(t, s.grpcWaiting.TryAcquire(maxGRPCWaiting), "filling the queue")
	_, err := s.export(asProto(fromWorker(attempt())))
	require.Equal(t, codes.Unavailable, status.Code(err))
}

func TestAFleetAppearsAtOnce(t *testing.T) {
	n := newNewcomers(newcomersPerSec, newcomerBurst)
	capped(t, 100, func() {
		for i := range int32(50_000) {
			batch := schema.Batch{Chunks: []schema.Chunk{{Stream: schema.Stream{Partition: i}, Instance: schema.Instance{Name: strconv.Itoa(int(i))}}}}
			if !n.admit(&batch) {
				t.Fatalf("stream %d was refused", i)
			}
		}
	})
}

func TestNewStreamsWaitWhileKnownOnesAreStored(t *testing.T) {
	stored := make(chan schema.Batch, 16)
	s := serve(t, func(_ context.Context, batch schema.Batch) error { stored <- batch; return nil },
		func(r *Receiver) { r.newcomers = newNewcomers(1e-9, 3) })
	known, mixed := asProto(onPartitions(0, 2, schema.AttrSeq, 1)), asProto(onPartitions(1, 4, schema.AttrSeq, 1))
	const cause = "over 200 new streams and instances appear each second"
	require.Equal(t, http.StatusOK, s.post(protobufType, known).code, "an instance and two streams")
	<-stored

	expectRetryable(t, s, mixed, cause)
	for range 2 {
		part := <-stored
		require.Equal(t, [...]int{1, 1, 0}, [...]int{len(part.Chunks), int(part.Chunks[0].Stream.Partition), len(part.Presence)}, "chunks, their partition and presence")
	}
	expectRetryable(t, s, asProto(traces(resourceOf([]any{schema.AttrInstance, "new"}, "", consumerSpan(nil, schema.AttrEvent, "close")))), cause)
	require.Equal(t, http.StatusOK, s.post(protobufType, known).code, "known streams")
	require.EqualValues(t, 4, s.Refusals()[NewStreams])
	require.Equal(t, 1, s.logs.count(cause), "log lines")
	<-stored

	s.newcomers.limiter.SetLimit(1e9)
	require.Equal(t, http.StatusOK, s.post(protobufType, mixed).code, "the retry")
	whole := <-stored
	require.Equal(t, [...]int{3, 1}, [...]int{len(whole.Chunks), len(whole.Presence)}, "its chunks and presence")
}

// endless repeats a byte.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestEndlessValueInAFileIsRefused(t *testing.T) {
	for start, filler := range map[string]endless{`{"resourceSpans":[{"schemaUrl":"`: 'x', `{"resourceSpans":[`: '\n'} {
		capped(t, 600, func() {
			_, err := ReadFile("f", io.MultiReader(strings.NewReader(start), filler), nil)
			require.ErrorContains(t, err, "over 64 MiB")
		})
	}
}

func TestFileNeedsLittleMoreMemoryThanItsEvents(t *testing.T) {
	const spans = 2*partEvents + 100
	from, to := strings.Index(goodLine, `{"traceId"`), len(goodLine)-len("]}]}]}")
	head, span, rest := strings.Replace(goodLine[:from], `{"spans"`, `{"scope":{"name":"io.opentelemetry.kafka-clients-0.11"},"spans"`, 1), goodLine[from:to], goodLine[to:]
	for shape, c := range map[string]struct {
		text string
		// largest bounds the events that are held before any is emitted.
		largest int
	}{
		"a span a line": {strings.Repeat(head+span+rest+"\n", spans) + head + "1" + rest, fewEvents},
		"one document":  {head + strings.Repeat(span+",\n", spans) + "1" + rest, partEvents},
	} {
		var history schema.Batch
		tally, err := ReadFile("f", strings.NewReader(c.text), func(b schema.Batch) error { history.Add(b); return nil })
		require.NoError(t, err, shape)
		require.Equal(t, Tally{Spans: spans + 1, Evidence: spans, Rejected: 1}, counts(tally), shape)
		require.True(t, strings.HasPrefix(tally.FirstRejection, fmt.Sprintf("f:%d: ", spans+1)), tally.FirstRejection)
		events := 0
		for _, chunk := range history.Chunks {
			events += len(chunk.Events)
			if e := chunk.Events[0]; len(chunk.Events) > c.largest || chunk.Instance.Service != "café" || e.Flags&schema.HidesFailure == 0 {
				t.Fatalf("%s: %d events like %#v from %v", shape, len(chunk.Events), e, chunk.Instance)
			}
		}
		assert.Equal(t, spans, events, shape)
		assert.LessOrEqual(t, batchBytes(&history), spans*eventBytes*5/4, shape)
	}
}
