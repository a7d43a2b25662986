package otlp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// Values of OTLP's SpanKind and StatusCode.
const (
	kindInternal = 1
	kindClient   = 3
	kindProducer = 4
	kindConsumer = 5
	statusError  = 2
)

// span is what a decoder keeps of the span that it is reading.
type span struct {
	header
	attributes
	// links holds the span's links that name an offset, and link the one being read.
	links []link
	link  attributes
}

type header struct {
	traceID, spanID []byte
	sampled         bool
	tooManyLinks    bool
	hasParent       bool
	start, end      uint64
	kind, status    int32
	// flaw is a value that the decoder could not read. It rejects the span.
	flaw error
	// at is the span's line in a file.
	at int
}

func (s *span) reset() {
	s.header = header{}
	s.attributes.reset()
	s.links = s.links[:0]
}

// ownWords reports whether the span was written for this product.
func (s *span) ownWords() bool { return s.present&ownFields != 0 }

// unrelated reports whether the span shows at a glance that it is only to be counted.
func (s *span) unrelated() bool {
	return s.present&(ownFields|1<<fieldSystem|1<<fieldSeq) == 0 && s.flaw == nil
}

func (s *span) ofKafka() bool {
	// Any other word counts as another system without a warning, so case and spaces are forgiven.
	if !s.has(fieldSystem) {
		return s.ownWords()
	}
	system := s.word(fieldSystem)
	return string(system) == schema.SystemKafka || bytes.EqualFold(bytes.TrimSpace(system), []byte(schema.SystemKafka))
}

// fromConsumer reports whether the span is a Kafka consumer's.
func (s *span) fromConsumer() bool {
	if !s.ofKafka() || s.kind == kindProducer || s.observes() {
		return false
	}
	switch string(s.word(fieldOperation)) {
	case "send", "create", "publish":
		return false
	}
	return s.has(fieldOperation) || s.kind == kindConsumer || s.ownWords()
}

func (s *span) is(event string) bool { return string(s.word(fieldEvent)) == event }

func (s *span) endsInstance() bool {
	return s.is(schema.EventClose) || s.is(schema.EventKilled) || s.is(schema.EventRunning)
}

func (s *span) observes() bool { return s.is(eventObservation) }

// namesOffsets is false for an empty poll. A malformed offset counts as named.
func (s *span) namesOffsets() bool {
	if s.has(fieldOffset) || s.has(fieldCommitOffset) || s.has(fieldPosition) {
		return true
	}
	if packed := &s.values[fieldAttempts]; s.has(fieldAttempts) && (packed.kind != bytesValue || len(packed.text) > 0) {
		return true
	}
	if !s.has(fieldOffsets) {
		return false
	}
	if s.checkPairs() != nil {
		return true
	}
	for pair := range slices.Chunk(s.offsets.numbers, 2) {
		if pair[0] < pair[1] {
			return true
		}
	}
	return false
}

// period is a guess if it fails.
func (s *span) period() (schema.Period, error) {
	var err error
	switch {
	case s.start == 0:
		err = errors.New("startTimeUnixNano is missing")
	case s.start > math.MaxInt64:
		err = fmt.Errorf("startTimeUnixNano is %d, want less than 2^63", s.start)
	case s.end > math.MaxInt64:
		err = fmt.Errorf("endTimeUnixNano is %d, want less than 2^63", s.end)
	case s.end < s.start:
		err = fmt.Errorf("endTimeUnixNano is %d, before startTimeUnixNano %d", s.end, s.start)
	default:
		return schema.Period{From: int64(s.start), Until: int64(s.end)}, nil
	}
	return around(s.start, s.end), err
}

// longestAttempt is Kafka's default for max.poll.interval.ms.
const longestAttempt = int64(5 * time.Minute)

// around places a span by the times that it does have, so that one bad time does not
// put all of its instance's verdicts in doubt. Without any, it can be anywhere.
func around(times ...uint64) (period schema.Period) {
	for _, t := range times {
		if t != 0 && t <= uint64(math.MaxInt64-longestAttempt) {
			period = period.Extend(schema.Period{From: int64(t) - longestAttempt, Until: int64(t) + longestAttempt})
		}
	}
	return cmp.Or(period, schema.Period{From: math.MinInt64, Until: math.MaxInt64})
}

// seq is 0 for a span without a number.
func (s *span) seq() (uint64, error) {
	if !s.has(fieldSeq) {
		return 0, nil
	}
	return s.natural(fieldSeq, math.MaxInt64)
}

