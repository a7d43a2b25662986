package broker

import (
	"cmp"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const offsetsTopic = "__consumer_offsets"

type entryKind uint8

const (
	ignored entryKind = iota
	offsetCommit
	// classicMembers replaces a group's members, and oneMember adds or removes one.
	classicMembers
	oneMember
	transactionEnd
)

// entry is a record of the offsets topic.
type entry struct {
	kind entryKind
	// removed is set for a tombstone, a group without members and an aborted transaction.
	removed       bool
	transactional bool
	// offsetsPartition and position locate the record in the offsets topic.
	offsetsPartition int32
	position         int64
	producer         int64

	group, member string
	partition     partition
	offset        uint64
	// stamped is on the broker's clock, and received on the watcher's.
	stamped, received int64
}

// The leading numbers of the keys that matter. Kafka adds others from time to time.
const (
	keyOldCommit      = 0
	keyCommit         = 1
	keyClassicGroup   = 2
	keyConsumerMember = 5
	keyStreamsMember  = 19
)

// decode gives an ignored entry for whatever it does not understand.
func decode(record *kgo.Record) entry {
	e := entry{
		offsetsPartition: record.Partition, position: record.Offset, producer: record.ProducerID,
		transactional: record.Attrs.IsTransactional(), removed: record.Value == nil, stamped: record.Timestamp.UnixNano(),
	}
	if record.Attrs.IsControl() {
		e.kind, e.removed = transactionEnd, isAbort(record)
		return e
	}
	key := kbin.Reader{Src: record.Key}
	switch key.Int16() {
	case keyOldCommit, keyCommit:
		e.kind, e.group, e.partition = offsetCommit, key.String(), partition{key.String(), key.Int32()}
		if !e.removed {
			var value kmsg.OffsetCommitValue
			if value.ReadFrom(record.Value) != nil {
				e.kind = ignored
			}
			// Committing -1 is a way to say that there is no offset.
			e.offset, e.removed = uint64(max(value.Offset, 0)), value.Offset < 0
			e.stamped = nanos(value.CommitTimestamp)
		}
	case keyClassicGroup:
		e.kind, e.group = classicMembers, key.String()
		if !e.removed {
			var value kmsg.GroupMetadataValue
			if value.ReadFrom(record.Value) != nil {
				e.kind = ignored
			}
			e.removed, e.stamped = len(value.Members) == 0, cmp.Or(nanos(value.CurrentStateTimestamp), e.stamped)
		}
	case keyConsumerMember, keyStreamsMember:
		e.kind, e.group, e.member = oneMember, key.String(), key.String()
	}
	if !key.Ok() {
		e.kind = ignored
	}
	return e
}

// isAbort tells the two transaction markers apart.
func isAbort(marker *kgo.Record) bool {
	var key kmsg.ControlRecordKey
	return key.ReadFrom(marker.Key) == nil && key.Type == kmsg.ControlRecordKeyTypeAbort
}

// nanos converts a Kafka timestamp. It gives 0 for none, and for one too large to convert.
func nanos(ms int64) int64 {
	if ms <= 0 || ms > math.MaxInt64/int64(time.Millisecond) {
		return 0
	}
	return ms * int64(time.Millisecond)
}
