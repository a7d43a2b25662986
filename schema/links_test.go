package schema

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHashesNeverChange(t *testing.T) {
	// XXH64 of "abc" with seed 0 is a published test vector.
	assert.Equal(t, uint64(0x2cf5ad770999), KeyHash([]byte("abc")))
	assert.Equal(t, uint64(0x44bc2cf5ad770999), OperationHash([]byte("abc")))
	assert.NotZero(t, GivenKeyHash(1<<48), "a hash stands for no key")
}

func TestLinkYieldsEachTieOnItsStream(t *testing.T) {
	own, origin, copied := Stream{Topic: "retry"}, Record{Stream{Topic: "orders"}, 0}, Record{Stream{Topic: "dlt"}, 9}
	for _, c := range []struct {
		outcome        Outcome
		origin, copied Record
		flags          Flags
		want           []string
	}{
		{OK, Record{}, Record{}, 0, nil},
		{OK, Record{own, 5}, Record{}, 0, nil},
		{Failed, Record{}, copied, 0, nil},
		{Deferred, Record{}, copied, 0, []string{"copied retry/5 dlt/9 key 0"}},
		{OK, origin, copied, OfCopy, []string{"linked orders/0 retry/5 key 7", "origin retry/5 orders/0 key 0"}},
		{DeadLettered, origin, copied, OfCopy, []string{"linked orders/0 retry/5 key 7", "origin retry/5 orders/0 key 0", "copied orders/0 dlt/9 key 0"}},
	} {
		attempt := Event{Range: Range{5, 6}, Op: OpProcess, Outcome: c.outcome, Began: 1, Ended: 2, Seq: 3, Key: 7, SpanID: [8]byte{1}}
		var got []string
		Link(&attempt, own, c.origin, c.copied, func(on, peer Stream, e Event) {
			got = append(got, fmt.Sprintf("%s %s/%d %s/%d key %d", e.Op, on.Topic, e.Start, peer.Topic, e.PeerOffset, e.Key))
			if e.Len() != 1 || e.Seq != 0 || e.Outcome != c.outcome || e.Flags != c.flags || e.Ended != 2 || e.SpanID != attempt.SpanID {
				t.Errorf("%#v does not repeat its attempt", e)
			}
		})
		if !slices.Equal(got, c.want) || attempt.Flags != c.flags {
			t.Errorf("got %q with flags %d, want %+v", got, attempt.Flags, c)
		}
	}
}
