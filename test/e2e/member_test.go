package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/commitaudit/commitaudit/exporters/franzaudit"
	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// link carries one instance's spans to serve.
type link struct {
	sdktrace.SpanExporter
	// ahead is how far the instance's clock is off, in nanoseconds.
	ahead atomic.Int64
	cut   atomic.Bool
}

type shiftedSpan struct {
	sdktrace.ReadOnlySpan
	by time.Duration
}

func (s shiftedSpan) StartTime() time.Time { return s.ReadOnlySpan.StartTime().Add(s.by) }
func (s shiftedSpan) EndTime() time.Time   { return s.ReadOnlySpan.EndTime().Add(s.by) }

func (l *link) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if l.cut.Load() {
		return nil
	}
	shifted := make([]sdktrace.ReadOnlySpan, len(spans))
	for i, span := range spans {
		shifted[i] = shiftedSpan{span, time.Duration(l.ahead.Load())}
	}
	return l.SpanExporter.ExportSpans(ctx, shifted)
}

func (s *staging) newInstance() (*link, recorder.Options) {
	s.t.Helper()
	exporter, err := otlptracehttp.New(s.t.Context(), otlptracehttp.WithEndpointURL(s.serve.Endpoint()+"/v1/traces"))
	must.Succeed(s.t, err)
	s.instances++
	l := &link{SpanExporter: exporter}
	return l, recorder.Options{Exporter: l, Instance: fmt.Sprint("worker-", s.instances), Cluster: s.spanCluster, CloseTimeout: *rig.Patience}
}

// member is an audited franz-go consumer that does one step at a time. Offsets run from first to last.
type member struct {
	*staging
	*link
	kafka     *franzaudit.Client
	partition int32
}

var (
	fromLatest      = kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd())
	readUncommitted = kgo.FetchIsolationLevel(kgo.ReadUncommitted())
)

func (s *staging) memberOptions(options ...kgo.Opt) []kgo.Opt {
	return slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(s.brokers...), kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(100 * time.Millisecond),
	}, options)
}

// join starts a member that commits only when told to. It stays in the group until it is closed, or the test ends.
func (s *staging) join(options ...kgo.Opt) *member {
	s.t.Helper()
	return s.joinAutoCommitting(append(options, kgo.DisableAutoCommit())...)
}

func (s *staging) joinAutoCommitting(options ...kgo.Opt) *member {
	s.t.Helper()
	link, audit := s.newInstance()
	client, err := franzaudit.NewClientWith(audit, s.memberOptions(options...)...)
	must.Succeed(s.t, err)
	m := &member{staging: s, link: link, kafka: client}
	s.t.Cleanup(m.vanish)
	return m
}

// setClock comes before the member's first step.
func (m *member) setClock(ahead time.Duration) *member {
	m.ahead.Store(int64(ahead))
	return m
}

// take polls for up to n records, but only for a moment.
func (m *member) take(n int) (offsets []int64) {
	ctx, cancel := context.WithTimeout(m.t.Context(), 500*time.Millisecond)
	defer cancel()
	m.kafka.PollRecords(ctx, n).EachRecord(func(r *kgo.Record) { offsets = append(offsets, r.Offset) })
	return offsets
}

// poll requires that Kafka hands over exactly these records next.
func (m *member) poll(first, last int64) *member {
	m.t.Helper()
	next := first
	rig.Await(m.t, "records", func() string {
		for _, offset := range m.take(int(last + 1 - next)) {
			require.Equal(m.t, next, offset)
			next++
		}
		return rig.Unless(next > last, next)
	})
	return m
}

// awaitLatest writes records until a member that starts at the end of the log gets one, and consumes from there.
func (m *member) awaitLatest() (first int64) {
	m.t.Helper()
	var got []int64
	var last int64
	rig.Await(m.t, "a new record", func() string {
		got = m.take(1)
		if len(got) == 0 {
			record := &kgo.Record{Topic: m.topic, Partition: m.partition}
			must.Succeed(m.t, m.client.ProduceSync(m.t.Context(), record).FirstErr())
			last = record.Offset
		}
		return rig.Unless(len(got) > 0, last)
	})
	m.done(got[0], got[0])
	if last > got[0] {
		m.poll(got[0]+1, last).done(got[0]+1, last)
	}
	m.commit(max(last, got[0]) + 1)
	return got[0]
}

func (m *member) done(first, last int64) *member { return m.end(schema.OK, first, last) }

func (m *member) end(outcome schema.Outcome, first, last int64) *member {
	for offset := first; offset <= last; offset++ {
		m.kafka.DoneAs(&kgo.Record{Topic: m.topic, Partition: m.partition, Offset: offset}, outcome)
	}
	return m
}

func (m *member) position(offset int64) map[string]map[int32]kgo.EpochOffset {
	return map[string]map[int32]kgo.EpochOffset{m.topic: {m.partition: {Epoch: -1, Offset: offset}}}
}

func (m *member) tryCommit(offset int64) (err error) {
	m.kafka.CommitOffsetsSync(m.t.Context(), m.position(offset), func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
		err = failure
		if err == nil {
			err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
		}
	})
	return err
}

func (m *member) commit(offset int64) *member {
	m.t.Helper()
	must.Succeed(m.t, m.tryCommit(offset))
	return m
}

// awaitCommit returns once the client's own timer has committed an offset, and has had the answer.
func (m *member) awaitCommit(want int64) *member {
	m.t.Helper()
	rig.Await(m.t, "the timer's commit", func() string {
		got := m.kafka.CommittedOffsets()[m.topic][m.partition].Offset
		return rig.Unless(got == want, got)
	})
	return m
}

// consume is the sound way: poll, process, commit.
func (m *member) consume(first, last int64) *member {
	m.t.Helper()
	return m.poll(first, last).done(first, last).commit(last + 1)
}

func (m *member) seek(offset int64) *member {
	m.kafka.SetOffsets(m.position(offset))
	return m
}

// evict has the coordinator throw the member out, which is what follows when it polls too late.
func (m *member) evict() *member {
	m.t.Helper()
	id, _ := m.kafka.GroupMetadata()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.Members = m.group, []kmsg.LeaveGroupRequestMember{{MemberID: id}}
	response, err := request.RequestWith(m.t.Context(), m.client)
	must.Succeed(m.t, err)
	must.Succeed(m.t, kerr.ErrorForCode(response.Members[0].ErrorCode))
	return m
}

func (m *member) flush() *member {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), *rig.Patience)
	defer cancel()
	must.Succeed(m.t, m.kafka.FlushEvidence(ctx))
	return m
}

func (m *member) close() { m.kafka.CloseAllowingRebalance() }

// crash ends the member without a word, after its spans so far have got out.
func (m *member) crash() {
	m.t.Helper()
	m.flush().vanish()
}

func (m *member) vanish() {
	m.cut.Store(true)
	m.close()
}
