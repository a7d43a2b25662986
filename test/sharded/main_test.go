package sharded

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/test/must"
)

const (
	patience         = 90 * time.Second
	passwordVariable = "SHARDED_TEST_PASSWORD"
)

func TestMain(m *testing.M) {
	engine.RunIfChild()
	// The tests mostly wait. A -parallel on the command line still wins.
	_ = flag.Set("test.parallel", "4")
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	// Beside the test binary, so that go test removes it.
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if output, err := exec.Command("go", "build", "-o", self+".bin", "../../cmd/commitaudit").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build commitaudit: %w\n%s", err, output)
	}
	return self + ".bin", nil
})

// await polls until problem returns "".
func await(t *testing.T, what string, problem func() string) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for last := problem(); last != ""; last = problem() {
		if time.Sleep(200 * time.Millisecond); time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %.3000s", what, last)
		}
	}
}

func differs[T comparable](got, want T) string {
	if got == want {
		return ""
	}
	a, b := strings.Split(fmt.Sprint(got), "\n"), strings.Split(fmt.Sprint(want), "\n")
	for len(a) > 1 && len(b) > 1 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	return fmt.Sprintf("\n got %.700q\nwant %.700q", a[:min(len(a), 3)], b[:min(len(b), 3)])
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if difference := differs(got, want); difference != "" {
		t.Errorf("%s:%s", what, difference)
	}
}

func lacks(text, part string) string {
	if strings.Contains(text, part) {
		return ""
	}
	return fmt.Sprintf("no %q in\n%s", part, text)
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if problem := lacks(text, part); problem != "" {
		t.Errorf("%.3000s", problem)
	}
}

func write(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	must.Succeed(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

// user runs the program on one store.
type user struct {
	t   *testing.T
	dsn string
}

func (u user) command(args ...string) *exec.Cmd {
	u.t.Helper()
	binary, err := build()
	must.Succeed(u.t, err)
	ctx, cancel := context.WithTimeout(u.t.Context(), 4*patience)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = []string{"HOME=" + u.t.TempDir(), passwordVariable + "=" + password, "COMMITAUDIT_CLICKHOUSE=" + u.dsn}
	return cmd
}

func (u user) try(args ...string) (stdout, stderr string, err error) {
	var out, notes strings.Builder
	cmd := u.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &notes
	err = cmd.Run()
	return out.String(), notes.String(), err
}

func (u user) ok(args ...string) string {
	u.t.Helper()
	stdout, stderr, err := u.try(args...)
	if err != nil {
		u.t.Fatalf("%q: %v\n%.2000s", args, err, stderr)
	}
	return stdout
}

// fails runs a command that has to print no result, and an error that holds want.
func (u user) fails(want string, args ...string) {
	u.t.Helper()
	stdout, stderr, err := u.try(args...)
	if err == nil || stdout != "" || !strings.Contains(stderr, want) || strings.Contains(stderr, password) {
		u.t.Errorf("%q: want an error with %q; got %v\n%.2000s\n%.500s", args, want, err, stderr, stdout)
	}
}

func (u user) audit(args ...string) (result render.Audit) {
	u.t.Helper()
	must.Succeed(u.t, json.Unmarshal([]byte(u.ok(append(args, "--format", "json")...)), &result))
	return result
}

// service is a running `commitaudit serve`.
type service struct {
	t             *testing.T
	cmd           *exec.Cmd
	logFile       string
	otlp, address string
}

var listening = regexp.MustCompile(`listening (?:otlp-grpc=\S+ otlp-http=(\S+) )?http=(\S+)\n`)

func (u user) launch(flags ...string) *service {
	t := u.t
	t.Helper()
	s := &service{t: t, logFile: write(t, "")}
	log, err := os.Create(s.logFile)
	must.Succeed(t, err)
	defer log.Close()
	s.cmd = u.command(append([]string{"serve", "--otlp-grpc", "127.0.0.1:0", "--otlp-http", "127.0.0.1:0", "--http", "127.0.0.1:0"}, flags...)...)
	s.cmd.Stderr = log
	must.Succeed(t, s.cmd.Start())
	t.Cleanup(func() {
		_ = s.cmd.Wait() // The end of the test's context kills one that still runs.
		if log := s.log(); t.Failed() {
			t.Logf("the log of serve %q ends:\n%s", flags, log[max(0, len(log)-700):])
		}
	})
	return s
}

func (s *service) ready() *service {
	s.t.Helper()
	return s.probed("200 ")
}

// probed waits until /readyz has this in its answer.
func (s *service) probed(want string) *service {
	s.t.Helper()
	await(s.t, "serve's readiness", func() string {
		addresses := listening.FindStringSubmatch(s.log())
		if addresses == nil {
			if strings.Contains(s.log(), "commitaudit: ") {
				s.t.Fatal("serve did not start")
			}
			return "it does not listen"
		}
		s.otlp, s.address = addresses[1], addresses[2]
		return lacks(s.get("/readyz"), want)
	})
	return s
}

func (u user) serve(flags ...string) *service {
	u.t.Helper()
	return u.launch(flags...).ready()
}

func (s *service) log() string {
	text, err := os.ReadFile(s.logFile)
	must.Succeed(s.t, err)
	return string(text)
}

// get returns the status and the body.
func (s *service) get(path string) string {
	s.t.Helper()
	response, err := http.Get("http://" + s.address + path)
	must.Succeed(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must.Succeed(s.t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: senders}}

func post(address string, body []byte) error {
	response, err := client.Post("http://"+address+"/v1/traces", "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d: %s", response.StatusCode, answer)
	}
	return nil
}

func (s *service) stop() {
	s.t.Helper()
	must.Succeed(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
	must.Succeed(s.t, s.cmd.Wait())
}

func (s *service) kill() {
	s.t.Helper()
	must.Succeed(s.t, s.cmd.Process.Kill())
	_ = s.cmd.Wait()
}
