package otlp

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/commitaudit/commitaudit/schema"
)

func TestBrokenProtobufIsRefused(t *testing.T) {
	whole := asProto(fromWorker(attempt()))
	broken := [][]byte{asJSON(fromWorker(attempt())), {0x02, 0x00}, bytes.Repeat([]byte{0x1b}, 1<<20)}
	for n := 1; n < len(whole); n++ {
		broken = append(broken, whole[:n])
	}
	for _, body := range broken {
		_, _, err := DecodeProto(body)
		assert.Error(t, err, "accepted %.40x", body)
	}
}

func TestProtobufValueInPartsIsMerged(t *testing.T) {
	attribute := slices.Concat(nested(2, asProto(anyValue([]any{1, 2}))), nested(1, []byte(schema.AttrOffsets)), nested(2, asProto(anyValue([]any{5, 6}))))
	body := nested(1, nested(2, nested(2, append(asProto(consumerSpan("receive")), nested(9, attribute)...))))
	batch, _, err := DecodeProto(body)
	require.NoError(t, err)
	require.Equal(t, []schema.Event{event(schema.OpPoll, 1, 2, schema.OK, 0), event(schema.OpPoll, 5, 6, schema.OK, 0)}, batch.Chunks[0].Events)
}

// javaAgentRequest has the attributes and sizes of the Java agent's process spans, over 12 partitions.
func javaAgentRequest(spans int) *tracepb.TracesData {
	list := make([]*tracepb.Span, spans)
	for i := range list {
		id := binary.BigEndian.AppendUint64(nil, uint64(i)+1)
		list[i] = &tracepb.Span{
			TraceId: append(testSpanID[:8:8], id...), SpanId: id, ParentSpanId: id, Flags: 0x301,
			Name: "orders process", Kind: tracepb.Span_SPAN_KIND_CONSUMER, Status: &tracepb.Status{},
			StartTimeUnixNano: 1798e15 + uint64(i)*1000, EndTimeUnixNano: 1798e15 + uint64(i)*1000 + 900,
			Attributes: withAttributes(nil,
				"messaging.system", "kafka", "messaging.operation", "process", "messaging.destination.name", "orders",
				"messaging.destination.partition.id", strconv.Itoa(i%12), "messaging.kafka.message.offset", 81_000_000+i,
				"messaging.kafka.consumer.group", "order_service", "messaging.client_id", "consumer-order_service-1",
				"messaging.kafka.message.key", "customer-"+strconv.Itoa(i), "messaging.message.body.size", 512,
				"thread.id", 41, "thread.name", "order-consumer-1"),
		}
	}
	return traces(resourceOf(workerAttributes, "io.opentelemetry.kafka-clients-0.11", list...))
}

func TestProtobufAllocatesNothingPerSpan(t *testing.T) {
	const spans = 5000
	body := asProto(javaAgentRequest(spans))
	allocations := testing.AllocsPerRun(5, func() {
		if _, tally, err := DecodeProto(body); err != nil || tally.Evidence != spans {
			t.Fatal(tally, err)
		}
	})
	// The allowance covers each stream, and a pool that has been emptied.
	if allocations > spans/25 {
		t.Errorf("%v allocations for %d spans", allocations, spans)
	}
}
