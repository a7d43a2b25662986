package store

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// extremeEvent favours the values at which a difference wraps around.
func extremeEvent(random *rand.Rand) schema.Event {
	offset := func() uint64 { return pick(random, 0, 1, 1<<53+1, 1<<62, math.MaxInt64, random.Uint64N(schema.MaxEnd)) }
	moment := func() int64 { return pick(random, 0, 1, -1, math.MinInt64, math.MaxInt64, random.Int64()) }
	a, b := offset(), offset()
	return withIDs(random, schema.Event{
		Range: schema.Range{Start: min(a, b), End: max(a, b) + 1}, Began: moment(), Ended: moment(),
		Seq: pick(random, 0, math.MaxUint64, random.Uint64()),
		Op:  schema.Op(1 + random.IntN(12)), Outcome: schema.Outcome(random.IntN(7)), Flags: schema.Flags(random.IntN(512)),
		Key: pick(random, 0, random.Uint64()>>16), Operation: pick(random, 0, random.Uint64()), PeerOffset: offset(),
	})
}

func withIDs(random *rand.Rand, e schema.Event) schema.Event {
	for _, word := range [][]byte{e.TraceID[:8], e.TraceID[8:], e.SpanID[:]} {
		// The shifts leave zero bytes at either end, which a fixed string could lose.
		binary.BigEndian.PutUint64(word, pick(random, random.Uint64(), random.Uint64()<<16, random.Uint64()>>16))
	}
	return e
}

// plainEvent is one of many that differ little, so that most planes are left out.
func plainEvent(random *rand.Rand) schema.Event {
	e := withIDs(random, event(schema.OpProcess, 1000+random.Uint64N(50), 1050))
	e.Began, e.Ended = 1_798_000_000e9+random.Int64N(1000), 1_798_000_001e9
	return e
}

func repacked(t *testing.T, events []schema.Event) []schema.Event {
	t.Helper()
	got, err := unpack(pack(events))
	must.Succeed(t, err)
	return got
}

func TestUnpackUndoesPackButForStockSpanIDs(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		events, draw := make([]schema.Event, 1+random.IntN(20)), pick(random, extremeEvent, plainEvent)
		for i := range events {
			events[i] = draw(random)
		}
		got := repacked(t, events)
		for i := range events {
			if events[i].Flags&schema.Stock != 0 {
				events[i].SpanID = events[i].KeptSpanID()
			}
		}
		// An export that is imported again is a resend.
		if again := repacked(t, got); !slices.Equal(got, events) || !slices.Equal(again, events) {
			t.Fatalf("seed %d: got %v, then %v; want %v", seed, got, again, events)
		}
	}
}

func TestStockSpansOfOneTraceStayDistinct(t *testing.T) {
	events := make([]schema.Event, rowEvents)
	for i := range events {
		events[i] = schema.Event{Flags: schema.Stock, Began: 5000, Ended: 9000}
		switch i % 4 {
		case 0:
			binary.BigEndian.PutUint64(events[i].SpanID[:], uint64(i))
		case 1:
			events[i].Began -= int64(i)
		case 2:
			events[i].Ended += int64(i)
		case 3:
			// A clock that ticks seldom can still show nanoseconds.
			events[i].Began, events[i].Ended = 77, 77
			binary.BigEndian.PutUint64(events[i].SpanID[:], uint64(i))
		}
	}
	ids := map[[8]byte]bool{}
	for _, e := range repacked(t, events) {
		ids[e.SpanID] = true
	}
	assert.Len(t, ids, len(events))
	assert.False(t, ids[[8]byte{}], "a span has no id")
}

func TestUnpackRefusesADamagedRow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	packed, ids := pack([]schema.Event{plainEvent(random), plainEvent(random), plainEvent(random)})
	for name, r := range map[string]row{
		"short planes": {packed: packed[:len(packed)-1], ids: ids},
		"short header": {packed: packed[:85], ids: ids},
		"short ids":    {packed: packed, ids: ids[16:]},
		"no ids":       {packed: packed},
	} {
		_, err := r.chunk()
		assert.Error(t, err, name)
	}
}
