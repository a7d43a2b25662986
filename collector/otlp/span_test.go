package otlp

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/commitaudit/commitaudit/schema"
)

func event(op schema.Op, start, end uint64, outcome schema.Outcome, flags schema.Flags) schema.Event {
	return schema.Event{
		Range: schema.Range{Start: start, End: end}, Began: 100, Ended: 200,
		TraceID: testTraceID, SpanID: testSpanID, Op: op, Outcome: outcome, Flags: flags,
	}
}

var stockAttempt = event(schema.OpProcess, 7, 8, schema.OK, schema.Stock)

func failed(s *tracepb.Span) { s.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR} }

func poll(bounds ...any) *tracepb.Span { return consumerSpan("receive", schema.AttrOffsets, bounds) }

func TestEvidence(t *testing.T) {
	const top = math.MaxInt64
	type events = []schema.Event
	polled := func(start, end uint64) schema.Event { return event(schema.OpPoll, start, end, schema.OK, 0) }
	commit := func(n uint64, o schema.Outcome) events { return events{event(schema.OpCommit, n, n, o, 0)} }
	for name, c := range map[string]struct {
		span *tracepb.Span
		want events
	}{
		"stock attempt":        {attempt(), events{stockAttempt}},
		"system in capitals":   {attempt(schema.AttrSystem, "Kafka "), events{stockAttempt}},
		"stock failure":        {edited(attempt(), failed), events{event(schema.OpProcess, 7, 8, schema.Failed, schema.Stock)}},
		"outcome beats status": {edited(attempt(schema.AttrOutcome, "deferred"), failed), events{event(schema.OpProcess, 7, 8, schema.Deferred, 0)}},
		"highest offset":       {attempt(schema.AttrOffset, top), events{event(schema.OpProcess, top, 1<<63, schema.OK, schema.Stock)}},
		"unsorted pairs":       {poll(20, 30, 0, 5, 9, 9, 25, 31, 5, 6), events{polled(0, 6), polled(20, 31)}},
		"huge range":           {poll(0, "9223372036854775808"), events{polled(0, 1<<63)}},
		"offset and pairs":     {consumerSpan("receive", schema.AttrOffset, 1, schema.AttrOffsets, []any{4, 6}), events{polled(1, 2), polled(4, 6)}},
		"failed poll":          {edited(poll(1, 2), failed), events{event(schema.OpPoll, 1, 2, schema.Failed, 0)}},
		"commit offset":        {consumerSpan("settle", schema.AttrCommitOffset, 0), commit(0, schema.OK)},
		"last record covered":  {consumerSpan("settle", schema.AttrOffset, top, schema.AttrOutcome, "unknown"), commit(1<<63, schema.Unknown)},
		"commit offset wins":   {consumerSpan("settle", schema.AttrCommitOffset, 5, schema.AttrOffset, 9), commit(5, schema.OK)},
		"release":              {consumerSpan(nil, schema.AttrEvent, "release", schema.AttrPosition, 9), events{event(schema.OpRelease, 9, 9, schema.OK, 0)}},
		"dropped": {
			consumerSpan(nil, schema.AttrSystem, nil, schema.AttrEvent, "dropped", schema.AttrOffsets, []any{2, 4}),
			events{event(schema.OpDropped, 2, 4, schema.OK, 0)},
		},
		"older spellings": {
			consumerSpan(nil, schema.AttrGroup, nil, schema.AttrTopic, nil, schema.AttrPartition, nil,
				"messaging.operation", "process", "messaging.kafka.consumer_group", "billing", "messaging.source.name", "orders",
				"messaging.kafka.source.partition", 3, "messaging.kafka.message.offset", "7"),
			events{stockAttempt},
		},
		"current spelling wins": {attempt("messaging.destination", "old", "messaging.kafka.message.offset", 1), events{stockAttempt}},
		"consumer kind alone": {
			edited(attempt(schema.AttrOperation, nil), func(s *tracepb.Span) { s.Kind = tracepb.Span_SPAN_KIND_CONSUMER }),
			events{stockAttempt},
		},
	} {
		t.Run(name, func(t *testing.T) {
			batch, tally := decodeBoth(t, fromWorker(c.span))
			require.Equal(t, Tally{Spans: 1, Evidence: 1}, withoutCensus(tally))
			require.Equal(t, schema.Batch{Chunks: []schema.Chunk{{Stream: testStream, Instance: testWorker, Events: c.want}}}, batch)
		})
	}
}

