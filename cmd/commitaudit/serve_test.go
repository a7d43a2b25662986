package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/must"
)

// senders is how many requests a test has under way at once.
const senders = 400

// service is a running `commitaudit serve`.
type service struct {
	t                        *testing.T
	cmd                      *exec.Cmd
	client                   *http.Client
	logFile                  string
	otlpGRPC, otlpHTTP, http string
}

var (
	anyPorts  = []string{"serve", "--otlp-grpc", "127.0.0.1:0", "--otlp-http", "127.0.0.1:0", "--http", "127.0.0.1:0"}
	listening = regexp.MustCompile(`listening otlp-grpc=(\S+) otlp-http=(\S+) http=(\S+)\n`)
)

func serveWith(flags ...string) []string {
	return append(anyPorts[:len(anyPorts):len(anyPorts)], flags...)
}

// serve returns once the service is ready.
func (u user) serve(flags ...string) *service {
	t := u.t
	t.Helper()
	log, err := os.CreateTemp(u.dir, "serve-*.log")
	must.Succeed(t, err)
	defer log.Close()
	s := &service{t: t, cmd: u.command(serveWith(flags...)...), logFile: log.Name()}
	s.client, s.cmd.Stderr = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: senders}}, log
	t.Cleanup(s.client.CloseIdleConnections)
	must.Succeed(t, s.cmd.Start())
	t.Cleanup(func() {
		_ = s.cmd.Wait() // The end of the test's context kills one that still runs.
		if log := s.log(); t.Failed() {
			t.Logf("the log of serve ends:\n%s", log[max(0, len(log)-1500):])
		}
	})
	eventually(t, "serve to be ready", func() bool {
		if strings.Contains(s.log(), "commitaudit: ") {
			t.Fatal("serve did not start")
		}
		addresses := listening.FindStringSubmatch(s.log())
		if addresses != nil {
			s.otlpGRPC, s.otlpHTTP, s.http = addresses[1], addresses[2], addresses[3]
		}
		return addresses != nil && s.probe("/readyz") == http.StatusOK
	})
	return s
}

func (s *service) log() string {
	text, err := os.ReadFile(s.logFile)
	must.Succeed(s.t, err)
	return string(text)
}

func (s *service) probe(path string) int {
	response, err := http.Get("http://" + s.http + path)
	must.Succeed(s.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func (s *service) post(ctx context.Context, contentType string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.otlpHTTP+"/v1/traces", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", response.StatusCode)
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

func TestOtherCommandsWorkBesideServe(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data")
	s := u.serve("--grace", "1h")
	equal(t, "/healthz", s.probe("/healthz"), http.StatusOK)
	equal(t, "import", brief(u.audit("import", u.write("spans", losing("billing", noon)))), "billing lost 7-9")
	contains(t, u.ok("trace", "billing", "orders", "0", "8"), "Verdict: lost")
	u.fails("commitaudit: ", "sql", "DROP VIEW findings")
	u.fails("another commitaudit serve is using this data folder", serveWith()...)
	equal(t, "/readyz", s.probe("/readyz"), http.StatusOK)
	s.stop()
	contains(t, s.log(), "kind=lost", "msg=stopped")
	equal(t, "findings afterwards", brief(u.audit("findings")), "billing lost 7-9")
}

func TestServeRefusesBadSettingsBeforeItTouchesTheStore(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	defer taken.Close()
	for _, flag := range []string{"--otlp-grpc", "--otlp-http", "--http"} {
		contains(t, u.fails(flag+": ", serveWith(flag, taken.Addr().String())...), "address already in use")
		// To the system, an empty address means every interface.
		u.fails(flag+": ", serveWith(flag, "")...)
	}
	u.fails("1h or more", serveWith("--keep-evidence", "0s")...)
	equal(t, "a folder was made", u.has("data"), false)
}

func TestTheStoreRemembersItsRetention(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t))
	u.serve("--keep-evidence", "2d").stop()
	u.serve("--keep-findings", "1w").stop()
	contains(t, u.ok("sql", "SHOW CREATE TABLE evidence"), "+ 172800")
	contains(t, u.ok("sql", "SHOW CREATE TABLE finding_revisions"), "+ 604800")
}

func TestServeEndsWithAnErrorWhenItsEngineDies(t *testing.T) {
	s := newUser(t).serve("--data", "data")
	child, err := exec.Command("pgrep", "-P", strconv.Itoa(s.cmd.Process.Pid)).Output()
	must.Succeed(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(child)))
	must.Succeed(t, err)
	process, err := os.FindProcess(pid)
	must.Succeed(t, err)
	must.Succeed(t, process.Kill())
	_ = s.cmd.Wait()
	equal(t, "exit code", s.cmd.ProcessState.ExitCode(), exitError)
	contains(t, s.log(), "commitaudit: the embedded ClickHouse ended (signal: killed)")
}

func TestServeAcknowledgesNothingWhileTheUsersServerIsDown(t *testing.T) {
	u := newUser(t)
	server, err := engine.Open(t.Context(), engine.Options{Dir: t.TempDir()})
	must.Succeed(t, err)
	defer server.Close()
	s := u.serve("--clickhouse", server.DSN())
	request := []byte(newScript("g", noon).poll(0, 1).String())
	must.Succeed(t, s.post(t.Context(), "application/json", request))

	must.Succeed(t, server.Close())
	equal(t, "export", fmt.Sprint(s.post(t.Context(), "application/json", request)), "status 503")
	equal(t, "/readyz", s.probe("/readyz"), http.StatusServiceUnavailable)
	equal(t, "/healthz", s.probe("/healthz"), http.StatusOK)
	s.stop()
	dsn, err := url.Parse(server.DSN())
	must.Succeed(t, err)
	if password, _ := dsn.User.Password(); strings.Contains(s.log(), password) {
		t.Error("the log shows the password")
	}
}
