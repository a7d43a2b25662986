package e2e

import (
	"context"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// standalone is a consumer that joins no group, and keeps its own position. It reports through the recorder.
type standalone struct {
	*staging
	*link
	audit *recorder.Recorder
}

func (s *staging) assign() *standalone {
	s.t.Helper()
	link, options := s.newInstance()
	audit, err := recorder.New(recorder.Consumer{Group: s.group}, options)
	must.Succeed(s.t, err)
	c := &standalone{s, link, audit}
	s.t.Cleanup(c.vanish)
	return c
}

// process reads from first on, with no regard for topic ids or leader epochs, and requires the records up to last.
func (c *standalone) process(first, last int64) *standalone {
	c.t.Helper()
	reader := kafkatest.Client(c.t, c.brokers, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{c.topic: {0: kgo.NewOffset().At(first)}}))
	defer reader.Close()
	at := recorder.Partition{Topic: c.topic}
	for offset := first; offset <= last; offset++ {
		require.Equal(c.t, offset, kafkatest.Poll(c.t, reader, 1)[0].Offset)
		c.audit.Polled(at, offset, offset)
		c.audit.Done(c.t.Context(), at, offset, schema.OK)
	}
	return c
}

func (c *standalone) commit(offset int64) *standalone {
	c.t.Helper()
	commit := c.audit.StartCommit(map[recorder.Partition]int64{{Topic: c.topic}: offset})
	c.moveOffset(offset)
	commit.End(func(recorder.Partition) schema.Outcome { return schema.OK })
	return c
}

// crash ends the consumer without a word, after its spans so far have got out.
func (c *standalone) crash() {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), *rig.Patience)
	defer cancel()
	must.Succeed(c.t, c.audit.Flush(ctx))
	c.vanish()
}

func (c *standalone) vanish() {
	c.cut.Store(true)
	_ = c.audit.Close() // A cut link takes everything.
}
