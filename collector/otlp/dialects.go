package otlp

import (
	"regexp"

	"github.com/commitaudit/commitaudit/schema"
)

// Dialect is how one emitter of stock spans words them, and what they mean.
type Dialect struct {
	Name string
	// Scopes are the instrumentation scopes that it is known by.
	Scopes []string
	// Listener is set if only the scope's spans with spring.kafka.listener.id are its own.
	Listener bool
	// Keys are its spellings. Offsets and partitions may be ints or strings in every dialect.
	Keys attributeNames
	// Offsets is where else than in an offset attribute it names records.
	Offsets offsetSource
	// Receive and Process are what the end of each of those spans means.
	Receive, Process ending
	// HidesFailure is set if an attempt that failed, or was rolled back, can look like one that succeeded.
	HidesFailure bool
	// BootSampled is set if Spring Boot's sampler chooses the spans.
	BootSampled bool
}

// attributeNames are the keys that a dialect uses. Without a Group, service.name stands in for it.
type attributeNames struct{ Operation, Topic, Partition, Offset, Group string }

// offsetSource is where a span names its records.
type offsetSource uint8

// The sources.
const (
	inAttribute offsetSource = iota
	// inLinks is one link for each record of a batch.
	inLinks
	// inMessageID is a message id that is the offset alone.
	inMessageID
	// inDottedID is a message id of the form topic.partition.offset.
	inDottedID
)

// ending is what the end of a span means.
type ending uint8

// The endings.
const (
	// noSpan is for an operation that the emitter does not trace with offsets.
	noSpan ending = iota
	// provesNothing spans are only counted.
	provesNothing
	// handOver is the record reaching the application, unprocessed.
	handOver
	// loopMovedOn is the application asking for the next record, wherever the work went.
	loopMovedOn
	// handlerDone is the application's handler returning or failing.
	handlerDone
)

// Keys that the conventions have retired, or never had.
const (
	keyOperation            = "messaging.operation"
	keyGroup                = "messaging.kafka.consumer.group"
	keyOffset               = "messaging.kafka.message.offset"
	keyMessageID            = "messaging.message.id"
	keySource               = "messaging.source.name"
	keyDestination          = "messaging.destination"
	keySourcePartition      = "messaging.kafka.source.partition"
	keyDestinationPartition = "messaging.kafka.destination.partition"
	keyPartition            = "messaging.kafka.partition"
	keyListener             = "spring.kafka.listener.id"
)

const (
	scopeBoot = "org.springframework.boot"
	// scopeOBI comes as the resource attribute otel.scope.name.
	scopeOBI = "go.opentelemetry.io/obi"
)

var (
	currentKeys = attributeNames{schema.AttrOperation, schema.AttrTopic, schema.AttrPartition, schema.AttrOffset, schema.AttrGroup}
	// The Java agent switches to currentKeys under otel.semconv-stability.opt-in=messaging.
	javaKeys       = attributeNames{keyOperation, schema.AttrTopic, schema.AttrPartition, keyOffset, keyGroup}
	micrometerKeys = attributeNames{keyOperation, keySource, keySourcePartition, keyOffset, keyGroup}
)

