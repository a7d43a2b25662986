package franzaudit

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

func (r *rig) awaitReleases(n int) []spantest.Span {
	r.Helper()
	kafkatest.Eventually(r, "a release", func() bool { return len(r.collector.Spans(schema.EventRelease)) >= n })
	return r.collector.Spans(schema.EventRelease)
}

func TestARebalanceReleasesWhatMovedAfterItsCommit(t *testing.T) {
	for name, c := range map[string]struct {
		protocol kgo.Opt
		released int
	}{
		"eager":       {kgo.Balancers(kgo.RangeBalancer()), 2},
		"cooperative": {kgo.Balancers(kgo.CooperativeStickyBalancer()), 1},
		"KIP-848":     {kgo.ServerSideBalancer(), 1},
	} {
		for committer, opt := range map[string]kgo.Opt{
			"kgo": kgo.GreedyAutoCommit(),
			"the user": kgo.OnPartitionsRevoked(func(ctx context.Context, raw *kgo.Client, _ map[string][]int32) {
				_ = raw.CommitUncommittedOffsets(ctx)
			}),
		} {
			t.Run(name+", committed by "+committer, func(t *testing.T) {
				r := newRig(t, 2, nil)
				client := r.audited(c.protocol, opt)
				r.take(client, 20)
				r.plain(r.member(c.protocol, manual)...)
				r.awaitReleases(c.released)
				_, err := r.cluster.WaitGroupStable(t.Context(), group, 2)
				must.Succeed(r, err)
				must.Succeed(r, client.FlushEvidence(t.Context()))
				assert.Len(t, r.collector.Spans(schema.EventRelease), c.released)
				client.Close()
				r.collector.CheckComplete(t)
				r.expectTimeline(0, "ok 10", "release 10")
				r.expectTimeline(1, "ok 10", "release 10")
				assert.Equal(t, []receivedCommit{{0, 10, ""}, {1, 10, ""}}, r.commits())
			})
		}
	}
}

func TestAPartitionThatComesStraightBackWasStillReleased(t *testing.T) {
	r := newRig(t, 1, nil)
	client := r.audited(manual, kgo.Balancers(kgo.RangeBalancer()))
	r.take(client, 10)
	client.ForceRebalance()
	must.Succeed(r, client.CommitRecords(t.Context(), r.take(client, 3)...))
	client.Close()
	r.expectTimeline(0, "release 10", "ok 3", "release 3")
	polls, release := r.collector.Spans(schema.OperationReceive), r.awaitReleases(1)[0]
	assert.Less(t, polls[0].End, release.Start, "the release follows the first delivery")
	assert.Less(t, release.End, polls[len(polls)-1].Start, "the release precedes the second delivery")
}

func TestALostPartitionIsReleasedWithoutACommit(t *testing.T) {
	r := newRig(t, 1, nil)
	var lost atomic.Int32
	client := r.audited(kgo.GreedyAutoCommit(), kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		lost.Add(int32(len(partitions[topic])))
	}))
	r.take(client, 10)
	r.cluster.ControlKey(kmsg.Heartbeat.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.HeartbeatResponse)
		response.ErrorCode = kerr.IllegalGeneration.Code
		return response, nil, true
	})
	r.awaitReleases(1)
	client.Close()
	r.expectTimeline(0, "release 10")
	assert.EqualValues(t, 1, lost.Load())
	assert.Empty(t, r.commits())
}
