package rig

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/test/must"
)

// Process is a program that runs until it is told to end, or until the test does.
type Process struct {
	Cmd   *exec.Cmd
	t     testing.TB
	ended chan struct{}
	log   *log
}

// log gathers a program's standard error.
type log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *log) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(text)
}

func (l *log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Start starts a program. If the test fails, it shows the last lines of the program's log.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, log: new(log)}
	t.Cleanup(p.close)
	p.start(cmd)
	return p
}

func (p *Process) start(cmd *exec.Cmd) {
	p.t.Helper()
	cmd.Stderr, cmd.Cancel, cmd.SysProcAttr = p.log, nil, attributes()
	must.Succeed(p.t, cmd.Start())
	ended := make(chan struct{})
	p.Cmd, p.ended = cmd, ended
	go func() {
		defer close(ended)
		_ = cmd.Wait() // ProcessState tells how it ended.
	}()
}

// close asks first, so that no engine still writes while its folder is removed.
func (p *Process) close() {
	if p.Cmd == nil {
		return
	}
	_ = p.Cmd.Process.Signal(syscall.SIGCONT)
	p.End(syscall.SIGTERM)
	p.showLogIfFailed()
}

func (p *Process) showLogIfFailed() {
	if p.t.Failed() {
		lines := slices.DeleteFunc(strings.Split(p.Log(), "\n"), func(line string) bool { return strings.Contains(line, "msg=finding ") })
		p.t.Logf("the log of %q ends, without any findings:\n%s", p.Cmd.Args[1:], strings.Join(lines[max(0, len(lines)-25):], "\n"))
	}
}

// Log is all that the program has logged so far.
func (p *Process) Log() string { return p.log.String() }

// AwaitLog returns once the log holds this text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Await(p.t, "a line in the log", func() string { return Unless(strings.Contains(p.Log(), text), text) })
}

func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait returns the exit code, which is -1 after a kill. It kills a program that outlasts its patience.
func (p *Process) Wait() int {
	process := p.Cmd.Process
	defer time.AfterFunc(*Patience, func() { _ = process.Kill() }).Stop()
	<-p.ended
	return p.Cmd.ProcessState.ExitCode()
}

// End sends a signal, and returns the exit code.
func (p *Process) End(signal os.Signal) int {
	_ = p.Cmd.Process.Signal(signal) // It may have ended by itself.
	return p.Wait()
}

// Stop requires an orderly end.
func (p *Process) Stop() {
	p.t.Helper()
	if code := p.End(syscall.SIGTERM); code != 0 {
		p.t.Fatalf("%q answered SIGTERM with the exit code %d", p.Cmd.Args[1:], code)
	}
}

// Kill requires that the program still ran.
func (p *Process) Kill() {
	p.t.Helper()
	if code := p.End(syscall.SIGKILL); code != -1 {
		p.t.Fatalf("%q had ended by itself, with the code %d", p.Cmd.Args[1:], code)
	}
}
