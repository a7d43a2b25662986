//go:build linux

package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/rig"
)

const watchedPrefix = "watched"

// ofLoad leaves out the groups that are on a broker.
func (a audit) ofLoad() audit {
	a.Findings = slices.DeleteFunc(a.Findings, func(f schema.Finding) bool { return strings.HasPrefix(f.Group, watchedPrefix) })
	a.Coverage.Streams = slices.DeleteFunc(a.Coverage.Streams, func(c schema.Coverage) bool { return strings.HasPrefix(c.Group, watchedPrefix) })
	return a
}

func TestBrokerRestarts(t *testing.T) {
	// This trial is the longest, and its broker starts much sooner before the others do.
	broker := kafkatest.Dedicated(t, kafkatest.Options{})
	t.Parallel()
	tr := newTrial(t, "--data", t.TempDir(), "--brokers", broker.Brokers()[0], "--sample-interval", "500ms")
	tr.fallBehind(broker, func() {})
	for range times(1, 3) {
		tr.fallBehind(broker, func() { broker.Restart(t, func() { time.Sleep(time.Duration(times(0, 1)) * outage) }) })
	}
	tr.verify()
}

// fallBehind plays a sound group that stops at offset 20, after which the broker deletes
// the records below 30. Only the watcher can show that, and there is nothing else to show.
func (tr *trial) fallBehind(broker *kafkatest.Broker, midway func()) {
	t, s := tr.t, tr.serve
	t.Helper()
	client := kafkatest.Client(t, broker.Brokers())
	admin := kadm.NewClient(client)
	c := consumer{group: kafkatest.Name(watchedPrefix), topic: kafkatest.CreateTopic(t, client, 1, nil), began: time.Now(), partitions: 1, batch: 10}
	kafkatest.Produce(t, client, c.topic, 0, 50)
	offsets := func(at int64) (o kadm.Offsets) { o.AddOffset(c.topic, 0, at, -1); return o }
	await := func(committed, logStart uint64, want verdicts) {
		t.Helper()
		s.awaitAudit("state=all&group="+c.group, func(got audit) string {
			if len(got.Coverage.Streams) != 1 {
				return fmt.Sprint("no single stream: ", got)
			}
			var have verdicts
			have.add(got.Findings...)
			at := got.Coverage.Streams[0].Position
			return have.diff(want) + rig.Unless(at != nil && at.Committed == committed && at.LogStart == logStart, fmt.Sprintf("the watcher shows %+v", at))
		})
	}
	consume := func(step int) {
		tr.load.deliver(t.Context(), transports[0], c.request(step, false), stepInterval)
		rig.Await(t, "the commit", func() string {
			err := admin.CommitAllOffsets(t.Context(), c.group, offsets(int64(step+1)*10))
			return rig.Unless(err == nil, err)
		})
	}

	consume(0)
	await(10, 0, nil)
	midway()
	consume(1)
	rig.Await(t, "the deletion", func() string {
		deleted, err := admin.DeleteRecords(t.Context(), offsets(30))
		return rig.Unless(err == nil && deleted.Error() == nil, err, deleted)
	})
	await(20, 30, verdicts{{c.stream(0), schema.ReplayExpired, schema.Open}: schema.SetOf(schema.Range{Start: 20, End: 30})})
}
