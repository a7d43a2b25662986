package rig

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/commitaudit/commitaudit/test/must"
)

// lasting is a test whose processes and folders stay until the last test has ended.
type lasting struct{ testing.TB }

// lastCleanups are run by Main.
var lastCleanups []func()

var sharing sync.Mutex

func (lasting) Cleanup(f func())         { lastCleanups = append(lastCleanups, f) }
func (lasting) Context() context.Context { return context.Background() }
func (lasting) Failed() bool             { return false }

func (l lasting) TempDir() string {
	dir, err := os.MkdirTemp("", "commitaudit-test-")
	must.Succeed(l, err)
	l.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Shared gives every test the serve that start returned for the first. None of them may stop it.
func Shared(start func(testing.TB) *Serve) func(testing.TB) *Serve {
	var first *Serve
	return func(t testing.TB) *Serve {
		t.Helper()
		sharing.Lock()
		defer sharing.Unlock()
		if first == nil {
			first = start(lasting{t})
		}
		s := *first
		s.t = t
		t.Cleanup(s.showLogIfFailed)
		return &s
	}
}
