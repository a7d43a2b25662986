package suite

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/commitaudit/commitaudit/audittest"
	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// Rig is a topic and a group on a broker, with an audit of the group's members.
type Rig struct {
	*testing.T
	Audit audittest.Exporter
	Spans spantest.Collector

	brokers      []string
	group, topic string
	client       *kgo.Client
	// ends holds each partition's next offset.
	ends        []int64
	deadLetters string
	hashKeys    bool
}

// NewRig makes its own connections with opts.
func NewRig(t *testing.T, brokers []string, partitions int32, opts ...kgo.Opt) *Rig {
	client := kafkatest.Client(t, brokers, opts...)
	return &Rig{
		T: t, brokers: brokers, client: client, ends: make([]int64, partitions),
		group: kafkatest.Name("group"), topic: kafkatest.CreateTopic(t, client, partitions, nil),
	}
}

// Produce appends n records to every partition.
func (r *Rig) Produce(n int) {
	for partition := range r.ends {
		kafkatest.Produce(r, r.client, r.topic, int32(partition), n)
		r.ends[partition] += int64(n)
	}
}

// Committed is the broker's word, or 0 if it gives none.
func (r *Rig) Committed(partition int32) int64 {
	offsets, _ := kadm.NewClient(r.client).FetchOffsets(r.Context(), r.group)
	committed, _ := offsets.Lookup(r.topic, partition)
	return max(committed.At, 0)
}

// AwaitCommits waits until every record is committed.
func (r *Rig) AwaitCommits() {
	r.Helper()
	for partition, end := range r.ends {
		kafkatest.Eventually(r, "the last commit", func() bool { return r.Committed(int32(partition)) == end })
	}
}

// sharedBy reports whether the group is at rest, with its partitions spread evenly over so many members.
func (r *Rig) sharedBy(members int) bool {
	admin := kadm.NewClient(r.client)
	var shares []int
	if classic, _ := admin.DescribeGroups(r.Context(), r.group); classic[r.group].State == "Stable" {
		for _, m := range classic[r.group].Members {
			if assigned, ok := m.Assigned.AsConsumer(); ok && len(assigned.Topics) == 1 {
				shares = append(shares, len(assigned.Topics[0].Partitions))
			}
		}
	}
	if modern, _ := admin.DescribeConsumerGroups(r.Context(), r.group); modern[r.group].State == "Stable" {
		for _, m := range modern[r.group].Members {
			shares = append(shares, len(m.Assignment[r.topic]))
		}
	}
	return slices.Equal(shares, slices.Repeat([]int{len(r.ends) / members}, members))
}

// Start runs a member until stop is called or the test ends.
func (r *Rig) Start(name string, consume Consumer, work Work) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() {
		options := recorder.Options{Exporter: tee{&r.Audit, &r.Spans}, Instance: name, HashKeys: r.hashKeys, OnError: func(err error) { r.Error(err) }}
		if err := consume(ctx, Member{r.brokers, r.group, r.topic, options, work, r.deadLetters}); err != nil && !errors.Is(err, context.Canceled) {
			r.Errorf("%s: %v", name, err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(stop)
	return stop
}

// Consume runs a member until every record is committed.
func (r *Rig) Consume(name string, consume Consumer, work Work) {
	r.Helper()
	defer r.Start(name, consume, work)()
	r.AwaitCommits()
}

// Findings returns the audit's, of any severity.
func (r *Rig) Findings() []schema.Finding {
	r.Helper()
	findings, err := r.Audit.Findings()
	must.Succeed(r, err)
	return findings
}

// CheckClean requires no finding at all, from evidence that shows every record polled, processed and committed.
func (r *Rig) CheckClean() {
	r.Helper()
	r.CheckCleanExcept(func(schema.Finding) bool { return false })
}

// CheckCleanExcept is CheckClean, but allows some findings.
func (r *Rig) CheckCleanExcept(allowed func(schema.Finding) bool) {
	r.Helper()
	r.checkNone(slices.DeleteFunc(r.Findings(), allowed))
	r.checkEvidence()
}

func (r *Rig) checkNone(findings []schema.Finding) {
	r.Helper()
	for _, f := range findings {
		r.Errorf("%s on partition %d: %s", f.Kind, f.Partition, f.Summary)
	}
}

func (r *Rig) checkEvidence() {
	r.Helper()
	committed := map[int32]int64{}
	for _, s := range r.Spans.Spans(schema.OperationSettle) {
		if s.Outcome != schema.Failed.String() {
			committed[s.Partition] = max(committed[s.Partition], s.Position)
		}
	}
	for i, end := range r.ends {
		partition, want := int32(i), schema.Range{End: uint64(end)}.String()
		for _, kind := range []string{schema.OperationReceive, schema.OperationProcess} {
			assert.Equal(r, want, r.Spans.Offsets(partition, kind).String(), "%s spans of partition %d", kind, partition)
		}
		assert.Equal(r, r.Committed(partition), committed[partition], "the last commit of partition %d", partition)
	}
}

type tee struct {
	sdktrace.SpanExporter
	also sdktrace.SpanExporter
}

func (t tee) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	return errors.Join(t.SpanExporter.ExportSpans(ctx, spans), t.also.ExportSpans(ctx, spans))
}
