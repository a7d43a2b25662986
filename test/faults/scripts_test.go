//go:build linux

package faults

import (
	wire "encoding/binary"
	"fmt"
	"strconv"
	"sync"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/simulator"
)

// script is what one sender has to send.
type script interface {
	// request encodes one step. Encoded requests can be joined end to end.
	request(step int, last bool) []byte
	// wrong tells how an audit differs from the truth after so many steps.
	wrong(steps int, got audit) string
}

// stepsPerHistory is how many requests a simulated history is cut into.
const stepsPerHistory = 2

// histories plays one simulated group after another.
type histories struct {
	firstSeed uint64
	mu        sync.Mutex
	played    []simulator.History
}

func (h *histories) history(n int) simulator.History {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.played) <= n {
		history := simulator.Generate(h.firstSeed + uint64(len(h.played)))
		// Trials compare kinds, states and records. The analyzers' own tests compare causes.
		for i := range history.Truth {
			history.Truth[i].Cause = ""
		}
		h.played = append(h.played, history)
	}
	return h.played[n]
}

func (h *histories) request(step int, _ bool) (body []byte) {
	all, part := h.history(step/stepsPerHistory).Requests(0), step%stepsPerHistory
	for _, request := range all[len(all)*part/stepsPerHistory : len(all)*(part+1)/stepsPerHistory] {
		body = append(body, request.Proto()...)
	}
	return body
}

func (h *histories) wrong(steps int, got audit) (diffs string) {
	for n := range steps / stepsPerHistory {
		diffs += h.history(n).Diff(got.Findings)
	}
	return diffs
}

// consumer takes a batch of records in each step, and processes them all.
type consumer struct {
	group, topic string
	began        time.Time
	partitions   int
	batch        uint64
	// early commits each batch a step before it processes it. Whenever an outage
	// begins, it has records that would look lost if grace did not wait.
	early bool
}

func (c consumer) request(step int, last bool) []byte {
	out := spans{consumer: c, step: step}
	from := uint64(step) * c.batch
	for p := range c.partitions {
		switch {
		case !c.early:
			out.poll(p, from)
			out.process(p, from)
			out.commit(p, from+c.batch)
			continue
		case step > 0:
			out.process(p, from-c.batch)
		}
		if !last {
			out.poll(p, from)
			out.commit(p, from+c.batch)
		}
	}
	return out.encode()
}

func (c consumer) wrong(steps int, got audit) string {
	records := uint64(steps) * c.batch
	var want, have verdicts
	if c.early {
		records -= c.batch
		for p := range c.partitions {
			want.add(schema.Finding{Kind: schema.EarlyCommit, State: schema.Open, Stream: c.stream(p), Ranges: schema.SetOf(schema.Range{End: records})})
		}
	}
	for _, f := range got.Findings {
		if f.Group == c.group {
			have.add(f)
		}
	}
	var delivered uint64
	for _, stream := range got.Coverage.Streams {
		if stream.Group == c.group {
			delivered += stream.Delivered
		}
	}
	all := records * uint64(c.partitions)
	return have.diff(want) + rig.Unless(delivered == all, fmt.Sprintf("%s: %d records of %d are delivered\n", c.group, delivered, all))
}

func (c consumer) stream(partition int) schema.Stream {
	return schema.Stream{Cluster: schema.DefaultCluster, Group: c.group, Topic: c.topic, Partition: int32(partition)}
}

// spans gathers a consumer's spans of one step.
type spans struct {
	consumer
	step int
	list []*tracepb.Span
}

func (s *spans) poll(partition int, from uint64) {
	pair := &commonpb.ArrayValue{Values: []*commonpb.AnyValue{number("", from).Value, number("", from+s.batch).Value}}
	s.add(partition, schema.OperationReceive, &commonpb.KeyValue{Key: schema.AttrOffsets, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: pair}}})
}

func (s *spans) process(partition int, from uint64) {
	for i := range s.batch {
		s.add(partition, schema.OperationProcess, number(schema.AttrOffset, from+i), text(schema.AttrOutcome, "ok"))
	}
}

func (s *spans) commit(partition int, next uint64) {
	s.add(partition, schema.OperationSettle, number(schema.AttrCommitOffset, next))
}

func (s *spans) add(partition int, operation string, attributes ...*commonpb.KeyValue) {
	id := wire.BigEndian.AppendUint64(nil, uint64(s.step)<<32+uint64(len(s.list))+1)
	at := uint64(s.began.Add(time.Duration(s.step)*stepInterval + time.Duration(len(s.list))*2*time.Microsecond).UnixNano())
	s.list = append(s.list, &tracepb.Span{
		TraceId: wire.BigEndian.AppendUint64(id[:8:8], uint64(schema.Hash(s.group))), SpanId: id, Name: operation,
		Kind: tracepb.Span_SPAN_KIND_CONSUMER, StartTimeUnixNano: at, EndTimeUnixNano: at + 1000,
		Attributes: append(attributes, text(schema.AttrSystem, schema.SystemKafka), text(schema.AttrOperation, operation),
			text(schema.AttrGroup, s.group), text(schema.AttrTopic, s.topic), text(schema.AttrPartition, strconv.Itoa(partition))),
	})
}

func (s *spans) encode() []byte {
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{
		Resource:   &resourcepb.Resource{Attributes: []*commonpb.KeyValue{text(schema.AttrService, s.group), text(schema.AttrInstance, s.group+"-1")}},
		ScopeSpans: []*tracepb.ScopeSpans{{Scope: &commonpb.InstrumentationScope{Name: "commitaudit"}, Spans: s.list}},
	}}})
	if err != nil {
		panic(err)
	}
	return body
}

func text(key, value string) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: value}}}
}

func number(key string, value uint64) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: int64(value)}}}
}

// consumers are sound ones that make volume, and as many that commit early.
func consumers(each int, batch uint64, began time.Time) (all []script) {
	for i := range each {
		all = append(all,
			consumer{group: fmt.Sprint("sound-", i), topic: "events", began: began, partitions: 4, batch: batch},
			consumer{group: fmt.Sprint("early-", i), topic: "events", began: began, partitions: 2, batch: 5, early: true})
	}
	return all
}
