package schema

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAttemptBytesNeverChange(t *testing.T) {
	got := AppendAttempt(nil, Attempt{Offset: 10, Ended: 100}, Attempt{Offset: 9, Began: 36, Ended: 164, Key: 0x060504030201, Operation: 7})
	want := []byte{3, 1, 0x80, 1, 0x80, 1, 1, 2, 3, 4, 5, 6, 7, 0, 0, 0, 0, 0, 0, 0}
	require.Equal(t, want, got)
}

func TestAttemptsReadBackUnlessCut(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	number := func() uint64 { return [...]uint64{0, r.Uint64N(300), r.Uint64(), math.MaxInt64}[r.IntN(4)] }
	var previous Attempt
	for range 2000 {
		want := Attempt{Offset: number(), Began: int64(number()), Ended: int64(number()), Key: number() & keyMask, Operation: number()}
		packed := AppendAttempt(nil, previous, want)
		if got, rest, err := NextAttempt(append(packed, 9), previous); got != want || !bytes.Equal(rest, []byte{9}) || err != nil {
			t.Fatalf("got %+v, %x, %v, want %+v", got, rest, err, want)
		}
		for n := range packed {
			_, _, err := NextAttempt(packed[:n], previous)
			require.Error(t, err, "%d bytes of %x", n, packed)
		}
		previous = want
	}
	_, _, err := NextAttempt([]byte{4, 0, 0, 0}, previous)
	assert.Error(t, err, "an unknown presence bit")
}

func FuzzNextAttempt(f *testing.F) {
	f.Add(AppendAttempt(nil, Attempt{}, Attempt{Offset: 9, Began: 1, Ended: 300, Key: 5, Operation: 7}), uint64(3), int64(4))
	f.Fuzz(func(t *testing.T, packed []byte, offset uint64, ended int64) {
		previous := Attempt{Offset: offset, Ended: ended}
		next, rest, err := NextAttempt(packed, previous)
		if err != nil {
			return
		}
		again, _, err := NextAttempt(AppendAttempt(nil, previous, next), previous)
		if again != next || err != nil || len(rest) > len(packed)-4 || next.Key > keyMask {
			t.Fatalf("%+v with %d bytes left reads back as %+v, %v", next, len(rest), again, err)
		}
	})
}
