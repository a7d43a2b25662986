package e2e

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestDemoShowsEachFaultAndLeavesNothing(t *testing.T) {
	takeTurn(t)
	usersServer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the demo sent %s %s to the user's server", r.Method, r.URL)
	}))
	defer usersServer.Close()
	untouched := t.TempDir()
	config := rig.File(t, fmt.Sprintf("data: %q\nclickhouse: %q\n", untouched, usersServer.URL))
	demo := rig.Command(t, "demo", "--format", "json", "--config", config)
	demo.Env = append(os.Environ(), "TMPDIR="+untouched, "COMMITAUDIT_DATA="+untouched, "COMMITAUDIT_CLICKHOUSE="+usersServer.URL,
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+usersServer.URL, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_RESOURCE_ATTRIBUTES=host.name=mine")
	stdout, stderr := rig.Output(t, demo)
	assert.Empty(t, must.Get(os.ReadDir(untouched)))

	var r report
	must.Succeed(t, json.Unmarshal([]byte(stdout), &r))
	var got []string
	for _, f := range r.Findings {
		got = append(got, fmt.Sprint(f.Group, " ", f.Kind, " ", f.Ranges, " ", f.Hosts))
	}
	for _, c := range r.Coverage.Streams {
		got = append(got, fmt.Sprint(c.Group, " delivered ", c.Delivered))
	}
	want := []string{
		"analytics replay_expired 10-24 [demo-host]",
		"billing lost 14-19 [demo-host]",
		"billing early_commit 0-13, 20-29 [demo-host]",
		"shipping duplicate 10-14 [demo-host]",
		"analytics delivered 10", "billing delivered 30", "email delivered 30", "shipping delivered 30",
	}
	assert.Equal(t, want, got)
	assert.NotContains(t, stderr, "commitaudit trace", "a hint at a store that is gone")
}

func TestDemoRunsTwiceOnAKeptStore(t *testing.T) {
	takeTurn(t)
	dir := filepath.Join(t.TempDir(), "it's kept")
	assert.Contains(t, rig.Run(t, "demo", "--data", dir), "No findings for email")
	demo := rig.Command(t, "demo", "--data", dir, "--format", "csv")
	stdout, stderr := rig.Output(t, demo)
	rows, err := csv.NewReader(strings.NewReader(stdout)).ReadAll()
	assert.NoError(t, err, stdout)
	assert.Len(t, rows, 5, "want a header and four findings")

	lines := slices.Collect(strings.Lines(stderr))
	hint := exec.Command("sh", "-c", lines[len(lines)-1])
	hint.Env = append(os.Environ(), "PATH="+filepath.Dir(demo.Path))
	told, _ := rig.Output(t, hint)
	assert.Contains(t, told, "Verdict: lost", hint.Args)
}

func TestDemoKeepsItsFindingsInTheUsersClickHouse(t *testing.T) {
	takeTurn(t)
	dsn := enginetest.DSN(t)
	shown, stderr := rig.Output(t, rig.Command(t, "demo", "--clickhouse", dsn, "--format", "csv"))
	assert.Regexp(t, `--clickhouse DSN\n$`, stderr, "want a hint that leaves the DSN out")
	assert.Equal(t, shown, rig.Run(t, "findings", "--clickhouse", dsn, "--format", "csv"))
}

func TestDemoCleansUpWhenInterrupted(t *testing.T) {
	takeTurn(t)
	temporary := t.TempDir()
	demo := rig.Command(t, "demo")
	demo.Env = append(os.Environ(), "TMPDIR="+temporary)
	pipe, err := demo.StderrPipe()
	must.Succeed(t, err)
	must.Succeed(t, demo.Start())
	stderr := bufio.NewReader(pipe)
	for line := ""; !strings.HasPrefix(line, "Running"); {
		line, err = stderr.ReadString('\n')
		must.Succeed(t, err)
	}
	must.Succeed(t, demo.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(stderr)
	must.Succeed(t, err)
	assert.EqualError(t, demo.Wait(), "exit status 2")
	assert.Regexp(t, `the demo was interrupted\n$`, string(rest))
	assert.Empty(t, must.Get(os.ReadDir(temporary)))
}
