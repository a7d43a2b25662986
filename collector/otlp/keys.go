package otlp

import (
	"encoding/binary"
	"slices"
	"strings"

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
	fieldAttempts
	fieldForwarding
	fieldInDoubt

	fieldKey
	fieldKeyHash
	fieldOperationID
	fieldOriginCluster
	fieldOriginGroup
	fieldOriginTopic
	fieldOriginPartition
	fieldOriginOffset
	fieldCopyCluster
	fieldCopyTopic
	fieldCopyPartition
	fieldCopyOffset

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

// fieldSet has a bit for each field.
type fieldSet uint64

const (
	originFields fieldSet = 1<<(fieldOriginOffset+1) - 1<<fieldOriginCluster
	copyFields   fieldSet = 1<<(fieldCopyOffset+1) - 1<<fieldCopyCluster
	// secretFields are the application's data. They are hashed, and no error repeats them.
	secretFields fieldSet = 1<<fieldKey | 1<<fieldKeyHash | 1<<fieldOperationID
	// ownFields show that a span was written for this product.
	ownFields fieldSet = 1<<fieldOffsets | 1<<fieldCommitOffset | 1<<fieldEvent | 1<<fieldOutcome | 1<<fieldAttempts
)

func (s fieldSet) has(f field) bool { return s&(1<<(f%64)) != 0 }

// spellings lists each field's keys. Where a span has several, the earliest wins.
var spellings = withHeaders(withDialects([fieldCount][]string{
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
	fieldAttempts:     {schema.AttrAttempts},
	fieldForwarding:   {schema.AttrForwarding},
	fieldInDoubt:      {schema.AttrInDoubt},

	fieldKey:             {schema.AttrKey, "messaging.kafka.message_key"},
	fieldKeyHash:         {schema.AttrKeyHash},
	fieldOperationID:     {schema.AttrOperationID},
	fieldOriginCluster:   {schema.AttrOriginCluster},
	fieldOriginGroup:     {schema.AttrOriginGroup},
	fieldOriginTopic:     {schema.AttrOriginTopic},
	fieldOriginPartition: {schema.AttrOriginPartition},
	fieldOriginOffset:    {schema.AttrOriginOffset},
	fieldCopyCluster:     {schema.AttrCopyCluster},
	fieldCopyTopic:       {schema.AttrCopyTopic},
	fieldCopyPartition:   {schema.AttrCopyPartition},
	fieldCopyOffset:      {schema.AttrCopyOffset},

	fieldService:     {schema.AttrService},
	fieldInstance:    {schema.AttrInstance},
	fieldHost:        {schema.AttrHost},
	fieldPID:         {schema.AttrPID},
	fieldRun:         {schema.AttrRun},
	fieldIsolation:   {schema.AttrIsolation},
	fieldResetPolicy: {schema.AttrResetPolicy},
	fieldScope:       {"otel.scope.name"},
}))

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
	// header is set for a captured record header.
	header bool
	// next shares its slot in keySlots.
	next *key
}

// minKeyBytes is how much of a name slotOf reads. No key is shorter.
const minKeyBytes = 8

const slotBits = 10

// slotOf hashes a name's length and its end, where keys differ.
func slotOf(name []byte) uint64 {
	return (binary.LittleEndian.Uint64(name[len(name)-minKeyBytes:]) + uint64(len(name))) * 0x9e3779b97f4a7c15 >> (64 - slotBits)
}

// keySlots stands in for a map, which would hash all of every attribute's name.
var keySlots = func() (slots [1 << slotBits]*key) {
	for f, names := range slices.Backward(spellings[:]) {
		for rank, name := range slices.Backward(names) {
			slot := &slots[slotOf([]byte(name))]
			*slot = &key{name, field(f), rank, strings.HasPrefix(name, headerPrefix), *slot}
		}
	}
	return slots
}()

// findKey returns nil for an attribute that is no evidence.
func findKey(name []byte) *key {
	if len(name) < minKeyBytes {
		return nil
	}
	k := keySlots[slotOf(name)]
	for k != nil && k.name != string(name) {
		k = k.next
	}
	return k
}
