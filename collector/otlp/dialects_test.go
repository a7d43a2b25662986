package otlp

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/commitaudit/commitaudit/schema"
)

// stockSpan has only the given attributes. Their keys lack the prefix "messaging.".
func stockSpan(pairs ...any) *tracepb.Span {
	for i := 0; i < len(pairs); i += 2 {
		if name := pairs[i].(string); !strings.HasPrefix(name, "spring.") {
			pairs[i] = "messaging." + name
		}
	}
	return edited(attempt(), func(s *tracepb.Span) {
		s.Kind, s.Attributes = tracepb.Span_SPAN_KIND_CONSUMER, withAttributes(nil, append(pairs, schema.AttrSystem, "kafka")...)
	})
}

func linked(s *tracepb.Span, links ...[]any) *tracepb.Span {
	for _, pairs := range links {
		s.Links = append(s.Links, &tracepb.Span_Link{TraceId: testTraceID[:], SpanId: testSpanID[:], Attributes: withAttributes(nil, pairs...)})
	}
	return s
}

func TestDialects(t *testing.T) {
	const (
		python = "opentelemetry.instrumentation.confluent_kafka"
		sarama = "go.opentelemetry.io/contrib/instrumentation/github.com/IBM/sarama/otelsarama"
		kotel  = "github.com/twmb/franz-go/plugin/kotel"
		boot   = "org.springframework.boot"
	)
	polled := []schema.Event{event(schema.OpPoll, 7, 8, schema.OK, 0)}
	onlyPolled := []schema.Event{event(schema.OpPoll, 7, 8, schema.OK, schema.ReceiptOnly)}
	processed := func(flags schema.Flags) []schema.Event {
		return []schema.Event{event(schema.OpProcess, 7, 8, schema.OK, schema.Stock|flags)}
	}
	sourced := func(operation string, more ...any) *tracepb.Span {
		return stockSpan(append(more, "operation", operation, "source.name", "a.b", "kafka.source.partition", "3", "kafka.message.offset", "7")...)
	}
	withID := func(operation, id string) *tracepb.Span {
		return stockSpan("operation", operation, "destination", "a.b", "kafka.partition", 3, "message.id", id)
	}
	for name, c := range map[string]struct {
		scope string
		span  *tracepb.Span
		want  []schema.Event
	}{
		"Micrometer 3":      {boot, sourced("receive", "spring.kafka.listener.id", "l-0"), processed(schema.BootSampled)},
		"Micrometer 4":      {boot, sourced("process", "spring.kafka.listener.id", "l-0"), processed(schema.BootSampled | schema.HidesFailure)},
		"other Boot span":   {boot, sourced("receive"), polled},
		"kotel receive":     {kotel, sourced("receive"), nil},
		"kotel process":     {kotel, sourced("process"), processed(schema.HidesFailure)},
		"Python":            {python, withID("process", "a.b.3.7"), processed(schema.HidesFailure | schema.EndsWithLoop)},
		"Python, other id":  {python, withID("process", "7"), nil},
		"otelsarama":        {sarama, withID("receive", "7"), onlyPolled},
		"a stranger's id":   {"app", withID("process", "7"), nil},
		"id, no partition":  {"app", stockSpan("operation", "process", "message.id", "a.7"), nil},
		"Ruby":              {"OpenTelemetry::Instrumentation::Racecar", stockSpan("destination", "a.b", "kafka.partition", 3, "kafka.offset", 7), processed(0)},
		"a stranger's link": {"app", linked(consumerSpan("process"), []any{schema.AttrOffset, 7}), nil},
		".NET automatic": {
			"OpenTelemetry.AutoInstrumentation.Kafka",
			stockSpan("operation", "receive", "destination.name", "a.b", "kafka.destination.partition", 3, "kafka.message.offset", 7), onlyPolled,
		},
	} {
		t.Run(name, func(t *testing.T) {
			batch, tally := decodeBoth(t, traces(resourceOf(workerAttributes, c.scope, c.span)))
			want, wantTally := schema.Batch{}, Tally{Spans: 1, Other: 1}
			if c.want != nil {
				stream := schema.Stream{Cluster: "default", Group: "shop", Topic: "a.b", Partition: 3}
				want.Chunks, wantTally = []schema.Chunk{{Stream: stream, Instance: testWorker, Events: c.want}}, Tally{Spans: 1, Evidence: 1}
			}
			require.Equal(t, want, batch)
			require.Equal(t, wantTally, counts(tally))
		})
	}
}

