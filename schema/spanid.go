package schema

import "encoding/binary"

// There is a stock span for every record, so its id is not kept. The id only tells apart two spans with the
// same record, trace, start and end, and a clock that shows nanoseconds gives no two attempts the same times.

// SpanDigest is what is kept of a stock span's id: 16 bits if its times are too coarse to identify it, or else 0.
func (e *Event) SpanDigest() uint64 {
	const microsecond = 1000
	if e.Began != e.Ended && (e.Began%microsecond != 0 || e.Ended%microsecond != 0) {
		return 0
	}
	return fold(binary.LittleEndian.Uint64(e.SpanID[:]))
}

// KeptSpanID is the id that the span has once it is stored or exported, and keeps if it is stored again.
// For a stock span it is made from the times and the digest.
func (e *Event) KeptSpanID() (id [8]byte) {
	if e.Flags&Stock == 0 {
		return e.SpanID
	}
	const scatter = 0x9e3779b97f4a7c15
	mixed := uint64(e.Began) * scatter
	mixed = (mixed^mixed>>32^uint64(e.Ended))*scatter | 1<<63
	binary.LittleEndian.PutUint64(id[:], mixed^fold(mixed)^e.SpanDigest())
	return id
}

func fold(id uint64) uint64 { return (id ^ id>>16 ^ id>>32 ^ id>>48) & 0xffff }