func TestSpansThatAreOnlyCounted(t *testing.T) {
	const obi = "go.opentelemetry.io/obi"
	for name, request := range map[string]*tracepb.TracesData{
		"producer kind": fromWorker(edited(attempt(), func(s *tracepb.Span) { s.Kind = tracepb.Span_SPAN_KIND_PRODUCER })),
		"send":          fromWorker(attempt(schema.AttrOperation, "send")),
		"publish":       fromWorker(attempt(schema.AttrOperation, nil, "messaging.operation", "publish")),
		"other system":  fromWorker(attempt(schema.AttrSystem, "rabbitmq", schema.AttrOutcome, "ok")),
		"no system":     fromWorker(attempt(schema.AttrSystem, nil)),
		"no offset":     fromWorker(consumerSpan("receive", schema.AttrTopic, nil)),
		"empty array":   fromWorker(consumerSpan("receive", schema.AttrTopic, nil, schema.AttrOffsets, []any{})),
		"empty pair":    fromWorker(poll(4, 4)),
		"empty span":    fromWorker(&tracepb.Span{}),
		"OBI scope":     traces(resourceOf(nil, obi, attempt())),
		"OBI resource":  traces(resourceOf([]any{"otel.scope.name", obi}, "", attempt(schema.AttrOffset, -1))),
	} {
		t.Run(name, func(t *testing.T) {
			batch, tally := decodeBoth(t, request)
			require.Equal(t, Tally{Spans: 1, Other: 1}, withoutCensus(tally))
			require.Equal(t, schema.Batch{}, batch)
		})
	}
}

func TestRejectionNamesTheCauseAndKeepsTheRest(t *testing.T) {
	for cause, bad := range map[string]*tracepb.Span{
		"messaging.destination.name is missing":            attempt(schema.AttrTopic, nil),
		"messaging.destination.partition.id is missing":    attempt(schema.AttrPartition, nil),
		`messaging.destination.partition.id is "-1"`:       attempt(schema.AttrPartition, "-1"),
		"messaging.destination.partition.id is 2147483648": attempt(schema.AttrPartition, 1<<31),
		"messaging.kafka.offset is -1001":                  attempt(schema.AttrOffset, -1001),
		"messaging.kafka.offset is the double 1.5":         attempt(schema.AttrOffset, 1.5),
		`messaging.kafka.offset is "9223372036854775808"`:  attempt(schema.AttrOffset, "9223372036854775808"),
		`messaging.kafka.offset is "18446744073709551617"`: attempt(schema.AttrOffset, "18446744073709551617"),
		`messaging.kafka.message.offset is "ten"`:          consumerSpan("process", "messaging.kafka.message.offset", "ten"),
		"commitaudit.offsets has odd length 3":             poll(1, 2, 3),
		"commitaudit.offsets holds -1":                     poll(-1, 2),
		"commitaudit.offsets holds an array":               poll([]any{1, 2}, []any{3, 4}),
		"reversed pair [5,4]":                              poll(5, 4),
		`commitaudit.offsets is "1,2"`:                     consumerSpan("receive", schema.AttrOffsets, "1,2"),
		"commitaudit.commit.offset is missing":             consumerSpan("settle", schema.AttrOffsets, []any{1, 2}),
		"commitaudit.position is missing":                  attempt(schema.AttrEvent, "release"),
		`commitaudit.event is "pause"`:                     attempt(schema.AttrEvent, "pause"),
		`commitaudit.outcome is "done"`:                    attempt(schema.AttrOutcome, "done"),
		`commitaudit.outcome is "unknown"`:                 attempt(schema.AttrOutcome, "unknown"),
		`commitaudit.outcome is "filtered"`:                attempt(schema.AttrOperation, "settle", schema.AttrOutcome, "filtered"),
		`messaging.operation.type is "consume"`:            attempt(schema.AttrOperation, "consume"),
		"messaging.operation.type is missing":              attempt(schema.AttrOperation, nil, schema.AttrOutcome, "ok"),
		"commitaudit.seq is -2":                            attempt(schema.AttrSeq, -2),
		"messaging.consumer.group.name is the bool true":   attempt(schema.AttrGroup, true),
		"want at most 1024 bytes, not 1025":                attempt(schema.AttrGroup, strings.Repeat("g", 1025)),
		"traceId is missing":                               edited(attempt(), func(s *tracepb.Span) { s.TraceId = nil }),
		"traceId is all zeros":                             edited(attempt(), func(s *tracepb.Span) { s.TraceId = make([]byte, 16) }),
		"spanId is 0102, want 8 bytes":                     edited(attempt(), func(s *tracepb.Span) { s.SpanId = []byte{1, 2} }),
		"startTimeUnixNano is missing":                     timed(attempt(), 0, 5),
		"endTimeUnixNano is 4, before":                     timed(attempt(), 5, 4),
		"endTimeUnixNano is 9223372036854775808":           timed(attempt(), 5, 1<<63),
	} {
		t.Run(cause, func(t *testing.T) {
			batch, tally := decodeBoth(t, fromWorker(bad, attempt()))
			assert.Contains(t, tally.FirstRejection, cause)
			period := schema.Period{From: 100, Until: 200}
			if strings.Contains(cause, "TimeUnixNano") {
				const minutes5 = 300e9
				period = schema.Period{From: 5 - minutes5, Until: 5 + minutes5}
				if bad.EndTimeUnixNano == 4 {
					period.From--
				}
			}
			require.Equal(t, Tally{Spans: 2, Evidence: 1, Rejected: 1}, counts(tally))
			require.Equal(t, schema.Batch{
				Chunks:   []schema.Chunk{{Stream: testStream, Instance: testWorker, Events: []schema.Event{stockAttempt}}},
				Presence: []schema.Presence{{Instance: testWorker, Rejected: []schema.Period{period}}},
			}, batch)
		})
	}
}

