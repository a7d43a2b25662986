package schema

import "github.com/cespare/xxhash/v2"

// Record is one offset of a stream. The zero Record is none.
type Record struct {
	Stream
	Offset uint64 `json:"offset,string"`
}

// keyBytes is how many bytes of a key's hash are kept. With fewer, a record that
// waits in a retry topic would now and then seem to share its key with a stranger.
const keyBytes = 6

const keyMask = 1<<(8*keyBytes) - 1

// KeyHash is the low bytes of a key's XXH64 with seed 0. It is never 0, which stands for no key.
func KeyHash(key []byte) uint64 { return GivenKeyHash(xxhash.Sum64(key)) }

// GivenKeyHash is the KeyHash that an integer in AttrKeyHash stands for.
func GivenKeyHash(hash uint64) uint64 {
	hash &= keyMask
	if hash == 0 {
		return keyMask
	}
	return hash
}

// OperationHash is the XXH64 of an operation id, with seed 0. It is never 0, which stands for none.
func OperationHash(id []byte) uint64 { return max(xxhash.Sum64(id), 1) }

// Link yields the links of an attempt at one record of the stream own, and flags the attempt if
// it has an origin. Either of origin and copied may be none. The group of copied is the attempt's.
func Link(attempt *Event, own Stream, origin, copied Record, yield func(on, peer Stream, link Event)) {
	link := func(op Op, on, peer Record) {
		e := *attempt
		e.Op, e.Range, e.PeerOffset, e.Seq = op, Range{on.Offset, on.Offset + 1}, peer.Offset, 0
		if op != OpLinked {
			e.Key, e.Operation = 0, 0
		}
		yield(on.Stream, peer.Stream, e)
	}
	first := Record{own, attempt.Start}
	if origin != (Record{}) && origin != first {
		attempt.Flags |= OfCopy
		link(OpLinked, origin, first)
		link(OpOrigin, first, origin)
		first = origin
	}
	if copied != (Record{}) && (attempt.Outcome == DeadLettered || attempt.Outcome == Deferred) {
		link(OpCopied, first, copied)
	}
}
