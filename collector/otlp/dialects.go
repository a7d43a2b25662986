package otlp

import "github.com/commitaudit/commitaudit/schema"

// field is the meaning of an attribute, however it is spelled.
type field uint8

const (
	fieldSystem field = iota
	fieldOperation
	fieldCluster
	fieldGroup
	fieldTopic
	fieldPartition
	fieldOffset
	fieldOffsets
	fieldCommitOffset
	fieldPosition
	fieldOutcome
	fieldEvent
	fieldSeq
	fieldObservation

	fieldService
	fieldInstance
	fieldHost
	fieldPID
	fieldRun
	fieldIsolation
	fieldResetPolicy
	fieldScope

	fieldCount
)

// spellings lists each field's keys. Where a span has several, the earliest wins.
var spellings = [fieldCount][]string{
	fieldSystem:    {schema.AttrSystem},
	fieldOperation: {schema.AttrOperation, "messaging.operation"},
	fieldCluster:   {schema.AttrCluster},
	fieldGroup:     {schema.AttrGroup, "messaging.kafka.consumer.group", "messaging.kafka.consumer_group"},
	fieldTopic:     {schema.AttrTopic, "messaging.source.name", "messaging.destination"},
	fieldPartition: {
		schema.AttrPartition, "messaging.kafka.destination.partition",
		"messaging.kafka.source.partition", "messaging.kafka.partition",
	},
	fieldOffset:       {schema.AttrOffset, "messaging.kafka.message.offset"},
	fieldOffsets:      {schema.AttrOffsets},
	fieldCommitOffset: {schema.AttrCommitOffset},
	fieldPosition:     {schema.AttrPosition},
	fieldOutcome:      {schema.AttrOutcome},
	fieldEvent:        {schema.AttrEvent},
	fieldSeq:          {schema.AttrSeq},
	fieldObservation:  {attrObservation},

	fieldService:     {schema.AttrService},
	fieldInstance:    {schema.AttrInstance},
	fieldHost:        {schema.AttrHost},
	fieldPID:         {schema.AttrPID},
	fieldRun:         {schema.AttrRun},
	fieldIsolation:   {schema.AttrIsolation},
	fieldResetPolicy: {schema.AttrResetPolicy},
	fieldScope:       {"otel.scope.name"},
}

// key is one spelling of a field. Its rank is its place in spellings.
type key struct {
	name  string
	field field
	rank  int
}

// keysByLength stands in for a map: few keys share a length, so comparing beats hashing.
var keysByLength = func() (index [64][]key) {
	for f, names := range spellings {
		for rank, name := range names {
			index[len(name)] = append(index[len(name)], key{name, field(f), rank})
		}
	}
	return index
}()

// findKey returns nil for an attribute that is no evidence.
func findKey(name []byte) *key {
	if len(name) >= len(keysByLength) {
		return nil
	}
	keys := keysByLength[len(name)]
	for i := range keys {
		if keys[i].name == string(name) {
			return &keys[i]
		}
	}
	return nil
}

// dialect is what an emitter's spans mean beyond what they say.
type dialect struct {
	// ignored spans look like attempts but prove no record.
	ignored bool
	// stockFlags are added to the emitter's stock process spans.
	stockFlags schema.Flags
	// exported spans are some of an instance's, in any order. In a file, an
	// observation says which numbers arrived, so theirs make no runs.
	exported bool
}

// The scopes of FileWriter's spans.
const (
	exportScope              = "commitaudit.export"
	exportScopeHidingFailure = "commitaudit.export.hides_failure"
)

// dialects is keyed by instrumentation scope.
var dialects = map[string]dialect{
	// These end a span when the poll loop moves on, whatever became of the record.
	"io.opentelemetry.kafka-clients-0.11":           {stockFlags: schema.HidesFailure},
	"opentelemetry.instrumentation.confluent_kafka": {stockFlags: schema.HidesFailure},
	// OBI's process span is a Fetch seen on the network.
	"go.opentelemetry.io/obi": {ignored: true},

	exportScope:              {exported: true},
	exportScopeHidingFailure: {exported: true, stockFlags: schema.HidesFailure},
}
