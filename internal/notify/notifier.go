// Package notify sends alerts and scheduled reports. It works from the store alone,
// so any one of several processes can do it, wherever the analysis runs.
package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/internal/wait"
	"github.com/commitaudit/commitaudit/schema"
)

// finishTimeout is how long a delivery under way may take once the process is stopping. One cut off is repeated.
const finishTimeout = 3 * time.Second

// Notifier serves some receivers.
type Notifier struct {
	log      *slog.Logger
	couriers []*courier
	sending  atomic.Bool
	// open holds the open findings, worst first. They are replaced, and never changed.
	open atomic.Pointer[[]schema.Finding]

	now func() time.Time
	// poll is the time between two looks at the store, and retry the first wait after a failure.
	poll, retry time.Duration
	// settle lets the partitions of one fault gather before it is told.
	settle time.Duration
}

// New reads each receiver's secrets once, so that a missing one shows at the start.
func New(receivers []config.Receiver, log *slog.Logger) (*Notifier, error) {
	n := &Notifier{log: log, now: time.Now, poll: time.Second, retry: time.Second, settle: 1500 * time.Millisecond}
	for _, receiver := range receivers {
		sender := senderFor(receiver)
		if err := sender.check(); err != nil {
			return nil, fmt.Errorf("receiver %q: %w", receiver.Name, err)
		}
		n.couriers = append(n.couriers, &courier{Notifier: n, Receiver: receiver, sender: sender})
	}
	return n, nil
}

// Counts counts one receiver's messages in this process.
type Counts struct {
	Receiver                       string
	Sent, Failed, Dropped, Waiting int64
}

// Status says whether this process is the one that sends, and how that has gone.
func (n *Notifier) Status() (sending bool, counts []Counts) {
	for _, c := range n.couriers {
		counts = append(counts, Counts{c.Name, c.sent.Load(), c.failed.Load(), c.dropped.Load(), c.waiting.Load()})
	}
	return n.sending.Load(), counts
}

// Run sends until ctx ends, taking turns with other processes. After an error it starts again from what is stored.
func (n *Notifier) Run(ctx context.Context, db *store.Store) {
	var logged string
	for len(n.couriers) > 0 && ctx.Err() == nil {
		err := n.lead(ctx, db)
		if worked := n.open.Swap(nil) != nil; worked {
			logged = ""
		}
		if errors.Is(err, store.ErrLocked) {
			err = errors.New("another process sends them")
		}
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			n.log.Warn("notifications are waiting", "reason", err)
		}
		wait.For(ctx, 2*n.poll)
	}
}

func (n *Notifier) lead(stopping context.Context, db *store.Store) error {
	held, release, err := db.LockNotifications(context.WithoutCancel(stopping))
	if err != nil {
		return err
	}
	defer release()
	held, abandon := context.WithCancel(held)
	defer abandon()
	defer context.AfterFunc(stopping, func() { time.AfterFunc(finishTimeout, abandon) })()
	defer n.sending.Store(false)

	group, work := errgroup.WithContext(held)
	// Between two steps, the end of either context stops the work.
	running, stop := context.WithCancel(work)
	defer stop()
	defer context.AfterFunc(stopping, stop)()
	group.Go(func() error { return n.follow(running, db) })
	for _, c := range n.couriers {
		group.Go(func() error { return c.run(running, work, db) })
	}
	err = group.Wait()
	return errors.Join(context.Cause(held), err)
}

// follow reads the open findings whenever they have changed. An idle store answers one small query a second.
func (n *Notifier) follow(ctx context.Context, db *store.Store) error {
	var known string
	for delay := time.Duration(0); wait.For(ctx, delay); {
		began := time.Now()
		version, err := db.FindingsVersion(ctx)
		if err == nil && version != known {
			var open []schema.Finding
			if open, err = db.Findings(ctx, store.Filter{States: []string{string(schema.Open)}}); err == nil {
				known = version
				n.open.Store(&open)
			}
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
		n.sending.Store(true)
		// Very many findings are read less often, so that they take a fraction of one core.
		delay = min(max(n.poll, 4*time.Since(began)), 5*n.poll)
	}
	return nil
}
