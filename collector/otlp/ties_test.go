package otlp

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
)

func low48(text string) uint64 { return xxhash.Sum64String(text) % (1 << 48) }

func packed(attempts ...schema.Attempt) []byte {
	list, previous := []byte{}, schema.Attempt{}
	for _, a := range attempts {
		list, previous = schema.AppendAttempt(list, previous, a), a
	}
	return list
}

var fromOrigin = []any{schema.AttrOriginTopic, "first", schema.AttrOriginPartition, "1", schema.AttrOriginOffset, 40}

var toCopy = []any{schema.AttrOutcome, "dead_lettered", schema.AttrCopyTopic, "dlt", schema.AttrCopyPartition, 2, schema.AttrCopyOffset, "90"}

func TestKeysOperationsAndFlags(t *testing.T) {
	for _, c := range []struct {
		pairs []any
		want  schema.Event
	}{
		{[]any{schema.AttrKey, "k"}, schema.Event{Key: low48("k")}},
		{[]any{schema.AttrKey, []byte("\xff\xfek")}, schema.Event{Key: low48("\xff\xfek")}},
		{[]any{schema.AttrKey, 12}, schema.Event{Key: low48("12")}},
		{[]any{"messaging.kafka.message_key", "k"}, schema.Event{Key: low48("k")}},
		{[]any{schema.AttrKey, ""}, schema.Event{}},
		{[]any{schema.AttrKey, 0.5}, schema.Event{}},
		{[]any{schema.AttrKey, "k", schema.AttrKeyHash, 1<<50 + 5}, schema.Event{Key: 5}},
		{[]any{schema.AttrKeyHash, "abc"}, schema.Event{Key: low48("abc")}},
		{[]any{schema.AttrOperationID, "pay"}, schema.Event{Operation: xxhash.Sum64String("pay")}},
		{[]any{schema.AttrKey, "k", schema.AttrOperationID, "pay", schema.AttrOffsets, []any{7, 9}}, schema.Event{}},
		{[]any{schema.AttrKey, "k", schema.AttrInDoubt, true, schema.AttrOperation, "receive"}, schema.Event{}},
		{[]any{schema.AttrForwarding, true, schema.AttrInDoubt, false}, schema.Event{Flags: schema.Forwarding}},
		{[]any{schema.AttrInDoubt, "true"}, schema.Event{Flags: schema.InDoubt}},
	} {
		batch, _ := decodeBoth(t, fromWorker(attempt(append(c.pairs, schema.AttrOutcome, "ok")...)))
		e := batch.Chunks[0].Events[0]
		require.Equal(t, c.want, schema.Event{Key: e.Key, Operation: e.Operation, Flags: e.Flags}, fmt.Sprint(c.pairs))
	}
}

func TestNoErrorRepeatsAKey(t *testing.T) {
	for _, name := range []string{schema.AttrKey, schema.AttrKeyHash, schema.AttrOperationID} {
		body := bytes.Replace(asJSON(fromWorker(attempt(name, 424242))), []byte("424242"), []byte("secret"), 1)
		_, tally, err := decodeJSON(body)
		assert.NoError(t, err)
		assert.Contains(t, tally.FirstRejection, name)
		assert.NotContains(t, tally.FirstRejection, "secret")
	}
}

func TestOriginAndCopyBecomeLinks(t *testing.T) {
	batch, tally := decodeBoth(t, fromWorker(attempt(slices.Concat(fromOrigin, toCopy, []any{schema.AttrKeyHash, 5, schema.AttrCluster, "east", schema.AttrGroup, nil})...)))
	stream := func(topic string, partition int32) schema.Stream {
		return schema.Stream{Cluster: "east", Group: "shop", Topic: topic, Partition: partition}
	}
	one := func(on, peer schema.Stream, op schema.Op, offset, peerOffset, key uint64) schema.Chunk {
		e := event(op, offset, offset+1, schema.DeadLettered, schema.OfCopy)
		e.PeerOffset, e.Key = peerOffset, key
		return schema.Chunk{Stream: on, Peer: peer, Instance: testWorker, Events: []schema.Event{e}}
	}
	own, origin := stream("orders", 3), stream("first", 1)
	require.Equal(t, []schema.Chunk{
		one(own, schema.Stream{}, schema.OpProcess, 7, 0, 5), one(origin, own, schema.OpLinked, 40, 7, 5),
		one(own, origin, schema.OpOrigin, 7, 40, 0), one(origin, stream("dlt", 2), schema.OpCopied, 40, 90, 0),
	}, batch.Chunks)
	require.Equal(t, Tally{Spans: 1, Evidence: 1}, withoutCensus(tally))

	batch, _ = decodeBoth(t, fromWorker(attempt(slices.Concat(fromOrigin, []any{schema.AttrOriginGroup, "g", schema.AttrOriginCluster, "c"})...)))
	require.Equal(t, schema.Stream{Cluster: "c", Group: "g", Topic: "first", Partition: 1}, batch.Chunks[1].Stream, "another group's origin")
}

