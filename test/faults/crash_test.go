//go:build linux

package faults

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/must"
)

// uptime is mostly short. Now and then it spans a later checkpoint than the first, or a grace.
func (tr *trial) uptime(round int) {
	if round%10 == 9 {
		time.Sleep(grace)
	}
	tr.pause(2 * time.Second)
}

func TestServeIsKilled(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, "--data", t.TempDir())
	for round := range times(5, 100) {
		if round%5 == 3 {
			tr.pause(time.Second) // This kill may meet it while it starts.
		} else if tr.serve.Listens() {
			tr.uptime(round)
		}
		tr.serve.Kill()
		if round == 1 {
			time.Sleep(outage)
		}
		tr.serve.Launch()
	}
	tr.verify()
}

func TestEngineIsKilled(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, "--data", t.TempDir())
	for round := range times(2, 20) {
		tr.uptime(round)
		must.Succeed(t, syscall.Kill(tr.serve.engine(), syscall.SIGKILL))
		require.Positive(t, tr.serve.Wait(), "serve's exit code after the end of its engine")
		require.Contains(t, tr.serve.LatestLog(), "the embedded ClickHouse ended")
		tr.serve.Start()
	}
	tr.verify()
}

func TestServeIsTerminated(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, "--data", t.TempDir())
	for round := range times(2, 20) {
		tr.uptime(round)
		tr.serve.Stop()
		tr.serve.Start()
	}
	tr.verify()
}
