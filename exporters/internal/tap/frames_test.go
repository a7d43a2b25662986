package tap

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestFramesFindWantedMessagesHoweverTheStreamIsSplit(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var stream []byte
		var want, got [][]byte
		for range 30 {
			message := make([]byte, random.IntN(20))
			for i := range message {
				message[i] = byte(random.Uint32())
			}
			if len(message) >= 4 && message[3]%2 == 0 {
				want = append(want, message)
			}
			stream = append(binary.BigEndian.AppendUint32(stream, uint32(len(message))), message...)
		}
		f := frames{wanted: func(lead uint32) bool { return lead%2 == 0 }, found: func(message []byte) { got = append(got, message) }}
		for len(stream) > 0 {
			n := min(random.IntN(1+int(seed)), len(stream)-1) + 1
			f.feed(stream[:n])
			stream = stream[n:]
		}
		if !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("seed %d: got %x, want %x", seed, got, want)
		}
	}
}
