package franzaudit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// consumer is what kgo.Client and Client have in common.
type consumer interface {
	poller
	CommitRecords(context.Context, ...*kgo.Record) error
	CommitUncommittedOffsets(context.Context) error
	CommitMarkedOffsets(context.Context) error
	CommitOffsets(context.Context, epochOffsets, commitDone)
	CommitOffsetsSync(context.Context, epochOffsets, commitDone)
	MarkCommitRecords(...*kgo.Record)
	Close()
}

type script struct {
	*rig
	consumer
	done func([]*kgo.Record) []*kgo.Record
}

func (s script) process(n int) []*kgo.Record { return s.done(s.take(s, n)) }

var (
	manual  = kgo.DisableAutoCommit()
	quickly = kgo.AutoCommitInterval(100 * time.Millisecond)
)

// Each style runs with and without the adapter, and the broker must receive the same commits.
var styles = map[string]struct {
	opts     []kgo.Opt
	run      func(script)
	commits  []int64
	metadata string
	early    string
}{
	"manual": {opts: []kgo.Opt{manual}, commits: []int64{3, 6, 8}, run: func(s script) {
		must.Succeed(s, s.CommitRecords(s.Context(), s.process(3)...))
		s.process(3)
		must.Succeed(s, s.CommitUncommittedOffsets(s.Context()))
		s.process(4)
		s.CommitOffsetsSync(s.Context(), at(8), nil)
	}},
	"manual, before processing": {opts: []kgo.Opt{manual}, commits: []int64{10}, early: "4-9", run: func(s script) {
		records := s.take(s, 10)
		s.done(records[:4])
		must.Succeed(s, s.CommitRecords(s.Context(), records...))
		s.done(records[4:])
	}},
	"async": {opts: []kgo.Opt{manual}, commits: []int64{2, 9, 5, 10}, run: func(s script) {
		s.process(10)
		var answered sync.WaitGroup
		for _, offset := range []int64{2, 9, 5, 10} {
			answered.Add(1)
			s.CommitOffsets(s.Context(), at(offset), func(*kgo.Client, *kmsg.OffsetCommitRequest, *kmsg.OffsetCommitResponse, error) { answered.Done() })
		}
		answered.Wait()
	}},
	"automatic": {opts: []kgo.Opt{quickly}, commits: []int64{4}, run: func(s script) {
		s.process(4)
		latest := s.take(s, 6)
		s.awaitCommit(4)
		s.done(latest)
	}},
	"automatic, on close, without the latest poll": {commits: []int64{4}, run: func(s script) {
		s.process(4)
		s.process(6)
	}},
	"greedy": {opts: []kgo.Opt{quickly, kgo.GreedyAutoCommit()}, commits: []int64{10}, early: "0-9", run: func(s script) {
		records := s.take(s, 10)
		s.awaitCommit(10)
		s.done(records)
	}},
	"marked, by timer": {opts: []kgo.Opt{quickly, kgo.AutoCommitMarks()}, commits: []int64{5}, run: func(s script) {
		s.MarkCommitRecords(s.done(s.take(s, 10)[:5])...)
		s.awaitCommit(5)
	}},
	"marked, by hand and on close": {opts: []kgo.Opt{kgo.AutoCommitMarks()}, commits: []int64{5, 7}, run: func(s script) {
		records := s.process(10)
		s.MarkCommitRecords(records[4])
		must.Succeed(s, s.CommitMarkedOffsets(s.Context()))
		s.MarkCommitRecords(records[6])
	}},
	"on revoke, on the raw client, with another context": {commits: []int64{10}, run: func(s script) { s.process(10) }, opts: []kgo.Opt{
		kgo.OnPartitionsRevoked(func(_ context.Context, raw *kgo.Client, _ map[string][]int32) {
			_ = raw.CommitUncommittedOffsets(context.Background())
		}),
	}},
	"rewritten by PreCommitFnContext": {opts: []kgo.Opt{manual}, commits: []int64{7}, metadata: "mine", run: func(s script) {
		must.Succeed(s, s.CommitRecords(kgo.PreCommitFnContext(s.Context(), func(request *kmsg.OffsetCommitRequest) error {
			request.Topics[0].Partitions[0].Offset, request.Topics[0].Partitions[0].Metadata = 7, new("mine")
			return nil
		}), s.process(10)...))
	}},
}