func counts(t Tally) Tally {
	t.FirstRejection = ""
	return withoutCensus(t)
}

func TestInvalidUTF8CostsOnlyItsSpans(t *testing.T) {
	request := traces(
		resourceOf(workerAttributes, "", attempt(schema.AttrTopic, "bad?"), attempt("note", "bad?")),
		resourceOf([]any{schema.AttrHost, "bad?"}, "", attempt(schema.AttrSeq, 1)))
	spoil := func(b []byte, with string) []byte { return bytes.ReplaceAll(b, []byte("bad?"), []byte(with)) }
	for _, c := range []struct {
		mediaType string
		body      []byte
	}{
		{protobufType, spoil(asProto(request), "bad\xff")},
		{jsonType, spoil(asJSON(request), "bad\xff")},
		{jsonType, spoil(asJSON(request), `bad\ud800`)},
	} {
		batch, tally, err := formats[c.mediaType].decode(c.body, nil)
		require.NoError(t, err)
		require.Contains(t, tally.FirstRejection, `messaging.destination.name is "bad`)
		require.Equal(t, Tally{Spans: 3, Evidence: 1, Rejected: 2}, counts(tally))
		require.Len(t, batch.Presence, 1, "instances present")
	}
}

func TestInstanceAndDefaultGroup(t *testing.T) {
	for _, c := range []struct {
		resource []any
		want     schema.Instance
		group    string
	}{
		{
			[]any{schema.AttrService, "s", schema.AttrInstance, "i", schema.AttrHost, "h", schema.AttrPID, 7, schema.AttrRun, "r"},
			schema.Instance{Service: "s", Name: "i", Host: "h", Run: "r"}, "s",
		},
		{[]any{schema.AttrService, "s", schema.AttrHost, "h", schema.AttrPID, 7}, schema.Instance{Service: "s", Name: "h/7", Host: "h"}, "s"},
		{[]any{schema.AttrService, "s", schema.AttrHost, "h"}, schema.Instance{Service: "s", Name: "h", Host: "h"}, "s"},
		{[]any{schema.AttrService, "s", schema.AttrPID, "7"}, schema.Instance{Service: "s", Name: "s/7"}, "s"},
		{[]any{schema.AttrService, "é\x00\"'"}, schema.Instance{Service: "é\x00\"'", Name: "é\x00\"'"}, "é\x00\"'"},
		{nil, schema.Instance{Name: "unknown_service"}, "unknown_service"},
	} {
		batch, _ := decodeBoth(t, traces(resourceOf(c.resource, "", attempt(schema.AttrGroup, nil))))
		require.Equal(t, c.want, batch.Chunks[0].Instance)
		require.Equal(t, c.group, batch.Chunks[0].Stream.Group)
	}
}

func TestPresenceKeepsLivesApart(t *testing.T) {
	at := func(seq int, start uint64, s *tracepb.Span) *tracepb.Span {
		s.Attributes = withAttributes(s.Attributes, schema.AttrSeq, seq)
		return timed(s, start, start+5)
	}
	run := func(first, last uint64, from, until int64) schema.SeqRun {
		return schema.SeqRun{Seqs: schema.Range{Start: first, End: last + 1}, Period: schema.Period{From: from, Until: until}}
	}
	batch, tally := decodeBoth(t, traces(
		resourceOf(workerAttributes, "",
			at(1, 20, attempt()), at(2, 10, poll()), at(3, 30, attempt(schema.AttrOperation, "send")),
			at(4, 40, attempt(schema.AttrOffset, -1)), at(5, 50, &tracepb.Span{}),
			at(1, 900, attempt())),
		resourceOf(workerAttributes, "", at(2, 5000, consumerSpan(nil, schema.AttrTopic, nil, schema.AttrEvent, "close"))),
	))
	require.Equal(t, Tally{Spans: 7, Evidence: 2, Other: 4, Rejected: 1}, counts(tally))
	require.Equal(t, []schema.Presence{{
		Instance: testWorker, Closed: true, Rejected: []schema.Period{{From: 40, Until: 45}},
		Runs: []schema.SeqRun{run(1, 3, 10, 35), run(5, 5, 50, 55), run(1, 1, 900, 905), run(2, 2, 5000, 5005)},
	}}, batch.Presence)
}

func TestManyRejectionsKeepTheWidestGaps(t *testing.T) {
	var spans []*tracepb.Span
	for i := range uint64(1000) {
		start := 1 + 10*i + i/500*1e6
		spans = append(spans, timed(attempt(schema.AttrOffset, -1), start, start+1))
	}
	batch, _ := decodeBoth(t, fromWorker(spans...))
	require.Equal(t, []schema.Period{{From: 1, Until: 4992}, {From: 1005001, Until: 1009992}}, batch.Presence[0].Rejected, "periods")
}
