package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/internal/wait"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// outboxLife outlasts a weekend. It and outboxSize bound what a dead receiver is owed on one subject.
	outboxLife = 72 * time.Hour
	outboxSize = 20
	// longestRetry is in units of the first wait.
	longestRetry = 60
)

// courier serves one receiver, so that no other waits for it.
type courier struct {
	*Notifier
	config.Receiver
	sender                         sender
	sent, failed, dropped, waiting atomic.Int64

	// The rest belongs to one turn with the lock.
	db      *store.Store
	threads map[string]*thread
	unsaved map[string]bool
	// faults are the routed ones among seen, by subject.
	seen   *[]schema.Finding
	faults map[string]*fault
	// restUntil spares a receiver that has just failed.
	restUntil, refreshAt time.Time
	logged               string
}

// thread is the messages on one subject: an alert or a scheduled report. They are delivered in order.
type thread struct {
	Told     *told      `json:"told,omitempty"`
	Schedule *covered   `json:"schedule,omitempty"`
	Outbox   []*Message `json:"outbox,omitempty"`

	dueSince, retryAt time.Time
	waits             backoff.BackOff
}

// run stores each message before it sends it, so that none is lost. One whose delivery could not be stored is sent again.
func (c *courier) run(running, ctx context.Context, db *store.Store) error {
	defer c.waiting.Store(0)
	if err := c.resume(ctx, db); err != nil {
		return err
	}
	for delay := time.Duration(0); wait.For(running, delay); {
		if err := c.planAlerts(ctx); err != nil {
			return err
		}
		c.planReports(ctx)
		if err := c.save(ctx); err != nil {
			return err
		}
		delay = c.poll / 4
		if c.deliver(ctx) {
			delay = 0
		}
		if err := c.save(ctx); err != nil {
			return err
		}
		c.refresh(ctx)
	}
	return nil
}

func (c *courier) resume(ctx context.Context, db *store.Store) error {
	c.db, c.threads, c.unsaved, c.seen, c.refreshAt = db, map[string]*thread{}, map[string]bool{}, nil, time.Time{}
	states, err := db.Notifications(ctx, c.Name)
	for subject, state := range states {
		if err := json.Unmarshal(state, c.thread(subject)); err != nil {
			return fmt.Errorf("the saved state of %s: %w", subject, err)
		}
	}
	return err
}

func (c *courier) thread(subject string) *thread {
	if c.threads[subject] == nil {
		waits := backoff.NewExponentialBackOff()
		waits.InitialInterval, waits.MaxInterval = c.retry, longestRetry*c.retry
		c.threads[subject] = &thread{waits: waits}
	}
	return c.threads[subject]
}

func (c *courier) post(subject string, m *Message) {
	m.At = c.now().UTC()
	m.ID = fmt.Sprintf("%016x", schema.Hash(c.Name, subject, string(m.Event), fmt.Sprint(m.At.UnixNano())))
	t := c.thread(subject)
	t.Outbox, t.dueSince, c.unsaved[subject] = append(t.Outbox, m), time.Time{}, true
}

func (c *courier) save(ctx context.Context) (err error) {
	states := map[string][]byte{}
	for subject := range c.unsaved {
		if t := c.threads[subject]; t.Told == nil && t.Schedule == nil && len(t.Outbox) == 0 {
			states[subject] = nil
			delete(c.threads, subject)
		} else if states[subject], err = json.Marshal(t); err != nil {
			return err
		}
	}
	clear(c.unsaved)
	if err := c.db.SaveNotifications(ctx, c.Name, states); err != nil {
		return err
	}
	waiting := 0
	for _, t := range c.threads {
		waiting += len(t.Outbox)
	}
	c.waiting.Store(int64(waiting))
	return nil
}

// deliver tries one message. Those that have failed go last, so that one which is always refused holds up no other subject.
func (c *courier) deliver(ctx context.Context) (delivered bool) {
	now, due := c.now(), map[string]*thread{}
	for subject, t := range c.threads {
		for len(t.Outbox) > outboxSize || (len(t.Outbox) > 0 && now.Sub(t.Outbox[0].At) > outboxLife) {
			c.log.Error("gave up on a message", "receiver", c.Name, "title", t.Outbox[0].title())
			c.dropped.Add(1)
			t.Outbox, c.unsaved[subject] = t.Outbox[1:], true
		}
		if len(t.Outbox) > 0 && !now.Before(t.retryAt) {
			due[subject] = t
		}
	}
	if len(due) == 0 || now.Before(c.restUntil) {
		return false
	}
	subject := slices.MinFunc(slices.Collect(maps.Keys(due)), func(a, b string) int {
		x, y := due[a].Outbox[0], due[b].Outbox[0]
		return cmp.Or(due[a].retryAt.Compare(due[b].retryAt), y.urgency()-x.urgency(), x.At.Compare(y.At))
	})
	t := due[subject]
	if !c.succeeded(c.sender.send(ctx, t.Outbox[0])) {
		t.retryAt = c.now().Add(t.waits.NextBackOff())
		return false
	}
	c.log.Info("notified", "receiver", c.Name, "title", t.Outbox[0].title())
	c.sent.Add(1)
	t.waits.Reset()
	t.Outbox, t.retryAt, c.unsaved[subject] = t.Outbox[1:], time.Time{}, true
	return true
}

func (c *courier) succeeded(err error) bool {
	if err == nil {
		c.logged = ""
		return true
	}
	c.failed.Add(1)
	rest := c.retry
	if refusal, ok := errors.AsType[*refusal](err); ok {
		rest = max(rest, refusal.retryAfter)
	}
	c.restUntil = c.now().Add(rest)
	if err.Error() != c.logged {
		c.logged = err.Error()
		c.log.Warn("could not notify, and will try again", "receiver", c.Name, "error", err)
	}
	return false
}

// refresh repeats the firing alerts to an Alertmanager, which forgets them when they lapse or it restarts.
func (c *courier) refresh(ctx context.Context) {
	manager, is := c.sender.(alertmanager)
	if now := c.now(); !is || now.Before(c.refreshAt) || now.Before(c.restUntil) || c.seen == nil {
		return
	}
	var firing []Alert
	for subject, t := range c.threads {
		if f := c.faults[subject]; f != nil && t.Told != nil && len(t.Outbox) == 0 {
			// The severity is a label, so only a message may change it.
			alert := f.Alert
			alert.Severity, alert.Since = t.Told.Alert.Severity, t.Told.Alert.Since
			firing = append(firing, alert)
		}
	}
	c.refreshAt = c.now().Add(refreshInterval)
	if len(firing) > 0 {
		c.succeeded(manager.refresh(ctx, firing))
	}
}
