package main

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// service is a running `commitaudit serve`.
type service struct {
	*rig.Serve
	t *testing.T
}

// serveWith is the command line of a serve that has to fail.
func serveWith(flags ...string) []string {
	return append([]string{"serve", "--otlp-grpc", "127.0.0.1:0", "--otlp-http", "127.0.0.1:0", "--http", "127.0.0.1:0"}, flags...)
}

func (u user) newServe(flags ...string) *service {
	s := rig.NewServe(u.t, flags...)
	s.Dir, s.Env = u.dir, u.env
	return &service{s, u.t}
}

// serve returns once the service is ready.
func (u user) serve(flags ...string) *service {
	u.t.Helper()
	s := u.newServe(flags...)
	s.Start()
	return s
}

func TestOtherCommandsWorkBesideServe(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data")
	s := u.serve("--grace", "1h")
	assert.Equal(t, "200", s.Get("/healthz")[:3], "/healthz")
	assert.Equal(t, "billing lost 7-9", brief(u.audit("import", u.write("spans", losing("billing", noon)))), "import")
	assert.Contains(t, u.ok("trace", "billing", "orders", "0", "8"), "Verdict: lost")
	u.fails("commitaudit: ", "sql", "DROP VIEW findings")
	u.fails("another commitaudit serve is using this data folder", serveWith()...)
	assert.Equal(t, "200", s.Get("/readyz")[:3], "/readyz")
	s.Stop()
	rig.Contains(t, s.Log(), "kind=lost", "msg=stopped")
	assert.Equal(t, "billing lost 7-9", brief(u.audit("findings")), "findings afterwards")
}

func TestServeRefusesBadSettingsBeforeItTouchesTheStore(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data")
	taken := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	for _, flag := range []string{"--otlp-grpc", "--otlp-http", "--http"} {
		assert.Contains(t, u.fails(flag+": ", serveWith(flag, taken.Addr().String())...), "address already in use")
		// To the system, an empty address means every interface.
		u.fails(flag+": ", serveWith(flag, "")...)
	}
	u.fails("1h or more", serveWith("--keep-evidence", "0s")...)
	assert.False(t, u.has("data"), "a folder was made")
}

func TestTheStoreRemembersItsRetention(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t))
	u.serve("--keep-evidence", "2d").Stop()
	u.serve("--keep-findings", "1w").Stop()
	assert.Contains(t, u.ok("sql", "SHOW CREATE TABLE evidence"), "+ 172800")
	assert.Contains(t, u.ok("sql", "SHOW CREATE TABLE finding_revisions"), "+ 604800")
}

func TestServeEndsWithAnErrorWhenItsEngineDies(t *testing.T) {
	s := newUser(t).serve("--data", "data")
	child, err := exec.Command("pgrep", "-P", strconv.Itoa(s.Cmd.Process.Pid)).Output()
	must.Succeed(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(child)))
	must.Succeed(t, err)
	process := must.Get(os.FindProcess(pid))
	must.Succeed(t, process.Kill())
	assert.Equal(t, exitError, s.Wait(), "exit code")
	assert.Contains(t, s.Log(), "commitaudit: the embedded ClickHouse ended (signal: killed)")
}

func TestServeAcknowledgesNothingWhileTheUsersServerIsDown(t *testing.T) {
	u := newUser(t)
	server, err := engine.Open(t.Context(), engine.Options{Dir: t.TempDir()})
	must.Succeed(t, err)
	defer server.Close()
	s := u.serve("--clickhouse", server.DSN())
	request := []byte(newScript("g", noon).poll(0, 1).String())
	must.Succeed(t, s.Post(t.Context(), request))

	must.Succeed(t, server.Close())
	assert.Contains(t, fmt.Sprint(s.Post(t.Context(), request)), "status 503")
	assert.Equal(t, "503", s.Get("/readyz")[:3], "/readyz")
	assert.Equal(t, "200", s.Get("/healthz")[:3], "/healthz")
	s.Stop()
	dsn := must.Get(url.Parse(server.DSN()))
	password, _ := dsn.User.Password()
	assert.NotContains(t, s.Log(), password)
}
