package broker

import (
	"context"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	backlogLimit = 100_000
	sinkTimeout  = 30 * time.Second
	witnessEvery = time.Minute
)

// outbox keeps evidence until the sink accepts it.
type outbox struct {
	pending schema.Batch
	limit   int
	// witness is the latest, sent or pending.
	witness schema.WatchReport
}

// hasRoom is false with a full backlog: news then waits for a later pass. Only a commit that
// has just fallen below the log start may not be seen again, so those may double the backlog.
func (o *outbox) hasRoom(fleeting bool) bool {
	backlog := len(o.pending.Samples)
	return backlog < o.limit || fleeting && backlog < 2*o.limit
}

// add queues a pass's evidence, with its witness if that is news or due.
func (o *outbox) add(batch schema.Batch, witness schema.WatchReport) {
	last := o.witness
	if time.Duration(witness.At-last.At) >= witnessEvery || (witness.BrokerAhead-last.BrokerAhead).Abs() >= clockNoise ||
		witness.ClusterID != last.ClusterID || witness.Tailing != last.Tailing ||
		witness.OffsetsRetention != last.OffsetsRetention || !slices.Equal(witness.Problems, last.Problems) {
		o.witness, batch.WatchReports = witness, []schema.WatchReport{witness}
	}
	if o.pending.Empty() {
		o.pending = batch
	} else {
		o.pending.Add(batch)
	}
}

func (o *outbox) flush(ctx context.Context, sink collector.Sink) error {
	if o.pending.Empty() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sinkTimeout)
	defer cancel()
	if err := sink.Append(ctx, o.pending); err != nil {
		return err
	}
	o.pending = schema.Batch{}
	return nil
}
