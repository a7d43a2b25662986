package store

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"sync"

	"github.com/commitaudit/commitaudit/schema"
)

// Events are packed as columns of 64-bit words, which the view stored_events can unpack.
// The header has each column's first word, and then a mask for each column. The mask says which
// of the eight bytes are not zero in all of its other words. A plane follows for each of those bytes.
// That leaves ClickHouse little to compress when it stores a row, and again each time that it merges it.
const (
	wordSkip = iota // from the end of the event before
	wordLength
	wordGap // from the time that the event before ended
	wordDuration
	wordSeq  // from the event before
	wordCode // a byte each of operation and outcome, then the flags
	wordSpan
	wordKey
	wordOperation
	wordPeer // from the event before
	wordColumns

	headerBytes = 9 * wordColumns
	// signedColumns hold differences modulo 2^64. Their planes are zigzag coded, to keep a step back small.
	signedColumns = 1<<wordSkip | 1<<wordGap | 1<<wordSeq | 1<<wordPeer
	traceBytes    = 16
)

// table has room for the words of one row.
type table [wordColumns][rowEvents]uint64

var (
	tables = sync.Pool{New: func() any { return new(table) }}
	little = binary.LittleEndian
)

// pack takes 1 to rowEvents events. The trace ids come apart, as two columns of whole words.
func pack(events []schema.Event) (packed, traces []byte) {
	words, n := tables.Get().(*table), len(events)
	defer tables.Put(words)
	traces = make([]byte, traceBytes*n)
	previous := &schema.Event{}
	for i := range events {
		e := &events[i]
		words[wordSkip][i], words[wordLength][i] = e.Start-previous.End, e.End-e.Start
		words[wordGap][i], words[wordDuration][i] = uint64(e.Began-previous.Ended), uint64(e.Ended-e.Began)
		words[wordSeq][i], words[wordCode][i] = e.Seq-previous.Seq, uint64(e.Op)|uint64(e.Outcome)<<8|uint64(e.Flags)<<16
		words[wordKey][i], words[wordOperation][i], words[wordPeer][i] = e.Key, e.Operation, e.PeerOffset-previous.PeerOffset
		words[wordSpan][i] = little.Uint64(e.SpanID[:])
		if e.Flags&schema.Stock != 0 {
			words[wordSpan][i] = e.SpanDigest()
		}
		little.PutUint64(traces[8*i:], little.Uint64(e.TraceID[:8]))
		little.PutUint64(traces[8*(n+i):], little.Uint64(e.TraceID[8:]))
		previous = e
	}

	var header [headerBytes]byte
	masks, planes := header[8*wordColumns:], 0
	for column := range wordColumns {
		little.PutUint64(header[8*column:], words[column][0])
		var used uint64
		for i, word := range words[column][1:n] {
			if signedColumns>>column&1 != 0 {
				word = word<<1 ^ uint64(int64(word)>>63)
				words[column][1+i] = word
			}
			used |= word
		}
		for position := range 8 {
			if byte(used>>(8*position)) != 0 {
				masks[column], planes = masks[column]|1<<position, planes+1
			}
		}
	}
	packed = make([]byte, headerBytes+planes*(n-1))
	rest := packed[copy(packed, header[:]):]
	for column, mask := range masks {
		for ; mask != 0; mask &= mask - 1 {
			shift, from := 8*bits.TrailingZeros8(mask)&63, words[column][1:n]
			plane := rest[:len(from)]
			for i, word := range from {
				plane[i] = byte(word >> shift)
			}
			rest = rest[n-1:]
		}
	}
	return packed, traces
}

func unpack(packed, traces []byte) ([]schema.Event, error) {
	n, planes := len(traces)/traceBytes, 0
	for i := 8 * wordColumns; i < min(headerBytes, len(packed)); i++ {
		planes += bits.OnesCount8(packed[i])
	}
	if n < 1 || n > rowEvents || len(traces) != traceBytes*n || len(packed) != headerBytes+planes*(n-1) {
		return nil, fmt.Errorf("a stored row is damaged: %d bytes of events, %d of ids", len(packed), len(traces))
	}
	words, rest := tables.Get().(*table), packed[headerBytes:]
	defer tables.Put(words)
	for column, mask := range packed[8*wordColumns : headerBytes] {
		into := words[column][1:n]
		words[column][0] = little.Uint64(packed[8*column:])
		clear(into)
		if mask == 0 {
			continue
		}
		for ; mask != 0; mask &= mask - 1 {
			shift := 8 * bits.TrailingZeros8(mask) & 63
			for i, part := range rest[:len(into)] {
				into[i] |= uint64(part) << shift
			}
			rest = rest[n-1:]
		}
		if signedColumns>>column&1 != 0 {
			for i, word := range into {
				into[i] = word>>1 ^ -(word & 1)
			}
		}
	}
	events, previous := make([]schema.Event, n), &schema.Event{}
	for i := range events {
		e := &events[i]
		e.Start = previous.End + words[wordSkip][i]
		e.End = e.Start + words[wordLength][i]
		e.Began = previous.Ended + int64(words[wordGap][i])
		e.Ended = e.Began + int64(words[wordDuration][i])
		e.Seq, e.PeerOffset = previous.Seq+words[wordSeq][i], previous.PeerOffset+words[wordPeer][i]
		e.Key, e.Operation = words[wordKey][i], words[wordOperation][i]
		code := words[wordCode][i]
		e.Op, e.Outcome, e.Flags = schema.Op(code), schema.Outcome(code>>8), schema.Flags(code>>16)
		little.PutUint64(e.SpanID[:], words[wordSpan][i])
		e.SpanID = e.KeptSpanID()
		little.PutUint64(e.TraceID[:8], little.Uint64(traces[8*i:]))
		little.PutUint64(e.TraceID[8:], little.Uint64(traces[8*(n+i):]))
		previous = e
	}
	return events, nil
}
