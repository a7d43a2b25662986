package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// holderVariable holds a DSN, and turns the test binary into a process that keeps that store's lock.
const holderVariable = "_COMMITAUDIT_TEST_LOCK_HOLDER"

func holdLock(dsn string) {
	s, err := Open(context.Background(), dsn)
	if err == nil {
		_, _, err = s.Lock(context.Background())
	}
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func awaitLock(t *testing.T, s *Store) (held context.Context, release func()) {
	t.Helper()
	kafkatest.Eventually(t, "the lock", func() bool {
		var err error
		if held, release, err = s.Lock(t.Context()); !errors.Is(err, ErrLocked) {
			must.Succeed(t, err)
		}
		return err == nil
	})
	t.Cleanup(release)
	return held, release
}

func requireLocked(t *testing.T, s *Store) {
	t.Helper()
	_, _, err := s.Lock(t.Context())
	require.ErrorIs(t, err, ErrLocked)
}

func TestEachStoreHasOneLock(t *testing.T) {
	t.Parallel()
	dsn := enginetest.DSN(t)
	first, second := connect(t, dsn), connect(t, dsn)
	held, release := awaitLock(t, first)
	requireLocked(t, first)
	requireLocked(t, second)
	awaitLock(t, connect(t, enginetest.DSN(t)))
	release()
	assert.Error(t, held.Err(), "the context outlived the lock")
	awaitLock(t, second)
}

func TestLockOutlastsTheReadTimeout(t *testing.T) {
	t.Parallel()
	dsn := enginetest.DSN(t)
	held, _ := awaitLock(t, connect(t, dsn+"?read_timeout=2s"))
	select {
	case <-held.Done():
		t.Fatal(context.Cause(held))
	case <-time.After(3 * time.Second):
	}
	requireLocked(t, connect(t, dsn))
}

func TestHolderHearsThatItLostTheLock(t *testing.T) {
	t.Parallel()
	s := connect(t, enginetest.DSN(t))
	held, _ := awaitLock(t, s)
	execute(t, s, "KILL QUERY WHERE query_id = 'commitaudit-analysis-"+s.options.Auth.Database+"' FORMAT Null")
	kafkatest.Eventually(t, "the context to end", func() bool { return held.Err() != nil })
	assert.ErrorContains(t, context.Cause(held), "lost the analysis lock")
}

func TestAKilledHolderFreesTheLock(t *testing.T) {
	t.Parallel()
	dsn := enginetest.DSN(t)
	self, err := os.Executable()
	must.Succeed(t, err)
	holder := exec.CommandContext(t.Context(), self)
	holder.Env = []string{holderVariable + "=" + dsn}
	_, err = holder.StdinPipe()
	must.Succeed(t, err)
	out := must.Get(holder.StdoutPipe())
	must.Succeed(t, holder.Start())
	answer, _ := bufio.NewReader(out).ReadString('\n')
	require.Equal(t, "<nil>\n", answer, "what the holder says")
	s := connect(t, dsn)
	requireLocked(t, s)
	must.Succeed(t, holder.Process.Kill())
	_ = holder.Wait()
	awaitLock(t, s)
}