// Dialects lists every known emitter whose spans carry an offset.
var Dialects = []Dialect{
	{
		Name: "Java agent, kafka-clients", Scopes: []string{"io.opentelemetry.kafka-clients-0.11"},
		Keys: javaKeys, Offsets: inLinks, Receive: handOver, Process: loopMovedOn, HidesFailure: true,
	},
	{
		Name: "Java agent, Spring Kafka", Scopes: []string{"io.opentelemetry.spring-kafka-2.7"},
		Keys: javaKeys, Offsets: inLinks, Process: handlerDone,
	},
	{
		// The task's transaction can abort after the span has ended.
		Name: "Java agent, Kafka Streams", Scopes: []string{"io.opentelemetry.kafka-streams-0.11"},
		Keys: javaKeys, Process: handlerDone, HidesFailure: true,
	},
	{
		Name: "Spring Kafka 3 with Micrometer", Scopes: []string{scopeBoot}, Listener: true,
		Keys: micrometerKeys, Receive: handlerDone, BootSampled: true,
	},
	{
		// With recordObservationsInBatch, a span ends before the listener runs, and nothing on it says so.
		Name: "Spring Kafka 4 with Micrometer", Scopes: []string{scopeBoot}, Listener: true,
		Keys: micrometerKeys, Process: handlerDone, HidesFailure: true, BootSampled: true,
	},
	{
		Name: "Python confluent-kafka", Scopes: []string{"opentelemetry.instrumentation.confluent_kafka"},
		Keys:    attributeNames{keyOperation, keyDestination, keyPartition, keyMessageID, ""},
		Offsets: inDottedID, Process: loopMovedOn, HidesFailure: true,
	},
	{
		Name: "Python aiokafka", Scopes: []string{"opentelemetry.instrumentation.aiokafka"},
		Keys: attributeNames{schema.AttrOperation, schema.AttrTopic, schema.AttrPartition, keyOffset, schema.AttrGroup}, Receive: handOver,
	},
	{
		Name: "Node kafkajs", Scopes: []string{"@opentelemetry/instrumentation-kafkajs"},
		Keys: attributeNames{schema.AttrOperation, schema.AttrTopic, schema.AttrPartition, schema.AttrOffset, ""}, Process: handlerDone,
	},
	{
		// Version 0.1 has the keys of the next row.
		Name: ".NET Confluent.Kafka", Scopes: []string{"OpenTelemetry.Instrumentation.ConfluentKafka"},
		Keys: currentKeys, Receive: handOver, Process: handlerDone,
	},
	{
		Name: ".NET automatic instrumentation", Scopes: []string{"OpenTelemetry.AutoInstrumentation.Kafka"},
		Keys: attributeNames{keyOperation, schema.AttrTopic, keyDestinationPartition, keyOffset, keyGroup}, Receive: handOver,
	},
	{
		Name:   "Ruby rdkafka and Racecar",
		Scopes: []string{"OpenTelemetry::Instrumentation::Rdkafka", "OpenTelemetry::Instrumentation::Racecar"},
		Keys:   attributeNames{"", keyDestination, keyPartition, schema.AttrOffset, ""}, Process: handlerDone,
	},
	{
		// A receive span is the same for a record that was polled and one that a rebalance discarded.
		// The application ends the process span, and need not mark a failure.
		Name: "Go franz-go with kotel", Scopes: []string{"github.com/twmb/franz-go/plugin/kotel"},
		Keys:    attributeNames{keyOperation, keySource, keySourcePartition, keyOffset, keyGroup},
		Receive: provesNothing, Process: handlerDone, HidesFailure: true,
	},
	{
		Name: "Go otelsarama",
		Scopes: []string{
			"go.opentelemetry.io/contrib/instrumentation/github.com/IBM/sarama/otelsarama",
			"go.opentelemetry.io/contrib/instrumentation/github.com/Shopify/sarama/otelsarama",
		},
		Keys: attributeNames{keyOperation, schema.AttrTopic, keySourcePartition, keyMessageID, ""}, Offsets: inMessageID, Receive: handOver,
	},
	{
		// Its process span is a Fetch seen on the network.
		Name: "OBI (eBPF)", Scopes: []string{scopeOBI},
		Keys: attributeNames{schema.AttrOperation, schema.AttrTopic, schema.AttrPartition, schema.AttrOffset, ""}, Process: provesNothing,
	},
}

// conventional is the dialect of every other scope, whose spans are taken at their word.
var conventional = Dialect{Keys: currentKeys, Receive: handOver, Process: handlerDone}

var dialectsByScope = func() map[string][]*Dialect {
	index := map[string][]*Dialect{}
	for i := range Dialects {
		for _, scope := range Dialects[i].Scopes {
			index[scope] = append(index[scope], &Dialects[i])
		}
	}
	return index
}()

// choose picks among the dialects of a scope. op is the operation as the span words it.
func choose(candidates []*Dialect, hasListenerID bool, op schema.Op) *Dialect {
	for _, d := range candidates {
		if !d.Listener || hasListenerID && (op == schema.OpPoll) == (d.Receive != noSpan) {
			return d
		}
	}
	return &conventional
}

// samplingThreshold finds OpenTelemetry's rejection threshold in a trace state, where it is above zero.
var samplingThreshold = regexp.MustCompile(`(^|,)\s*ot=([^,]*;)?th:0*[1-9a-f]`)

func showsSampling(traceState []byte) bool {
	return len(traceState) > 0 && samplingThreshold.Match(traceState)
}

// flags are added to the dialect's stock process spans.
func (d *Dialect) flags() (flags schema.Flags) {
	if d.HidesFailure {
		flags |= schema.HidesFailure
	}
	if d.Process == loopMovedOn {
		flags |= schema.EndsWithLoop
	}
	if d.BootSampled {
		flags |= schema.BootSampled
	}
	return flags
}

// Verdicts lists the findings about records that the dialect's spans can support, given the broker's commits.
func (d *Dialect) Verdicts() []schema.Kind {
	switch {
	case max(d.Receive, d.Process) <= handOver:
		return nil
	case d.Process == loopMovedOn:
		return []schema.Kind{schema.EarlyCommit, schema.Duplicate}
	}
	return []schema.Kind{schema.EarlyCommit, schema.Lost, schema.Duplicate}
}
