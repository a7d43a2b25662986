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
	reportEvery  = time.Minute
)

// outbox keeps evidence until the sink accepts it.
type outbox struct {
	pending schema.Batch
	limit   int
	// report is the latest, sent or pending.
	report schema.WatchReport
}

// hasRoom is false with a full backlog: news then waits for a later pass. Only a commit that
// has just fallen below the log start may not be seen again, so those may double the backlog.
func (o *outbox) hasRoom(fleeting bool) bool {
	backlog := len(o.pending.Samples)
	return backlog < o.limit || fleeting && backlog < 2*o.limit
}

// add queues a pass's evidence, with its watch report if that is news or due.
func (o *outbox) add(batch schema.Batch, report schema.WatchReport) {
	last := o.report
	if time.Duration(report.At-last.At) >= reportEvery || (report.BrokerAhead-last.BrokerAhead).Abs() >= clockNoise ||
		report.ClusterID != last.ClusterID || report.SeesEveryCommit != last.SeesEveryCommit ||
		report.OffsetsRetention != last.OffsetsRetention || !slices.Equal(report.Problems, last.Problems) {
		o.report, batch.WatchReports = report, []schema.WatchReport{report}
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