func TestEveryStyleOfCommitIsSeenAndUnchanged(t *testing.T) {
	for name, style := range styles {
		var want []receivedCommit
		var timeline []string
		for _, offset := range style.commits {
			want = append(want, receivedCommit{offset: offset, metadata: style.metadata})
			timeline = append(timeline, fmt.Sprint("ok ", offset))
		}
		play := func(s script) {
			style.run(s)
			// A timer's commit that Close interrupts would be sent again on revoke.
			if len(s.commits()) == len(want) {
				client := s.consumer.(interface{ CommittedOffsets() epochOffsets })
				kafkatest.Eventually(s, "the answer", func() bool { return client.CommittedOffsets()[topic][0].Offset == want[len(want)-1].offset })
			}
			s.Close()
			assert.Equal(s, want, s.commits())
		}
		t.Run(name+"/plain", func(t *testing.T) {
			r := newRig(t, 1, nil)
			play(script{r, r.plain(r.member(style.opts...)...), func(records []*kgo.Record) []*kgo.Record { return records }})
		})
		t.Run(name+"/audited", func(t *testing.T) {
			r := newRig(t, 1, nil)
			client := r.audited(style.opts...)
			var ledger schema.Ranges
			play(script{r, client, func(records []*kgo.Record) []*kgo.Record {
				for _, record := range records {
					client.Done(record, nil)
					ledger = ledger.Append(schema.Range{Start: uint64(record.Offset), End: uint64(record.Offset + 1)})
				}
				return records
			}})
			r.collector.CheckComplete(t)
			r.expectTimeline(0, append(timeline, "release 10")...)
			polled, done := r.collector.Offsets(0, schema.OperationReceive), r.collector.Offsets(0, schema.OperationProcess)
			assert.Equal(t, "0-9", polled.String())
			assert.Equal(t, ledger, done)
			assert.Equal(t, style.early, r.early().String())
		})
	}
}

func TestACommitStartsWhenItIsSent(t *testing.T) {
	r := newRig(t, 1, nil)
	client := r.audited(manual)
	records := r.take(client, 10)
	release := make(chan struct{})
	r.answerWith(func(*kmsg.OffsetCommitRequest) (kmsg.Response, error, bool) {
		r.cluster.SleepControl(func() { <-release })
		return nil, nil, false
	})
	client.CommitOffsets(t.Context(), at(1), nil)
	r.awaitCommit(1)
	// This one waits inside the client, behind the first.
	client.CommitOffsets(t.Context(), at(2), nil)
	client.Done(records[0], nil)
	client.Done(records[1], nil)
	close(release)
	client.CommitOffsetsSync(t.Context(), at(2), nil)
	client.Close()
	r.expectTimeline(0, "ok 1", "ok 2", "ok 2", "release 10")
	assert.Equal(t, "0", r.early().String())
}

func refuse(codes ...int16) func(*kmsg.OffsetCommitRequest) (kmsg.Response, error, bool) {
	return func(request *kmsg.OffsetCommitRequest) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.OffsetCommitResponse)
		answer := kmsg.OffsetCommitResponseTopic{Topic: request.Topics[0].Topic, TopicID: request.Topics[0].TopicID}
		for _, p := range request.Topics[0].Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: codes[p.Partition]})
		}
		response.Topics = append(response.Topics, answer)
		return response, nil, true
	}
}

func TestEachPartitionHasItsOwnOutcome(t *testing.T) {
	r := newRig(t, 3, nil)
	client := r.audited(manual)
	r.take(client, 30)
	r.answerWith(refuse(0, kerr.OffsetMetadataTooLarge.Code, kerr.RequestTimedOut.Code))
	assert.Error(t, client.CommitUncommittedOffsets(t.Context()), "the refusal did not reach the caller")
	client.Close()
	r.expectTimeline(0, "ok 10", "release 10")
	r.expectTimeline(1, "failed 10", "release 10")
	r.expectTimeline(2, "unknown 10", "release 10")
}

