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
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// process is a consumer that was started.
type process struct {
	*rig.Process
	t            *testing.T
	name, ledger string
	stdin        io.Closer
}

func (s *scenario) start(c consumer) *process {
	t := s.t
	t.Helper()
	c.Brokers, c.Group, c.Topic = kafkatest.Brokers(t), s.group, s.topic
	c.Name, c.Ledger = fmt.Sprint("worker-", len(s.processes)+1), filepath.Join(t.TempDir(), "ledger")
	c.Endpoint = cmp.Or(c.Endpoint, s.serve.Endpoint())
	must.Succeed(t, os.WriteFile(c.Ledger, nil, 0o600))

	cmd := exec.Command(must.Get(os.Executable()))
	cmd.Env = append(os.Environ(), consumerVariable+"="+string(must.Get(json.Marshal(c))))
	stdin, err := cmd.StdinPipe()
	must.Succeed(t, err)
	p := &process{Process: rig.Start(t, cmd), t: t, name: c.Name, ledger: c.Ledger, stdin: stdin}
	s.processes = append(s.processes, p)
	return p
}

func (p *process) effects() []effect { return p.read(p.ledger) }

func (p *process) read(ledger string) (effects []effect) {
	p.t.Helper()
	text, err := os.ReadFile(ledger)
	must.Succeed(p.t, err)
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
	require.Zero(p.t, p.Wait(), "the exit code of %s", p.name)
}

// awaitKill is for a consumer that kills itself.
func (p *process) awaitKill() {
	p.t.Helper()
	kafkatest.Eventually(p.t, p.name+" to die", p.Ended)
	p.Kill()
}
