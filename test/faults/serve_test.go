//go:build linux

package faults

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// serve is a `commitaudit serve` that may be started many times. Its senders follow it to each new address.
type serve struct {
	t     *testing.T
	flags []string
	cmd   *exec.Cmd
	ended chan struct{}
	// doors is nil while nothing listens.
	doors atomic.Pointer[doors]

	mu  sync.Mutex
	log []string
}

func newServe(t *testing.T, flags ...string) *serve {
	s := &serve{t: t, flags: flags}
	t.Cleanup(func() {
		if s.cmd != nil {
			s.end(syscall.SIGTERM)
		}
		if t.Failed() {
			lines := slices.DeleteFunc(s.lines(), func(line string) bool { return strings.Contains(line, "msg=finding ") })
			t.Logf("the log of serve ends, without its findings:\n%s", strings.Join(lines[max(0, len(lines)-25):], "\n"))
		}
	})
	return s
}

var listening = regexp.MustCompile(`listening (?:otlp-grpc=(\S+) otlp-http=(\S+) )?http=(\S+)`)

// launch returns before serve listens.
func (s *serve) launch() {
	s.t.Helper()
	const anyPort = "127.0.0.1:0"
	cmd := exec.Command(*binary, slices.Concat([]string{"serve", "--grace", grace.String(), "--otlp-grpc", anyPort, "--otlp-http", anyPort, "--http", anyPort}, s.flags)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	log, err := cmd.StderrPipe()
	must.Succeed(s.t, err)
	must.Succeed(s.t, cmd.Start())
	ended := make(chan struct{})
	s.cmd, s.ended = cmd, ended
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			s.mu.Lock()
			s.log = append(s.log, lines.Text())
			s.mu.Unlock()
			if at := listening.FindStringSubmatch(lines.Text()); at != nil {
				open := newDoors(at[1], at[2], at[3])
				defer open.close()
				s.doors.Store(open)
			}
		}
		s.doors.Store(nil)
		_ = cmd.Wait() // ProcessState tells how it ended.
	}()
}

func (s *serve) start() {
	s.t.Helper()
	s.launch()
	if !s.listens() {
		s.t.Fatalf("serve did not start: %s", s.cmd.ProcessState)
	}
}

// listens waits until serve listens or has ended.
func (s *serve) listens() bool {
	s.t.Helper()
	eventually(s.t, func() string { return unless(s.doors.Load() != nil || s.hasEnded(), "serve does not listen") })
	return !s.hasEnded()
}

func (s *serve) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// end returns the exit code.
func (s *serve) end(signal syscall.Signal) int {
	_ = s.cmd.Process.Signal(signal) // It may have ended by itself.
	<-s.ended
	return s.cmd.ProcessState.ExitCode()
}

func (s *serve) stop() {
	s.t.Helper()
	if code := s.end(syscall.SIGTERM); code != 0 {
		s.t.Fatalf("serve answered SIGTERM with the exit code %d", code)
	}
}

func (s *serve) lines() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}

func (s *serve) logged(text string) bool { return mentions(s.lines(), text) }

func mentions(lines []string, text string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, text) })
}

var errDown = errors.New("serve is not running")

// audit is the API's answer about findings.
type audit struct {
	Findings []schema.Finding
	Coverage struct{ Streams []schema.Coverage }
}

// audit gathers every page of the findings that a query picks.
func (s *serve) audit(ctx context.Context, query string) (all audit, err error) {
	const limit = 1000
	for page := 1; len(all.Findings) == (page-1)*limit; page++ {
		var one audit
		if err := s.get(ctx, fmt.Sprintf("/api/v1/findings?limit=%d&page=%d&%s", limit, page, query), &one); err != nil {
			return all, err
		}
		all.Findings, all.Coverage = append(all.Findings, one.Findings...), one.Coverage
	}
	return all, nil
}

func (s *serve) get(ctx context.Context, path string, answer any) error {
	at := s.doors.Load()
	if at == nil {
		return errDown
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+at.pages+path, nil)
	if err != nil {
		return err
	}
	response, err := at.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s: %s", path, response.Status, text)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