func copyID(dst, id []byte, name string) error {
	switch {
	case len(id) == 0:
		return fmt.Errorf("%s is missing", name)
	case len(id) != len(dst):
		return fmt.Errorf("%s is %.32x, want %d bytes, not %d", name, id, len(dst), len(id))
	case !slices.ContainsFunc(id, func(b byte) bool { return b != 0 }):
		return fmt.Errorf("%s is all zeros", name)
	}
	copy(dst, id)
	return nil
}

func (s *span) op() (schema.Op, error) {
	if s.has(fieldEvent) {
		switch string(s.word(fieldEvent)) {
		case schema.EventRelease:
			return schema.OpRelease, nil
		case schema.EventDropped:
			return schema.OpDropped, nil
		}
		return 0, s.invalid(fieldEvent, "release, dropped, close, running or killed")
	}
	if !s.has(fieldOperation) {
		if s.kind == kindConsumer {
			return schema.OpProcess, nil
		}
		return 0, missing(fieldOperation)
	}
	switch string(s.word(fieldOperation)) {
	case schema.OperationReceive:
		return schema.OpPoll, nil
	case schema.OperationProcess, "deliver":
		return schema.OpProcess, nil
	case schema.OperationSettle:
		return schema.OpCommit, nil
	}
	return 0, s.invalid(fieldOperation, "receive, process or settle")
}

// outcomes lists how each operation can end.
var outcomes = [...][]schema.Outcome{
	schema.OpPoll:    {schema.OK, schema.Failed},
	schema.OpProcess: {schema.OK, schema.Filtered, schema.DeadLettered, schema.Deferred, schema.Failed, schema.RolledBack},
	schema.OpCommit:  {schema.OK, schema.Failed, schema.RolledBack, schema.Unknown},
	schema.OpRelease: {schema.OK, schema.Failed},
	schema.OpDropped: {schema.OK, schema.Failed},
}

func (s *span) outcome(op schema.Op) (schema.Outcome, error) {
	if !s.has(fieldOutcome) {
		if s.status == statusError {
			return schema.Failed, nil
		}
		return schema.OK, nil
	}
	outcome, known := schema.ParseOutcome(string(s.word(fieldOutcome)))
	if !known || !slices.Contains(outcomes[op], outcome) {
		return 0, s.invalid(fieldOutcome, fmt.Sprintf("one of %v on a %s span", outcomes[op], op))
	}
	return outcome, nil
}

// appendRanges appends one range for each event of a span that names offsets.
func (s *span) appendRanges(dst []schema.Range, op schema.Op) ([]schema.Range, error) {
	switch {
	case op == schema.OpRelease:
		n, err := s.natural(fieldPosition, schema.MaxEnd)
		return append(dst, schema.Range{Start: n, End: n}), err
	case op == schema.OpCommit && s.has(fieldOffset) && !s.has(fieldCommitOffset):
		last, err := s.natural(fieldOffset, math.MaxInt64)
		return append(dst, schema.Range{Start: last + 1, End: last + 1}), err
	case op == schema.OpCommit:
		n, err := s.natural(fieldCommitOffset, schema.MaxEnd)
		return append(dst, schema.Range{Start: n, End: n}), err
	}
	first := len(dst)
	if s.has(fieldOffset) || !s.has(fieldOffsets) && !s.has(fieldAttempts) {
		n, err := s.natural(fieldOffset, math.MaxInt64)
		if err != nil {
			return dst, err
		}
		dst = append(dst, schema.Range{Start: n, End: n + 1})
	}
	if !s.has(fieldOffsets) {
		return dst, nil
	}
	if err := s.checkPairs(); err != nil {
		return dst, err
	}
	for pair := range slices.Chunk(s.offsets.numbers, 2) {
		dst = append(dst, schema.Range{Start: pair[0], End: pair[1]})
	}
	return dst[:first+len(schema.Normalize(dst[first:]))], nil
}

func (s *span) checkPairs() error {
	numbers := s.offsets.numbers
	switch {
	case s.values[fieldOffsets].kind != arrayValue:
		return s.invalid(fieldOffsets, "an array of integers")
	case s.offsets.length > 2*maxSpanEvents:
		return tooMany("pairs in " + schema.AttrOffsets)
	case s.offsets.misfit != "":
		return fmt.Errorf("%s holds %s, want integers from 0 to 2^63", schema.AttrOffsets, s.offsets.misfit)
	case len(numbers)%2 != 0:
		return fmt.Errorf("%s has odd length %d, want pairs: %d has no end", schema.AttrOffsets, len(numbers), numbers[len(numbers)-1])
	}
	for pair := range slices.Chunk(numbers, 2) {
		if pair[1] < pair[0] {
			return fmt.Errorf("%s holds the reversed pair [%d,%d]", schema.AttrOffsets, pair[0], pair[1])
		}
	}
	return nil
}
