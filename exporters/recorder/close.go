package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/commitaudit/commitaudit/schema"
)

// Close declares the evidence complete, and waits up to Options.CloseTimeout
// for the collector to take it. Call it once the client has closed and every
// attempt has ended: whatever is reported later is discarded. Further calls do nothing.
func (r *Recorder) Close() error {
	if !r.seal() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.closeTimeout)
	defer cancel()
	unsent := cmp.Or(r.queue.drain(ctx), r.sender.stop(ctx))
	kept, err := r.queue.closeJournal()
	switch {
	case unsent != nil && kept:
		err = errors.Join(fmt.Errorf("commitaudit: closed before the collector took the last evidence, which waits in the journal: %w", unsent), err)
	case unsent != nil:
		err = fmt.Errorf("commitaudit: closed before the collector took the last evidence: %w", unsent)
	case err != nil:
		err = fmt.Errorf("commitaudit: closing the journal: %w", err)
	default:
		return nil
	}
	r.sender.onError(err)
	return err
}

// seal queues everything that is left, then the close span. It reports whether it was the first to.
func (r *Recorder) seal() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed.Swap(true) {
		return false
	}
	// Not just the open ones: a Done that is under way may not have listed its partition yet.
	for _, p := range r.partitions.Range {
		p.(*partition).flush()
	}
	r.queue.unhold(schema.Unknown)
	for commit := range r.inFlight {
		commit.settle(Always(schema.Unknown))
	}
	last := r.now()
	for _, p := range r.partitions.Range {
		last = max(last, p.(*partition).stamp())
	}
	r.queue.pushLast(span{op: opClose, start: last, end: last})
	return true
}
