package otlp

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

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
	fieldMessageID
	fieldListener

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
var spellings = withDialects([fieldCount][]string{
	fieldSystem:       {schema.AttrSystem},
	fieldOperation:    {schema.AttrOperation},
	fieldCluster:      {schema.AttrCluster},
	fieldGroup:        {schema.AttrGroup, keyGroup, "messaging.kafka.consumer_group"},
	fieldTopic:        {schema.AttrTopic},
	fieldPartition:    {schema.AttrPartition},
	fieldOffset:       {schema.AttrOffset},
	fieldOffsets:      {schema.AttrOffsets},
	fieldCommitOffset: {schema.AttrCommitOffset},
	fieldPosition:     {schema.AttrPosition},
	fieldOutcome:      {schema.AttrOutcome},
	fieldEvent:        {schema.AttrEvent},
	fieldSeq:          {schema.AttrSeq},
	fieldObservation:  {attrObservation},
	fieldMessageID:    {keyMessageID},
	fieldListener:     {keyListener},

	fieldService:     {schema.AttrService},
	fieldInstance:    {schema.AttrInstance},
	fieldHost:        {schema.AttrHost},
	fieldPID:         {schema.AttrPID},
	fieldRun:         {schema.AttrRun},
	fieldIsolation:   {schema.AttrIsolation},
	fieldResetPolicy: {schema.AttrResetPolicy},
	fieldScope:       {"otel.scope.name"},
})

// withDialects adds every emitter's keys, since a span's scope may follow it on the wire.
func withDialects(all [fieldCount][]string) [fieldCount][]string {
	for _, d := range Dialects {
		for f, name := range map[field]string{
			fieldOperation: d.Keys.Operation, fieldGroup: d.Keys.Group, fieldTopic: d.Keys.Topic,
			fieldPartition: d.Keys.Partition, fieldOffset: d.Keys.Offset,
		} {
			if name != "" && name != keyMessageID && !slices.Contains(all[f], name) {
				all[f] = append(all[f], name)
			}
		}
	}
	return all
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
