package simulator

import (
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"

	"github.com/commitaudit/commitaudit/schema"
)

// start is when a span begins on the wire: a pack begins with the earliest of its attempts.
func (s *span) start() time.Duration {
	start := s.began
	for _, one := range s.pack {
		start = min(start, one.began)
	}
	return start
}

// ties names the message of an attempt, or those of a pack, and what joins them to others.
func (s *span) ties() (all []*commonpb.KeyValue) {
	if s.inDoubt() {
		all = append(all, flag(schema.AttrInDoubt))
	}
	if s.pack != nil {
		return append(all, &commonpb.KeyValue{Key: schema.AttrAttempts, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_BytesValue{BytesValue: s.packed()}}})
	}
	m := s.message
	all = append(all, number(schema.AttrOffset, m.offset))
	switch {
	case m.key == "":
	case s.process.packs:
		all = append(all, number(schema.AttrKeyHash, schema.KeyHash([]byte(m.key))))
	default:
		all = append(all, text(schema.AttrKey, m.key))
	}
	if m.operation != "" {
		all = append(all, text(schema.AttrOperationID, m.operation))
	}
	if s.forwarding {
		all = append(all, flag(schema.AttrForwarding))
	}
	if m.origin != nil {
		origin := m.origin.record()
		all = append(all, text(schema.AttrOriginTopic, origin.Topic), number(schema.AttrOriginPartition, uint64(origin.Partition)), number(schema.AttrOriginOffset, origin.Offset))
		if origin.Group != m.partition.stream.Group {
			all = append(all, text(schema.AttrOriginGroup, origin.Group))
		}
	}
	if s.namesCopy {
		copied := s.copy.record()
		all = append(all, text(schema.AttrCopyTopic, copied.Topic), number(schema.AttrCopyPartition, uint64(copied.Partition)), number(schema.AttrCopyOffset, copied.Offset))
	}
	return all
}

func (s *span) packed() (packed []byte) {
	var previous schema.Attempt
	start := s.start()
	for _, one := range s.pack {
		next := schema.Attempt{Offset: one.message.offset, Began: int64(one.began - start), Ended: int64(one.ended - start)}
		if key := one.message.key; key != "" {
			next.Key = schema.KeyHash([]byte(key))
		}
		if id := one.message.operation; id != "" {
			next.Operation = schema.OperationHash([]byte(id))
		}
		packed, previous = schema.AppendAttempt(packed, previous, next), next
	}
	return packed
}

func flag(key string) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_BoolValue{BoolValue: true}}}
}
