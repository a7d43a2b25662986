package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// process is a consumer that was started.
type process struct {
	t            *testing.T
	name, ledger string
	cmd          *exec.Cmd
	stdin        io.Closer
}

func (s *scenario) start(c consumer) *process {
	t := s.t
	t.Helper()
	c.Brokers, c.Group, c.Topic = kafkatest.Brokers(t), s.group, s.topic
	c.Name, c.Ledger = fmt.Sprint("worker-", len(s.processes)+1), filepath.Join(t.TempDir(), "ledger")
	c.Endpoint = cmp.Or(c.Endpoint, s.serve.Endpoint())
	settings, err := json.Marshal(c)
	must.Succeed(t, err)
	must.Succeed(t, os.WriteFile(c.Ledger, nil, 0o600))
	self, err := os.Executable()
	must.Succeed(t, err)

	p := &process{t: t, name: c.Name, ledger: c.Ledger, cmd: exec.CommandContext(t.Context(), self)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), consumerVariable+"="+string(settings)), t.Output()
	p.stdin, err = p.cmd.StdinPipe()
	must.Succeed(t, err)
	must.Succeed(t, p.cmd.Start())
	t.Cleanup(func() { _ = p.cmd.Wait() }) // The end of the test's context kills one that still runs.
	s.processes = append(s.processes, p)
	return p
}

func (p *process) effects() []effect {
	p.t.Helper()
	text, err := os.ReadFile(p.ledger)
	must.Succeed(p.t, err)
	var effects []effect
	// The last line may still be under way.
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var e effect
		must.Succeed(p.t, json.Unmarshal(line, &e))
		effects = append(effects, e)
	}
	return effects
}

func (p *process) awaitEffects(n int) {
	p.t.Helper()
	kafkatest.Eventually(p.t, fmt.Sprintf("%s to process %d records", p.name, n), func() bool { return len(p.effects()) >= n })
}

// stop lets the consumer finish its batch and close.
func (p *process) stop() {
	p.t.Helper()
	must.Succeed(p.t, p.stdin.Close())
	must.Succeed(p.t, p.cmd.Wait())
}

func (p *process) kill() {
	p.t.Helper()
	must.Succeed(p.t, p.cmd.Process.Signal(syscall.SIGKILL))
	p.awaitKill()
}

func (p *process) awaitKill() {
	p.t.Helper()
	giveUp := time.AfterFunc(*rig.Patience, func() { _ = p.cmd.Process.Signal(syscall.SIGTERM) })
	defer giveUp.Stop()
	if err := p.cmd.Wait(); p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		p.t.Fatalf("%s ended before it was killed: %v", p.name, err)
	}
}
