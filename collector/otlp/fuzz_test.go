package otlp

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

var fuzzSeeds = []*tracepb.TracesData{
	fromWorker(edited(attempt(schema.AttrSeq, 1), failed)),
	fromWorker(poll(1, 4, 6, "9"), consumerSpan("settle", schema.AttrCommitOffset, 9, schema.AttrOutcome, "unknown")),
	fromWorker(consumerSpan(nil, schema.AttrEvent, "close"), attempt(schema.AttrOffset, 0.5)),
	traces(resourceOf(workerAttributes, "io.opentelemetry.spring-kafka-2.7",
		linked(consumerSpan("process"), []any{schema.AttrOffset, 1, schema.AttrPartition, "4"}, []any{schema.AttrOffset, 2}),
		edited(consumerSpan("send"), func(s *tracepb.Span) { s.ParentSpanId = testSpanID[:] }))),
	traces(resourceOf(workerAttributes, "opentelemetry.instrumentation.confluent_kafka", consumerSpan("process", keyMessageID, "orders.3.7"))),
	fromWorker(attempt(slices.Concat(fromOrigin, toCopy, []any{schema.AttrKey, []byte("k"), schema.AttrOperationID, "id", schema.AttrForwarding, true})...)),
	fromWorker(consumerSpan("process", schema.AttrInDoubt, true, schema.AttrAttempts,
		packed(schema.Attempt{Offset: 4, Began: 1, Ended: 9, Key: 5}, schema.Attempt{Offset: 2, Operation: 6}))),
	fromWorker(attempt(springHeaders("kafka_dlt_original_", "\x00\x00\x00\x00\x00\x00\x01\x02")...)),
}

func checkSound(t *testing.T, batch schema.Batch, tally Tally) {
	t.Helper()
	if tally.Other < 0 || (tally.Rejected > 0) != (tally.FirstRejection != "") || !utf8.ValidString(tally.FirstRejection) ||
		(tally.Evidence > 0) != (len(batch.Chunks) > 0) {
		t.Fatalf("unsound tally %+v", tally)
	}
	for _, chunk := range batch.Chunks {
		if s := chunk.Stream; s.Group == "" || s.Topic == "" || s.Partition < 0 || !utf8.ValidString(s.Cluster+" "+s.Group+" "+s.Topic) {
			t.Fatalf("unsound stream %+v", s)
		}
		for _, e := range chunk.Events {
			if e.Start > e.End || e.End > schema.MaxEnd || e.Began <= 0 || e.Ended < e.Began ||
				e.Empty() != (e.Op == schema.OpCommit || e.Op == schema.OpRelease) || e.Op.Links() != (chunk.Peer != schema.Stream{}) ||
				e.Key >= 1<<48 || e.PeerOffset >= schema.MaxEnd || e.Key|e.Operation != 0 && (e.Len() != 1 || e.Op != schema.OpProcess && e.Op != schema.OpLinked) {
				t.Fatalf("unsound event %#v", e)
			}
		}
	}
}

// Whatever the official decoder accepts must mean the same here as its plain re-encoding.
func FuzzDecodeProto(f *testing.F) {
	for _, seed := range fuzzSeeds {
		f.Add(asProto(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		before := bytes.Clone(body)
		batch, tally, err := DecodeProto(body)
		require.Equal(t, before, body, "the request was modified")
		checkSound(t, batch, tally)
		official := traces()
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body, official) != nil {
			return
		}
		require.NoError(t, err, "refused a valid request")
		wantBatch, wantTally, _ := DecodeProto(asProto(official))
		require.Equal(t, wantBatch, batch)
		require.Equal(t, withoutCensus(wantTally), withoutCensus(tally))
		// Scrambled fields keep attributes off the short cut.
		wantBatch, _, _ = DecodeProto(scrambled(rand.New(rand.NewPCG(1, 1)), official.ProtoReflect()))
		require.Equal(t, wantBatch, batch, "batch without the short cut")
	})
}

func FuzzDecodeJSON(f *testing.F) {
	for _, seed := range fuzzSeeds {
		f.Add(asJSON(seed))
	}
	located := regexp.MustCompile(`^spans\.jsonl:[1-9]\d*: .`)
	f.Fuzz(func(t *testing.T, body []byte) {
		batch, tally, err := decodeJSON(body)
		checkSound(t, batch, tally)
		if err != nil && !utf8.ValidString(err.Error()) {
			t.Fatalf("a Status cannot carry %q", err)
		}
		if err == nil && bytes.HasPrefix(body, []byte("{")) && !json.Valid(body) {
			t.Fatal("accepted invalid JSON")
		}
		batches, _, fileErr := readAll(body)
		if fileErr != nil && !located.MatchString(fileErr.Error()) {
			t.Fatalf("error has no line: %v", fileErr)
		}
		if fileErr == nil && len(batches) == 1 && !bytes.Contains(body, []byte(eventObservation)) && !bytes.Contains(body, []byte(exportScope)) {
			require.NoError(t, err, "error as a body")
			require.Equal(t, byPeer(batch), byPeer(batches[0]), "events from a file")
			require.Equal(t, batch.Presence, batches[0].Presence, "presence from a file")
		}
	})
}

// Whatever observation is accepted can be exported, and reads back as accepted.
func FuzzObservation(f *testing.F) {
	batch, _ := randomBatch(rand.New(rand.NewPCG(2, 2)))
	linked, _, _ := DecodeProto(asProto(fromWorker(attempt(fromOrigin...))))
	batch.Add(linked)
	for _, o := range observationsOf(&batch) {
		f.Add(string(must.Get(json.Marshal(o))))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		read, tally := imported(t, asJSON(fromWorker(consumerSpan(nil, schema.AttrEvent, eventObservation, attrObservation, text))))
		require.EqualValues(t, 1, tally.Evidence+tally.Rejected, "spans")
		_, again := imported(t, exported(t, read))
		require.Empty(t, again.FirstRejection, "rejection of the export")
	})
}
