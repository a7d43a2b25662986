// Package audit runs the analyzers over a store: each pass reads what is new,
// joins the offsets that it touches, and publishes the findings that changed.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	passInterval = 500 * time.Millisecond
	closeTimeout = 5 * time.Second
)

// Loop analyzes one store. Any number of processes may run one; they take turns.
type Loop struct {
	Store *store.Store
	// Config's retention is taken from the store.
	Config analyzers.Config
	Log    *slog.Logger
	// Published, if set, hears of the findings that a pass has stored.
	Published func([]schema.Finding)
	// Ask, if set, hears after each pass what the broker watcher should read.
	Ask func([]schema.Question)
	// Passed, if set, hears how each pass ended. Waiting for another process's turn is no error.
	Passed func(error)
}

// Run analyzes until ctx ends. After an error it starts again from the last checkpoint.
func (l *Loop) Run(ctx context.Context) {
	var logged string
	for ctx.Err() == nil {
		err := l.lead(ctx, func(filled <-chan struct{}) bool { logged = ""; return pause(ctx, filled) })
		if errors.Is(err, store.ErrLocked) {
			l.passed(nil)
		} else if ctx.Err() == nil {
			l.passed(err)
		}
		if err != nil && ctx.Err() == nil {
			if reason, _, _ := strings.Cut(err.Error(), "\n"); reason != logged {
				logged = reason
				l.Log.Warn("analysis is waiting", "reason", err)
			}
		}
		pause(ctx, nil)
	}
}

// CatchUp returns once everything stored so far has been judged, here or by the process whose turn it is.
func (l *Loop) CatchUp(ctx context.Context) error {
	stored, err := l.Store.Now(ctx)
	for err == nil {
		if err = l.lead(ctx, func(<-chan struct{}) bool { return false }); !errors.Is(err, store.ErrLocked) {
			break
		}
		var cursor store.Cursor
		if cursor, err = l.Store.Cursor(ctx); cursor.At.After(stored) {
			break
		}
		if !pause(ctx, nil) {
			return ctx.Err()
		}
	}
	return err
}

// lead takes the lock and makes passes. Each time the inbox is empty, it goes on if again says so.
func (l *Loop) lead(ctx context.Context, again func(filled <-chan struct{}) bool) (err error) {
	// The lock outlasts ctx by the last checkpoint.
	held, release, err := l.Store.Lock(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	defer release()
	// A fault in the analysis must not stop the receivers: their evidence waits for the fix.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("the analysis has a bug: %v\n%s", fault, debug.Stack())
		}
	}()
	work, stop := context.WithCancel(held)
	defer stop()
	// A pass that is cut short cannot be saved, so the one under way gets time to end.
	defer context.AfterFunc(ctx, func() { time.AfterFunc(closeTimeout, stop) })()

	s, err := l.resume(work)
	if err != nil {
		return errors.Join(context.Cause(held), err)
	}
	defer s.inbox.Close()
	for more := true; err == nil && (more || again(s.inbox.Filled())); {
		if more, err = s.pass(work); err == nil {
			l.passed(nil)
		}
		if more {
			err = cmp.Or(err, ctx.Err())
		}
	}
	if err != nil {
		return errors.Join(context.Cause(held), err)
	}
	last, cancel := context.WithTimeout(held, closeTimeout)
	defer cancel()
	return s.checkpoint(last)
}

func (l *Loop) passed(err error) {
	if l.Passed != nil {
		l.Passed(err)
	}
}

func pause(ctx context.Context, early <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-early:
		return true
	case <-time.After(passInterval):
		return true
	}
}
