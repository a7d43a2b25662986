package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// grace is long enough for a loaded machine to export spans in.
const grace = "5s"

// serve is a `commitaudit serve` process and its store. It keeps its OTLP address across restarts.
type serve struct {
	dir, otlp, sampleInterval string
	// flags come last, and so replace the usual ones.
	flags   []string
	process *exec.Cmd
}

var (
	shared   serve
	sharedMu sync.Mutex
)

// sharedServe is for the tests that never stop it.
func sharedServe(t *testing.T) *serve {
	t.Helper()
	sharedMu.Lock()
	defer sharedMu.Unlock()
	if shared.process == nil {
		shared = serve{dir: scratch, sampleInterval: "500ms"}
		shared.start(t)
	}
	shared.showLogOnFailure(t)
	return &shared
}

func ownServe(t *testing.T, sampleInterval string, flags ...string) *serve {
	t.Helper()
	s := &serve{dir: t.TempDir(), sampleInterval: sampleInterval, flags: flags}
	s.showLogOnFailure(t)
	t.Cleanup(func() { must.Succeed(t, s.stop()) })
	s.start(t)
	return s
}

func (s *serve) start(t *testing.T) {
	t.Helper()
	process := command(t, "serve", "--data", s.dir, "--brokers", kafkatest.Brokers(t)[0], "--grace", grace, "--sample-interval", s.sampleInterval)
	if s.otlp == "" {
		s.otlp = freeAddress(t)
	}
	health := freeAddress(t)
	process.Args = slices.Concat(process.Args, []string{"--otlp-http", s.otlp, "--otlp-grpc", "127.0.0.1:0", "--http", health}, s.flags)
	log, err := os.OpenFile(s.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must.Succeed(t, err)
	defer log.Close()
	process.Stderr = log
	must.Succeed(t, process.Start())
	s.process = process
	kafkatest.Eventually(t, "serve to be ready", func() bool {
		response, err := http.Get("http://" + health + "/readyz")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
}

func (s *serve) stop() error {
	process := s.process
	if s.process = nil; process == nil {
		return nil
	}
	_ = process.Process.Signal(syscall.SIGTERM) // Wait tells how it ended.
	if err := process.Wait(); err != nil {
		return fmt.Errorf("serve: %w", err)
	}
	return nil
}

func (s *serve) restart(t *testing.T) {
	t.Helper()
	must.Succeed(t, s.stop())
	s.start(t)
}

func (s *serve) endpoint() string { return "http://" + s.otlp }

func (s *serve) logFile() string { return filepath.Join(s.dir, "serve.log") }

func (s *serve) showLogOnFailure(t *testing.T) {
	t.Cleanup(func() {
		if log, _ := os.ReadFile(s.logFile()); t.Failed() {
			t.Logf("the log of serve ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// ask runs a command on the store, and decodes its JSON into answer.
func (s *serve) ask(t *testing.T, answer any, args ...string) {
	t.Helper()
	decode(t, answer, append(args, "--data", s.dir)...)
}

func decode(t *testing.T, answer any, args ...string) {
	t.Helper()
	stdout, _ := output(t, command(t, append(args, "--format", "json")...))
	must.Succeed(t, json.Unmarshal([]byte(stdout), answer))
}

// report is the JSON of `findings` and `demo`.
type report struct {
	Findings []schema.Finding
	Coverage struct {
		Streams  []schema.Coverage
		Clusters []schema.WatchReport
	}
}

func (s *serve) findings(t *testing.T, group string, flags ...string) (r report) {
	t.Helper()
	s.ask(t, &r, append([]string{"findings", "--group", group}, flags...)...)
	return r
}

// records is the set that the findings of these kinds name.
func (r report) records(kinds ...schema.Kind) set {
	return r.recordsWhere(func(f schema.Finding) bool { return slices.Contains(kinds, f.Kind) })
}

func (r report) recordsWhere(picks func(schema.Finding) bool) set {
	all := set{}
	for _, f := range r.Findings {
		if picks(f) {
			all.add(f.Partition, f.Ranges)
		}
	}
	return all
}

func (r report) unverified() set {
	all := set{}
	for _, c := range r.Coverage.Streams {
		all.add(c.Partition, c.UnverifiedRanges)
	}
	return all
}

// requireOnly fails the test on a finding of any other kind.
func (r report) requireOnly(t *testing.T, kinds ...schema.Kind) {
	t.Helper()
	for _, f := range r.Findings {
		if !slices.Contains(kinds, f.Kind) {
			t.Errorf("unexpected finding: %+v", f)
		}
	}
}

// story is the JSON of `trace`.
type story struct {
	Verdict string
	Steps   []struct{ Op, Instance string }
}

// instances lists who took the steps of one kind.
func (s story) instances(op string) (names []string) {
	for _, step := range s.Steps {
		if step.Op == op {
			names = append(names, step.Instance)
		}
	}
	return names
}
