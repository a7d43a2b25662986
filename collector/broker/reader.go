package broker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// minFetch is also the least that a fetch costs, so that the budget bounds the requests too.
	minFetch = 4 << 10
	maxFetch = 256 << 10
	// bytesPerOffset is a guess, for asking about as much as an errand needs.
	bytesPerOffset = 512
)

// reader does all reading of users' logs, within the budget.
type reader struct {
	kafka *cluster
	// rate is the budget in bytes a second. One interval's worth can be saved up. A batch
	// comes whole, however large, so the balance may fall below zero: then reading waits.
	rate     float64
	interval time.Duration
	balance  float64
	at       int64

	probes    map[position]*probe
	inquiries map[schema.Stream]*inquiry
	// turns counts the fetches, to order the errands by when they were last served.
	turns   int64
	denials map[string]int64
}

// errand is a wish to read somewhere in one log.
type errand interface {
	// wants gives the offsets to read next, or an empty range.
	wants(log *partitionLog) schema.Range
	// take learns from any page of the log, whoever asked for it.
	take(read *page)
	// turn is when it was last served.
	turn() *int64
}

func newReader(kafka *cluster, cfg Config) *reader {
	return &reader{
		kafka: kafka, rate: float64(cfg.ReadBudget), interval: cfg.Interval,
		probes: map[position]*probe{}, inquiries: map[schema.Stream]*inquiry{}, denials: map[string]int64{},
	}
}

// refill starts a pass.
func (r *reader) refill(at int64) {
	earned := r.rate * max(time.Duration(at-r.at), 0).Seconds()
	r.balance, r.at = min(r.balance+earned, r.rate*r.interval.Seconds()), at
	maps.DeleteFunc(r.denials, func(_ string, since int64) bool { return time.Duration(at-since) >= retryDenied })
}

// read gives an empty page if it fails, or if the budget is spent.
func (r *reader) read(ctx context.Context, t description, from position, size int32) page {
	answer := r.fetch(ctx, t, from, size)
	if answer == nil {
		return page{}
	}
	read, err := pageOf(from.offset, answer)
	r.kafka.note(ctx, readLog, from.topic, err)
	return read
}

// fetch pays for what it gets, and gives nil for nothing.
func (r *reader) fetch(ctx context.Context, t description, from position, size int32) *kmsg.FetchResponseTopicPartition {
	if r.denials[from.topic] != 0 {
		r.kafka.note(ctx, readLog, from.topic, kerr.TopicAuthorizationFailed)
		return nil
	}
	if r.balance <= 0 {
		return nil
	}
	answer, err := r.kafka.fetch(ctx, t, from, int32(min(float64(size), max(r.balance, minFetch))))
	if err == nil {
		r.balance -= float64(max(len(answer.RecordBatches), minFetch))
		return answer
	}
	r.balance -= minFetch
	if denied(err) {
		r.denials[from.topic] = r.at
	}
	// Retention may have passed the offset since the log's bounds were read.
	if !errors.Is(err, kerr.OffsetOutOfRange) {
		r.kafka.note(ctx, readLog, from.topic, err)
	}
	return nil
}

// serve gives the errands one fetch each in turn, longest waiting first, until
// they are done, the budget is spent, or half of an interval has passed.
func (r *reader) serve(ctx context.Context, errands map[partition][]errand, logs map[partition]*partitionLog, topics map[string]description) {
	type waiting struct {
		errand
		partition
	}
	var queue []waiting
	for p, list := range errands {
		for _, e := range list {
			if logs[p].current && !e.wants(logs[p]).Empty() {
				queue = append(queue, waiting{e, p})
			}
		}
	}
	slices.SortFunc(queue, func(a, b waiting) int { return cmp.Compare(*a.turn(), *b.turn()) })
	deadline := time.Now().Add(r.interval / 2)
	for ; len(queue) > 0 && r.balance > 0 && ctx.Err() == nil && time.Now().Before(deadline); queue = queue[1:] {
		next := queue[0]
		wanted := next.wants(logs[next.partition])
		if wanted.Empty() {
			continue
		}
		r.turns++
		*next.turn() = r.turns
		size := max(min(wanted.Len(), maxFetch/bytesPerOffset)*bytesPerOffset, minFetch)
		if read := r.read(ctx, topics[next.topic], position{next.partition, wanted.Start}, int32(size)); !read.Empty() {
			for _, e := range errands[next.partition] {
				e.take(&read)
			}
			queue = append(queue, next)
		}
	}
}

// forget drops what was read of a log that has been reset.
func (r *reader) forget(reset map[partition]*schema.LogReset) {
	maps.DeleteFunc(r.probes, func(at position, _ *probe) bool { return reset[at.partition] != nil })
	maps.DeleteFunc(r.inquiries, func(key schema.Stream, _ *inquiry) bool { return reset[partitionOf(key)] != nil })
}
