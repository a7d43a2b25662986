package store

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/commitaudit/commitaudit/schema"
)

// extremeEvent favours the values at which a difference wraps around.
func extremeEvent(random *rand.Rand) schema.Event {
	offset := func() uint64 { return pick(random, 0, 1, 1<<53+1, 1<<62, math.MaxInt64, random.Uint64N(schema.MaxEnd)) }
	moment := func() int64 { return pick(random, 0, 1, -1, math.MinInt64, math.MaxInt64, random.Int64()) }
	a, b := offset(), offset()
	return withIDs(random, schema.Event{
		Range: schema.Range{Start: min(a, b), End: max(a, b) + 1}, Began: moment(), Ended: moment(),
		Seq: pick(random, 0, math.MaxUint64, random.Uint64()),
		Op:  schema.Op(1 + random.IntN(5)), Outcome: schema.Outcome(random.IntN(7)), Flags: schema.Flags(random.IntN(4)),
	})
}

func withIDs(random *rand.Rand, e schema.Event) schema.Event {
	for _, word := range [][]byte{e.TraceID[:8], e.TraceID[8:], e.SpanID[:]} {
		// The shifts leave zero bytes at either end, which a fixed string could lose.
		binary.BigEndian.PutUint64(word, pick(random, random.Uint64(), random.Uint64()<<16, random.Uint64()>>16))
	}
	return e
}

func TestUnpackUndoesPack(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		events := make([]schema.Event, random.IntN(20))
		for i := range events {
			events[i] = extremeEvent(random)
		}
		timeline, ids := pack(events)
		if got, err := unpack(timeline, ids); err != nil || !slices.Equal(got, events) {
			t.Fatalf("seed %d: got %v, %v; want %v", seed, got, err, events)
		}
		for i := range events {
			events[i].TraceID, events[i].SpanID = [16]byte{}, [8]byte{}
		}
		if got, err := unpack(timeline, nil); err != nil || !slices.Equal(got, events) {
			t.Fatalf("seed %d, without ids: got %v, %v; want %v", seed, got, err, events)
		}
	}
}

func TestUnpackRefusesADamagedRow(t *testing.T) {
	timeline, ids := pack(make([]schema.Event, 3))
	if _, err := unpack(timeline[1:], nil); err == nil {
		t.Error("took a short timeline")
	}
	if _, err := unpack(timeline, ids[8:]); err == nil {
		t.Error("took short ids")
	}
}
