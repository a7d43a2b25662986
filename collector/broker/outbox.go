package broker

import (
	"context"
	"time"

	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	backlogLimit = 100_000
	sinkTimeout  = 30 * time.Second
)

// outbox keeps the samples that are news until the sink accepts them.
type outbox struct {
	pending []schema.Sample
	limit   int
	// latest holds each live stream's last sample, sent or pending.
	latest map[schema.Stream]schema.Sample
}

// offer queues one pass's news, and returns it. With a full backlog, news waits
// for a later pass to see it again. Only a commit that has just fallen below the
// log start may not be seen again, so those may double the backlog.
func (o *outbox) offer(samples []schema.Sample) []schema.Sample {
	backlog := len(o.pending)
	for _, s := range samples {
		last, known := o.latest[s.Stream]
		room := o.limit
		if s.Committed < s.LogStart && last.Committed >= last.LogStart {
			room *= 2
		}
		if backlog >= room || known && !news(last, s) {
			continue
		}
		o.pending, o.latest[s.Stream] = append(o.pending, s), s
		if s.Gone {
			delete(o.latest, s.Stream)
		}
	}
	return o.pending[backlog:]
}

func (o *outbox) flush(ctx context.Context, sink collector.Sink) error {
	if len(o.pending) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sinkTimeout)
	defer cancel()
	if err := sink.Append(ctx, schema.Batch{Samples: o.pending}); err != nil {
		return err
	}
	o.pending = nil
	return nil
}

// news reports whether s could change a verdict that rests on last. The expiring
// range of a busy topic grows all the time, so that alone is news only now and
// then, or when it reaches the first unread record.
func news(last, s schema.Sample) bool {
	rest := s
	rest.At, rest.ExpiringBelow, rest.ExpiringBy = last.At, last.ExpiringBelow, last.ExpiringBy
	if rest != last {
		return true
	}
	unread := max(s.Committed, s.NextRecord, s.LogStart)
	if (s.ExpiringBelow > unread) != (last.ExpiringBelow > unread) {
		return true
	}
	return s.ExpiringBelow != last.ExpiringBelow &&
		time.Duration(s.At-last.At) >= min(time.Minute, horizon(s.RetentionMs)/10)
}
