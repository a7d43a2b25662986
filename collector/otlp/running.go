package otlp

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// readRunning reads the records of a schema.EventRunning span.
func (b *builder) readRunning(c *claim) (err error) {
	c.from = len(b.ranges)
	if b.ranges, err = b.span.appendRanges(b.ranges, schema.OpProcess); err != nil {
		return err
	}
	c.to = len(b.ranges)
	c.stream, err = b.internStream(&b.span)
	return err
}

// running makes no event, since it is about the instance: its evidence is complete except for these records.
func (b *builder) running(c *claim) schema.Running {
	if c.from == c.to {
		return schema.Running{}
	}
	on := &b.streams[c.stream]
	return schema.Running{Topic: on.Topic, Partition: on.Partition, Offsets: slices.Clone(b.ranges[c.from:c.to])}
}
