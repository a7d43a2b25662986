//go:build compat

package fanout

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/test/must"
)

// patience bounds every wait. A first run of serve fetches its engine.
const patience = 2 * time.Minute

// eventually waits until there is no complaint.
func eventually(t *testing.T, complaint func() string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		if last := complaint(); last == "" {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(last)
		}
	}
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// command has none of the developer's settings.
func command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "COMMITAUDIT_") && !strings.HasPrefix(variable, "COMMITAUDIT_ENGINE_LIBRARY=")
	})
	return cmd
}

func output(t *testing.T, dir, program string, args ...string) []byte {
	t.Helper()
	cmd := command(dir, program, args...)
	cmd.Stderr = t.Output()
	text, err := cmd.Output()
	must.Succeed(t, err)
	return text
}

func build(t *testing.T, source, into string) string {
	binary := filepath.Join(into, filepath.Base(source))
	output(t, source, "go", "build", "-tags", "compat", "-o", binary, ".")
	return binary
}

type process struct{ *exec.Cmd }

// start returns once the program has logged that it is ready.
func start(t *testing.T, dir, ready, program string, args ...string) *process {
	t.Helper()
	log, err := os.CreateTemp(dir, "*.log")
	must.Succeed(t, err)
	defer log.Close()
	p := &process{command(dir, program, args...)}
	p.Stderr = log
	must.Succeed(t, p.Start())
	t.Cleanup(p.stop)
	eventually(t, func() string {
		text, err := os.ReadFile(log.Name())
		must.Succeed(t, err)
		if strings.Contains(string(text), ready) {
			return ""
		}
		return program + " is not ready:\n" + string(text)
	})
	return p
}

func (p *process) stop() { p.end(syscall.SIGTERM) }
func (p *process) kill() { p.end(syscall.SIGKILL) }

// end does nothing to a process that has ended.
func (p *process) end(signal os.Signal) {
	_ = p.Process.Signal(signal)
	_ = p.Wait()
}
