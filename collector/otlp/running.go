package otlp

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// readRunning reads the records of a schema.EventRunning span.
func (b *builder) readRunning(st *statement) (err error) {
	st.from = len(b.ranges)
	if b.ranges, err = b.span.appendRanges(b.ranges, schema.OpProcess); err != nil {
		return err
	}
	st.to = len(b.ranges)
	st.stream, err = b.internStream(&b.span)
	return err
}

// running makes no event, since it is about the instance: its evidence is complete except for these records.
func (b *builder) running(st *statement) schema.Running {
	if st.from == st.to {
		return schema.Running{}
	}
	on := &b.streams[st.stream]
	return schema.Running{Topic: on.Topic, Partition: on.Partition, Offsets: slices.Clone(b.ranges[st.from:st.to])}
}