func TestBadLinkCostsOnlyTheLink(t *testing.T) {
	for cause, pairs := range map[string][]any{
		"origin.topic is missing":  slices.Concat(fromOrigin, []any{schema.AttrOriginTopic, nil}),
		"origin.offset is -1":      slices.Concat(fromOrigin, []any{schema.AttrOriginOffset, -1}),
		"at most 1024 bytes":       slices.Concat(fromOrigin, []any{schema.AttrOriginGroup, strings.Repeat("g", 1025)}),
		"names one record":         slices.Concat(fromOrigin, []any{schema.AttrOffsets, []any{7, 9}}),
		`copy.partition is "part"`: slices.Concat(toCopy, []any{schema.AttrCopyPartition, "part"}),
	} {
		batch, tally := decodeBoth(t, fromWorker(attempt(pairs...)))
		if len(batch.Chunks) != 1 || batch.Chunks[0].Events[0].Flags&schema.OfCopy != 0 ||
			tally.Evidence != 1 || tally.Unlinked != 1 || !strings.Contains(tally.FirstUnlinked, cause) {
			t.Errorf("%s: got %+v, %+v", cause, batch, tally)
		}
	}
}

func TestPackedAttempts(t *testing.T) {
	batch, _ := decodeBoth(t, fromWorker(consumerSpan("process", schema.AttrOutcome, "ok", schema.AttrKey, "ignored", schema.AttrOffsets, []any{8, 10},
		schema.AttrAttempts, packed(
			schema.Attempt{Offset: 9, Began: 10, Ended: 20, Key: 5},
			schema.Attempt{Offset: 3, Began: -50, Ended: math.MaxInt64 - 50, Operation: 6},
			schema.Attempt{Offset: 4, Began: -9, Ended: -5}))))
	at := func(offset uint64, began, ended int64, key, operation uint64) schema.Event {
		e := event(schema.OpProcess, offset, offset+1, schema.OK, 0)
		e.Began, e.Ended, e.Key, e.Operation = began, ended, key, operation
		return e
	}
	require.Equal(t, []schema.Event{at(8, 100, 200, 0, 0), at(9, 110, 120, 5, 0), at(3, 100, 200, 0, 6), at(4, 100, 100, 0, 0)}, batch.Chunks[0].Events)

	for cause, pairs := range map[string][]any{
		"cut off":           {schema.AttrAttempts, packed(schema.Attempt{Key: 1})[:6]},
		"less than 2^63":    {schema.AttrAttempts, packed(schema.Attempt{Offset: 1 << 63})},
		"want bytes":        {schema.AttrAttempts, "text"},
		"on a process span": {schema.AttrAttempts, packed(schema.Attempt{}), schema.AttrOperation, "receive"},
		"want a bool":       {schema.AttrOffset, 1, schema.AttrInDoubt, 2},
	} {
		_, tally := decodeBoth(t, fromWorker(consumerSpan("process", pairs...)))
		assert.Contains(t, tally.FirstRejection, cause)
	}
}

func TestExportOfOneGroupKeepsItsLinks(t *testing.T) {
	pairs := slices.Concat(fromOrigin, toCopy, []any{schema.AttrOriginGroup, "shipping", schema.AttrKey, "secret-key", schema.AttrOperationID, "secret-id"})
	whole, _ := decodeBoth(t, fromWorker(attempt(pairs...), attempt(append(pairs, schema.AttrOffset, 8, schema.AttrForwarding, true, schema.AttrOriginGroup, nil)...)))
	for group, chunks := range map[string]int{"billing": 5, "shipping": 2} {
		part := schema.Batch{Chunks: slices.DeleteFunc(slices.Clone(whole.Chunks), func(c schema.Chunk) bool { return c.Stream.Group != group })}
		require.Len(t, part.Chunks, chunks, "chunks of "+group)
		file := exported(t, part)
		require.False(t, bytes.Contains(file, []byte("secret")), "a secret shows")
		read, tally := imported(t, file)
		require.Empty(t, tally.FirstRejection)
		require.Equal(t, byPeer(part), byPeer(read), group)
	}
	file := exported(t, whole)
	for old, damaged := range map[string]string{`linked\"`: `process\"`, `\"dead_lettered\"`: `\"unknown\"`, `\"span_id\":\"cd`: `\"span_id\":\"`, `\"from\":100`: `\"from\":0`} {
		_, tally := imported(t, bytes.Replace(file, []byte(old), []byte(damaged), 1))
		assert.EqualValues(t, 1, tally.Rejected, "with %s", damaged)
	}
}

func byPeer(batch schema.Batch) map[linkKey][]schema.Event {
	events := map[linkKey][]schema.Event{}
	for _, c := range batch.Chunks {
		key := linkKey{chunkKey{c.Stream, c.Instance}, c.Peer}
		events[key] = append(events[key], c.Events...)
	}
	return events
}
