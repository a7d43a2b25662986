package otlp

import (
	"fmt"
	"math"

	"github.com/commitaudit/commitaudit/schema"
)

// attemptFlags come from attributes that only an attempt can have.
const attemptFlags = schema.Forwarding | schema.InDoubt

// readAttempts unpacks AttrAttempts. The span's other offsets count only where no entry names them.
func (b *builder) readAttempts(st *statement) error {
	s := &b.span
	if s.values[fieldAttempts].kind != bytesValue || st.event.Op != schema.OpProcess {
		return s.invalid(fieldAttempts, "bytes, on a process span")
	}
	st.packedFrom, st.packedTo = len(b.attempts), len(b.attempts)
	duration := st.event.Ended - st.event.Began
	var entry schema.Attempt
	for packed := s.values[fieldAttempts].text; len(packed) > 0; st.packedTo++ {
		if st.packedTo-st.packedFrom == maxSpanEvents {
			return tooMany("entries in " + schema.AttrAttempts)
		}
		var err error
		if entry, packed, err = schema.NextAttempt(packed, entry); err != nil {
			return fmt.Errorf("%s: %w", schema.AttrAttempts, err)
		}
		if entry.Offset > math.MaxInt64 {
			return fmt.Errorf("%s holds the offset %d, want less than 2^63", schema.AttrAttempts, entry.Offset)
		}
		bounded := entry
		bounded.Ended = min(max(entry.Ended, 0), duration)
		bounded.Began = min(max(entry.Began, 0), bounded.Ended)
		b.attempts = append(b.attempts, bounded)
	}
	if st.to > st.from {
		var named []schema.Range
		for _, a := range b.attempts[st.packedFrom:] {
			named = append(named, schema.Range{Start: a.Offset, End: a.Offset + 1})
		}
		b.ranges = append(b.ranges[:st.from], schema.Ranges(b.ranges[st.from:]).Subtract(schema.Normalize(named))...)
		st.to = len(b.ranges)
	}
	return nil
}

// readMarks reads what a span says of its attempt besides the offsets. A poll is read too, since its dialect may make it one.
func (b *builder) readMarks(st *statement) error {
	s, event := &b.span, &st.event
	if event.Op != schema.OpProcess && event.Op != schema.OpPoll {
		return nil
	}
	if s.has(fieldForwarding) || s.has(fieldInDoubt) {
		for f, flag := range [...]schema.Flags{schema.Forwarding, schema.InDoubt} {
			if set, err := s.truth(fieldForwarding + field(f)); err != nil {
				return err
			} else if set {
				event.Flags |= flag
			}
		}
	}
	oneRecord := st.events() == 1 && (st.to == st.from || b.ranges[st.from].Len() == 1)
	if oneRecord {
		event.Key, event.Operation = s.hashes()
	}
	if s.present&(originFields|copyFields) != 0 && !st.laterLink {
		b.events += maxLinks
		st.ties = s.ties(oneRecord && (st.source != inLinks || len(s.links) == 1))
	}
	return nil
}

func (s *span) hashes() (key, operation uint64) {
	var digits [20]byte
	if given := &s.values[fieldKeyHash]; s.has(fieldKeyHash) && given.kind == intValue {
		key = schema.GivenKeyHash(uint64(given.number))
	} else if text := s.content(fieldKeyHash, nil); len(text) > 0 {
		key = schema.KeyHash(text)
	} else if text := s.content(fieldKey, digits[:]); len(text) > 0 {
		key = schema.KeyHash(text)
	}
	if id := s.content(fieldOperationID, digits[:]); len(id) > 0 {
		operation = schema.OperationHash(id)
	}
	return key, operation
}
