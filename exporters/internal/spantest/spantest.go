// Package spantest is a collector in memory, for the exporters' tests.
package spantest

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/commitaudit/commitaudit/schema"
)

// Span is an exported span with its evidence read back out.
type Span struct {
	sdktrace.ReadOnlySpan
	// Kind is the operation type, or else the event.
	Kind      string
	Outcome   string
	Topic     string
	Partition int32
	Offsets   schema.Ranges
	// Attempts holds the entries of a span in the dense form.
	Attempts []schema.Attempt
	// Position is a commit's offset or a release's position.
	Position        int64
	Seq, Start, End int64
}

// Text is an attribute's value, or empty.
func (s Span) Text(key string) string {
	for _, a := range s.Attributes() {
		if string(a.Key) == key {
			return a.Value.String()
		}
	}
	return ""
}

// Attempt sums up a process span: "dead_lettered 2 forwarding in_doubt copy=9".
func (s Span) Attempt() string {
	line := s.Outcome + " " + s.Offsets.String()
	for _, flag := range []string{schema.AttrForwarding, schema.AttrInDoubt} {
		if s.Text(flag) == "true" {
			line += " " + strings.TrimPrefix(flag, "commitaudit.")
		}
	}
	if offset := s.Text(schema.AttrCopyOffset); offset != "" {
		line += " copy=" + offset
	}
	return line
}

// Collector is a SpanExporter that refuses every request while Down is set.
type Collector struct {
	Down atomic.Bool

	mu                sync.Mutex
	accepted, refused []Span
	requests          int
}

func (c *Collector) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	into, err := &c.accepted, error(nil)
	if c.Down.Load() {
		into, err = &c.refused, errors.New("the collector is down")
	}
	for _, s := range spans {
		*into = append(*into, read(s))
	}
	return err
}

func (*Collector) Shutdown(context.Context) error { return nil }

// Spans lists the accepted spans of these kinds, or of all kinds, as they arrived.
func (c *Collector) Spans(kinds ...string) []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.accepted), func(s Span) bool { return len(kinds) > 0 && !slices.Contains(kinds, s.Kind) })
}

// Refused lists the spans that were offered while Down was set.
func (c *Collector) Refused() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.refused)
}

func (c *Collector) Requests() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}

// Offsets is every offset of one partition that spans of these kinds name.
func (c *Collector) Offsets(partition int32, kinds ...string) schema.Ranges {
	var all []schema.Range
	for _, s := range c.Spans(kinds...) {
		if s.Partition == partition {
			all = append(all, s.Offsets...)
		}
	}
	return schema.Normalize(all)
}

// CheckComplete requires spans numbered 1, 2, 3 in order of arrival, with a close span last.
func (c *Collector) CheckComplete(t testing.TB) {
	t.Helper()
	spans := c.Spans()
	for i, s := range spans {
		if s.Seq != int64(i+1) || s.End < s.Start || (s.Kind == schema.EventClose) != (i == len(spans)-1) {
			t.Fatalf("span %d of %d is a %s with seq %d, from %d to %d", i+1, len(spans), s.Kind, s.Seq, s.Start, s.End)
		}
	}
	if len(spans) == 0 {
		t.Fatal("no span arrived")
	}
}

func read(exported sdktrace.ReadOnlySpan) Span {
	s := Span{ReadOnlySpan: exported, Start: exported.StartTime().UnixNano(), End: exported.EndTime().UnixNano()}
	for _, a := range exported.Attributes() {
		s.set(string(a.Key), a.Value)
	}
	return s
}

func (s *Span) set(key string, value attribute.Value) {
	switch key {
	case schema.AttrOperation, schema.AttrEvent:
		s.Kind = value.AsString()
	case schema.AttrOutcome:
		s.Outcome = value.AsString()
	case schema.AttrTopic:
		s.Topic = value.AsString()
	case schema.AttrPartition:
		id, _ := strconv.Atoi(value.AsString())
		s.Partition = int32(id)
	case schema.AttrCommitOffset, schema.AttrPosition:
		s.Position = value.AsInt64()
	case schema.AttrSeq:
		s.Seq = value.AsInt64()
	case schema.AttrAttempts:
		var a schema.Attempt
		for packed := value.AsByteSlice(); len(packed) > 0; {
			a, packed, _ = schema.NextAttempt(packed, a) // A malformed entry shows as a wrong last one.
			s.Attempts, s.Offsets = append(s.Attempts, a), s.Offsets.Insert(schema.Range{Start: a.Offset, End: a.Offset + 1})
		}
	case schema.AttrOffsets:
		for pair := range slices.Chunk(value.AsInt64Slice(), 2) {
			s.Offsets = append(s.Offsets, schema.Range{Start: uint64(pair[0]), End: uint64(pair[1])})
		}
	}
}