func TestBatchLinks(t *testing.T) {
	decode := func(s *tracepb.Span) (schema.Batch, Tally) {
		return decodeBoth(t, traces(resourceOf(workerAttributes, "io.opentelemetry.spring-kafka-2.7", s)))
	}
	batchSpan := func(last any) *tracepb.Span {
		return linked(consumerSpan("process"), []any{schema.AttrOffset, 1, schema.AttrPartition, "4"}, nil, []any{schema.AttrOffset, last})
	}
	fourth := testStream
	fourth.Partition = 4

	batch, tally := decode(batchSpan(7))
	require.Equal(t, Tally{Spans: 1, Evidence: 1}, counts(tally))
	require.Equal(t, []schema.Chunk{
		{Stream: fourth, Instance: testWorker, Events: []schema.Event{event(schema.OpProcess, 1, 2, schema.OK, schema.Stock)}},
		{Stream: testStream, Instance: testWorker, Events: []schema.Event{stockAttempt}},
	}, batch.Chunks)

	batch, _ = decode(edited(batchSpan(7), failed))
	handedOver := event(schema.OpPoll, 7, 8, schema.OK, 0)
	handedOver.Ended = handedOver.Began
	require.Equal(t, []schema.Event{handedOver}, batch.Chunks[1].Events, "a failed batch")

	batch, tally = decode(batchSpan(-1))
	require.Equal(t, Tally{Spans: 1, Rejected: 1}, counts(tally), "tally with a bad link")
	require.Nil(t, batch.Chunks, "chunks with a bad link")
}

func TestSends(t *testing.T) {
	in := func(trace byte, s *tracepb.Span) *tracepb.Span {
		s.TraceId, s.ParentSpanId = []byte{trace, 15: 0}, testSpanID[:]
		return s
	}
	sent := func(trace byte, topic string) *tracepb.Span {
		return in(trace, consumerSpan("send", schema.AttrTopic, topic))
	}
	kept := func(spans ...*tracepb.Span) (sends []schema.Send) {
		batch, _ := decodeBoth(t, fromWorker(spans...))
		for _, presence := range batch.Presence {
			sends = append(sends, presence.Sends...)
		}
		return sends
	}
	of := func(traces ...byte) (sends []schema.Send) {
		for _, trace := range traces {
			sends = append(sends, schema.Send{Trace: schema.TraceKey([16]byte{trace}), Began: 100})
		}
		return sends
	}
	require.Nil(t, kept(sent(1, "out")), "a pure producer")
	require.Equal(t, of(1), kept(sent(1, "orders.DLT")), "a dead letter alone")
	require.Equal(t, of(3, 2, 1), kept(
		sent(1, "out"), sent(2, "orders-retry"), sent(3, "out"), in(3, edited(attempt(), failed)), in(3, attempt()),
		sent(4, "dlq"), in(4, attempt()), edited(sent(5, "dlq"), failed), consumerSpan("send", schema.AttrTopic, "dlq"),
		in(6, consumerSpan("send", schema.AttrTopic, "dlq", schema.AttrSystem, "rabbitmq")),
	), "a consumer")

	many := []*tracepb.Span{in(200, edited(attempt(), failed))}
	for trace := range byte(200) {
		many = append(many, sent(trace+1, "out"))
	}
	sends := kept(many...)
	require.Len(t, sends, 64, "sends of a busy request")
	require.Equal(t, of(200), sends[:1], "the first of them")
}

func TestATraceStateShowsSamplingOnlyAboveZero(t *testing.T) {
	for state, want := range map[string]bool{
		"ot=th:c": true, "a=b, ot=rv:1234;th:08": true, "ot=th:0": false, "ot=th:0;rv:f": false, "": false, "bot=th:c": false, "ot=p:1,x=th:c": false,
	} {
		assert.Equal(t, want, showsSampling([]byte(state)), state)
	}
}