func TestACutConnectionIsUnknownAndItsRetryIsAnotherCommit(t *testing.T) {
	r := newRig(t, 1, nil)
	client := r.audited(manual)
	r.take(client, 10)
	r.answerWith(func(*kmsg.OffsetCommitRequest) (kmsg.Response, error, bool) {
		r.answerWith(nil)
		return nil, io.EOF, true
	})
	must.Succeed(r, client.CommitUncommittedOffsets(t.Context()))
	client.Close()
	r.expectTimeline(0, "unknown 10", "ok 10", "release 10")
	assert.Len(t, r.commits(), 2)
}

func TestACancelledCommitWithoutAnAnswerIsUnknown(t *testing.T) {
	r := newRig(t, 1, nil)
	client := r.audited(manual, kgo.RequestTimeoutOverhead(time.Second), kgo.RequestRetries(2))
	r.take(client, 10)
	ctx, cancel := context.WithCancel(t.Context())
	r.answerWith(func(*kmsg.OffsetCommitRequest) (kmsg.Response, error, bool) {
		cancel()
		return nil, nil, true
	})
	assert.ErrorIs(t, client.CommitUncommittedOffsets(ctx), context.Canceled)
	client.Close()
	r.collector.CheckComplete(t)
	r.expectTimeline(0, "unknown 10", "release 10")
}

func TestACommitThatIsNeverSentHasFailed(t *testing.T) {
	r := newRig(t, 1, nil)
	client := r.audited(kgo.AutoCommitMarks())
	records := r.take(client, 10)
	client.MarkCommitRecords(records[1])
	veto := errors.New("veto")
	ctx := kgo.PreCommitFnContext(t.Context(), func(*kmsg.OffsetCommitRequest) error { return veto })
	errs := []error{client.CommitRecords(ctx, records[0]), client.CommitMarkedOffsets(ctx), client.CommitUncommittedOffsets(ctx)}
	client.CommitOffsetsSync(ctx, at(4), func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, _ *kmsg.OffsetCommitResponse, err error) {
		errs = append(errs, err)
	})
	assert.True(t, slices.Equal(errs, []error{veto, veto, veto, veto}), "errors %v", errs)
	assert.Empty(t, r.commits())
	must.Succeed(r, client.FlushEvidence(t.Context()))
	r.expectTimeline(0, "failed 1", "failed 2", "failed 10", "failed 4")
}

func TestAnotherGroupsCommitIsNotEvidence(t *testing.T) {
	r := newRig(t, 1, nil)
	client := r.audited(manual)
	r.take(client, 10)
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = "other"
	request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 5}}}}
	_, err := request.RequestWith(t.Context(), client)
	must.Succeed(r, err)
	r.awaitCommit(5)
	client.Close()
	r.expectTimeline(0, "release 10")
}

func TestTheUsersCallbacksAndHooksRunAsUsual(t *testing.T) {
	r := newRig(t, 1, nil)
	var autoCommits, adjustments, preCommits atomic.Int32
	var hook clientCounter
	client := r.audited(kgo.GreedyAutoCommit(), kgo.WithHooks(&hook),
		kgo.WithContext(kgo.PreCommitFnContext(context.Background(), func(*kmsg.OffsetCommitRequest) error { preCommits.Add(1); return nil })),
		kgo.AutoCommitCallback(func(_ *kgo.Client, request *kmsg.OffsetCommitRequest, _ *kmsg.OffsetCommitResponse, _ error) {
			autoCommits.Add(int32(len(request.Topics)))
		}),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			adjustments.Add(1)
			return map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(6)}}, nil
		}))
	r.take(client, 4)
	client.Close()
	r.expectTimeline(0, "ok 10", "release 10")
	assert.Equal(t, "1 1 1 1", fmt.Sprint(autoCommits.Load(), adjustments.Load(), preCommits.Load(), hook.Load()))
}

type clientCounter struct{ atomic.Int32 }

func (c *clientCounter) OnNewClient(*kgo.Client) { c.Add(1) }
