package store

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// Events are packed column by column into little-endian 64-bit words, which
// compress well and which the events view can read as arrays. Offsets, times
// and sequence numbers are differences from the event before, modulo 2^64.
const (
	wordStart = iota
	wordLength
	wordBegan
	wordDuration
	wordSeq
	wordCode // a byte each of operation and outcome, then the flags
	timelineWords

	idWords = 3
)

func pack(events []schema.Event) (timeline, ids []byte) {
	n := len(events)
	timeline, ids = make([]byte, 8*timelineWords*n), make([]byte, 8*idWords*n)
	previous := &schema.Event{}
	for i := range events {
		e := &events[i]
		put := func(column int, word uint64) { binary.LittleEndian.PutUint64(timeline[8*(column*n+i):], word) }
		put(wordStart, e.Start-previous.Start)
		put(wordLength, e.End-e.Start)
		put(wordBegan, uint64(e.Began-previous.Began))
		put(wordDuration, uint64(e.Ended-e.Began))
		put(wordSeq, e.Seq-previous.Seq)
		put(wordCode, uint64(e.Op)|uint64(e.Outcome)<<8|uint64(e.Flags)<<16)
		copy(ids[8*i:], e.TraceID[:8])
		copy(ids[8*(n+i):], e.TraceID[8:])
		copy(ids[8*(2*n+i):], e.SpanID[:])
		previous = e
	}
	return timeline, ids
}

// unpack leaves the ids zero when there are none.
func unpack(timeline, ids []byte) ([]schema.Event, error) {
	n := len(timeline) / (8 * timelineWords)
	if len(timeline) != 8*timelineWords*n || (len(ids) != 0 && len(ids) != 8*idWords*n) {
		return nil, fmt.Errorf("a stored row is damaged: %d bytes of events, %d of ids", len(timeline), len(ids))
	}
	events := make([]schema.Event, n)
	previous := &schema.Event{}
	for i := range events {
		e := &events[i]
		word := func(column int) uint64 { return binary.LittleEndian.Uint64(timeline[8*(column*n+i):]) }
		e.Start = previous.Start + word(wordStart)
		e.End = e.Start + word(wordLength)
		e.Began = previous.Began + int64(word(wordBegan))
		e.Ended = e.Began + int64(word(wordDuration))
		e.Seq = previous.Seq + word(wordSeq)
		code := word(wordCode)
		e.Op, e.Outcome, e.Flags = schema.Op(code), schema.Outcome(code>>8), schema.Flags(code>>16)
		if len(ids) > 0 {
			copy(e.TraceID[:8], ids[8*i:])
			copy(e.TraceID[8:], ids[8*(n+i):])
			copy(e.SpanID[:], ids[8*(2*n+i):])
		}
		previous = e
	}
	return events, nil
}

// packTies packs keys, operations and peer offsets as three more columns, unless all are zero.
func packTies(events []schema.Event) []byte {
	n := len(events)
	if !slices.ContainsFunc(events, func(e schema.Event) bool { return e.Key|e.Operation|e.PeerOffset != 0 }) {
		return nil
	}
	ties := make([]byte, 24*n)
	for i := range events {
		for column, word := range []uint64{events[i].Key, events[i].Operation, events[i].PeerOffset} {
			binary.LittleEndian.PutUint64(ties[8*(column*n+i):], word)
		}
	}
	return ties
}

func unpackTies(ties []byte, events []schema.Event) {
	for i := range min(len(events), len(ties)/24) {
		for column, word := range []*uint64{&events[i].Key, &events[i].Operation, &events[i].PeerOffset} {
			*word = binary.LittleEndian.Uint64(ties[8*(column*len(events)+i):])
		}
	}
}
