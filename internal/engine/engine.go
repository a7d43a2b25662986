// Package engine runs ClickHouse for users who have no server of their own.
//
// The engine is the libchdb library, hosted by a child process of this same
// program. It speaks the native protocol on loopback, so the store reaches it
// by DSN like any other server.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// pollInterval is how often a wait looks at the disk again.
const pollInterval = 10 * time.Millisecond

// ErrShared is returned to a second long-lived owner of one data folder.
var ErrShared = errors.New("another commitaudit serve is using this data folder")

// Options say where and how to open the engine.
type Options struct {
	// Dir is the data folder. The engine keeps to a private folder inside it.
	Dir string
	// Share marks a long-lived owner, whose engine other commands may attach to.
	Share bool
	// Progress takes the download bar and notes about waiting. It may be nil.
	Progress io.Writer
	// Overrides is XML that is merged into the server's configuration, and UserOverrides into that of
	// its accounts. Tests make clusters with them.
	Overrides, UserOverrides string
}

// Engine is a running ClickHouse, either owned or attached to.
type Engine struct {
	endpoint endpoint
	done     <-chan struct{}
	close    func() error
}

// Open starts the engine on a data folder. Without Share, it attaches to a
// shared engine that already runs there. While a short-lived owner has the
// folder, it waits. The context bounds the opening, not the engine's life.
func Open(ctx context.Context, o Options) (_ *Engine, err error) {
	if isChild() {
		return nil, errors.New("engine.RunIfChild must be called first in main or TestMain")
	}
	if o.Progress == nil {
		o.Progress = io.Discard
	}
	dir, err := makeFolder(o.Dir)
	if err != nil {
		return nil, err
	}
	share, owner := flock.New(dir.path(shareLock)), flock.New(dir.path(ownerLock))
	unlock := func() error { return errors.Join(owner.Unlock(), share.Unlock()) }
	defer func() {
		if err != nil {
			err = errors.Join(err, unlock())
		}
	}()

	if o.Share {
		first, err := share.TryLock()
		if err != nil {
			return nil, err
		}
		if !first {
			return nil, fmt.Errorf("%s: %w: stop it, or choose another --data", o.Dir, ErrShared)
		}
	}
	var attached *Engine
	err = await(ctx, o.Progress, "another command to finish with "+o.Dir, func() (bool, error) {
		if owned, err := owner.TryLock(); owned || err != nil || o.Share {
			return owned, err
		}
		attached = attach(ctx, dir)
		return attached != nil, nil
	})
	if err != nil || attached != nil {
		return attached, err
	}
	return own(ctx, dir, o, unlock)
}

// attach returns nil unless a shared engine answers in dir.
func attach(ctx context.Context, dir folder) *Engine {
	at, err := dir.readEndpoint()
	if err != nil || at.answers(ctx) != nil {
		return nil
	}
	return &Engine{endpoint: at, close: func() error { return nil }}
}

// own starts an engine in a folder whose owner lock is held.
func own(ctx context.Context, dir folder, o Options, unlock func() error) (*Engine, error) {
	if err := dir.remove(endpointFile); err != nil {
		return nil, err
	}
	library, err := findLibrary(ctx, o.Progress)
	if err != nil {
		return nil, fmt.Errorf("%w; or use your own ClickHouse server with --clickhouse", err)
	}
	child, at, err := start(ctx, dir.child(), library, o)
	if err != nil {
		return nil, err
	}
	if o.Share {
		if err := dir.writeEndpoint(at); err != nil {
			return nil, errors.Join(err, child.stop())
		}
	}
	return &Engine{endpoint: at, done: child.exited, close: sync.OnceValue(func() error {
		return errors.Join(dir.remove(endpointFile), child.stop(), unlock())
	})}, nil
}

// DSN reaches the commitaudit database with full rights.
func (e *Engine) DSN() string { return e.endpoint.dsn(writer, e.endpoint.WriterPassword) }

// ReadOnlyDSN reaches the same database as a user who can only select from it.
func (e *Engine) ReadOnlyDSN() string { return e.endpoint.dsn(reader, e.endpoint.ReaderPassword) }

// Done is closed once an owned engine has ended, by a crash or by Close.
// For an attached engine it is never closed.
func (e *Engine) Done() <-chan struct{} { return e.done }

// Close stops an owned engine, cutting off the queries that still run, and
// frees its folder. If the engine had crashed, the error says how.
func (e *Engine) Close() error { return e.close() }

// await polls until ready, and tells the user what for once that takes long.
func await(ctx context.Context, progress io.Writer, what string, ready func() (bool, error)) error {
	note := time.After(3 * time.Second)
	for {
		if ok, err := ready(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		case <-note:
			fmt.Fprintf(progress, "Waiting for %s\n", what)
		case <-time.After(pollInterval):
		}
	}
}
