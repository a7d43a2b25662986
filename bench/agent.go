package main

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is protobuf being written. The field numbers are those of OTLP's trace.proto and common.proto.
type message []byte

func (m message) nested(field protowire.Number, content []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), content)
}

func (m message) text(field protowire.Number, content string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), content)
}

func (m message) varint(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), value)
}

func (m message) time(field protowire.Number, nanos int64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), uint64(nanos))
}

const (
	resourceAttribute protowire.Number = 1
	spanAttribute     protowire.Number = 9

	kindClient   = 3
	kindConsumer = 5
)

// attributes appends pairs of a key, and a string or a uint64.
func (m message) attributes(field protowire.Number, pairs ...any) message {
	var value, pair [160]byte
	for i := 0; i < len(pairs); i += 2 {
		encoded := message(value[:0])
		if text, isText := pairs[i+1].(string); isText {
			encoded = encoded.text(1, text)
		} else {
			encoded = encoded.varint(3, pairs[i+1].(uint64))
		}
		m = m.nested(field, message(pair[:0]).text(1, pairs[i].(string)).nested(2, encoded))
	}
	return m
}

// firstSpan leaves room for the spans of 200 million records before the present.
var firstSpan = time.Now().Add(-3 * time.Hour)

// agent writes one instance's spans as the OpenTelemetry Java agent does, which test/compat/stock/testdata shows.
type agent struct {
	name, group string
	random      *rand.Rand
	clock       int64
	span, spans message
	count       int
}

func newAgent(group string, instance int) *agent {
	return &agent{
		name: fmt.Sprint("worker-", instance), group: group,
		random: rand.New(rand.NewPCG(rand.Uint64(), 0)), clock: firstSpan.UnixNano(),
	}
}

// begin starts a span in a new trace, a few microseconds after the last. Half take under 200 µs.
func (a *agent) begin(name string, kind uint64, parent bool) message {
	var ids [32]byte
	for i := 0; i < len(ids); i += 8 {
		binary.LittleEndian.PutUint64(ids[i:], a.random.Uint64())
	}
	span := a.span[:0].nested(1, ids[:16]).nested(2, ids[16:24])
	if parent {
		span = span.nested(4, ids[24:])
	}
	began := a.clock + 2000 + a.random.Int64N(18_000)
	a.clock = began + int64(200_000*math.Exp(a.random.NormFloat64()))
	return span.text(5, name).varint(6, kind).time(7, began).time(8, a.clock)
}

func (a *agent) end(span message) {
	a.span = span.attributes(spanAttribute, "thread.id", uint64(1), "thread.name", "main").nested(15, nil)
	a.spans, a.count = a.spans.nested(2, a.span), a.count+1
}

func (a *agent) kafka(operation string, partition int32, offset uint64, parent bool) message {
	return a.begin(topic+" "+operation, kindConsumer, parent).attributes(spanAttribute,
		"messaging.client_id", "consumer-"+a.group+"-1", "messaging.destination.name", topic, "messaging.operation", operation,
		"messaging.kafka.consumer.group", a.group, "messaging.kafka.message.offset", offset,
		"messaging.destination.partition.id", strconv.Itoa(int(partition)), "messaging.system", "kafka")
}

// process is a child of the producer's span. No two records share a key.
func (a *agent) process(partition int32, offset uint64) {
	key := "order-" + strconv.FormatUint((offset<<16|uint64(partition))*0x9e3779b97f4a7c15%(1<<48), 16)
	a.end(a.kafka("process", partition, offset, true).attributes(spanAttribute,
		"messaging.message.body.size", 200+a.random.Uint64N(600), "messaging.kafka.message.key", key))
}

// commit covers the records up to last. The agent has no such span, so it stands for one that the application adds.
func (a *agent) commit(partition int32, last uint64) {
	a.end(a.kafka("settle", partition, last, false))
}

func (a *agent) unrelated() {
	a.end(a.begin("GET", kindClient, true).attributes(spanAttribute,
		"http.request.method", "GET", "url.full", "http://stock:8080/items/"+strconv.Itoa(a.random.IntN(100_000)), "server.address", "stock",
		"server.port", uint64(8080), "http.response.status_code", uint64(200), "network.protocol.version", "1.1"))
}

// request takes the spans so far.
func (a *agent) request() []byte {
	resource := message{}.attributes(resourceAttribute, "service.instance.id", a.name, "service.name", a.group,
		"telemetry.distro.name", "opentelemetry-java-instrumentation", "telemetry.distro.version", "2.34.0",
		"telemetry.sdk.language", "java", "telemetry.sdk.name", "opentelemetry", "telemetry.sdk.version", "1.68.0")
	scope := message{}.nested(1, message{}.text(1, "io.opentelemetry.kafka-clients-0.11").text(2, "2.34.0-alpha"))
	// The two outer lengths are written by hand, to copy the spans once.
	size := len(scope) + len(a.spans)
	head := protowire.AppendVarint(protowire.AppendTag(message{}.nested(1, resource), 2, protowire.BytesType), uint64(size))
	request := protowire.AppendVarint(protowire.AppendTag(make([]byte, 0, 16+len(head)+size), 1, protowire.BytesType), uint64(len(head)+size))
	request = append(append(append(request, head...), scope...), a.spans...)
	a.spans, a.count = a.spans[:0], 0
	return request
}

// agentRequests has a span for each attempt, followed by some unrelated ones. The last poll's request comes last.
func agentRequests(polls iter.Seq[poll], perRequest, unrelated int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var agents [instances]*agent
		for i := range agents {
			agents[i] = newAgent(group, i)
		}
		latest := 0
		for p := range polls {
			latest = p.instance()
			a := agents[latest]
			if p.commitFirst {
				a.commit(p.partition, p.last())
			}
			for _, offset := range p.done {
				if a.count >= perRequest && !yield(a.request()) {
					return
				}
				a.process(p.partition, offset)
				for range unrelated {
					a.unrelated()
				}
			}
		}
		for i := range agents {
			if a := agents[(latest+1+i)%instances]; a.count > 0 && !yield(a.request()) {
				return
			}
		}
	}
}
