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

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func requireEmptyFolder(t *testing.T, dir string) {
	t.Helper()
	if left := must.Get(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("%s holds %v", dir, left)
	}
}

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
	requireEmptyFolder(t, untouched)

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
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if strings.Contains(stderr, "commitaudit trace") {
		t.Errorf("a hint at a store that is gone:\n%s", stderr)
	}
}

func TestDemoRunsTwiceOnAKeptStore(t *testing.T) {
	takeTurn(t)
	dir := filepath.Join(t.TempDir(), "it's kept")
	if table := rig.Run(t, "demo", "--data", dir); !strings.Contains(table, "No findings for email") {
		t.Errorf("the sound group is not shown:\n%s", table)
	}
	demo := rig.Command(t, "demo", "--data", dir, "--format", "csv")
	stdout, stderr := rig.Output(t, demo)
	if rows, err := csv.NewReader(strings.NewReader(stdout)).ReadAll(); err != nil || len(rows) != 5 {
		t.Errorf("want a header and four findings, got (%v):\n%s", err, stdout)
	}

	lines := slices.Collect(strings.Lines(stderr))
	hint := exec.Command("sh", "-c", lines[len(lines)-1])
	hint.Env = append(os.Environ(), "PATH="+filepath.Dir(demo.Path))
	if told, _ := rig.Output(t, hint); !strings.Contains(told, "Verdict: lost") {
		t.Errorf("%q printed:\n%s", hint.Args, told)
	}
}

func TestDemoKeepsItsFindingsInTheUsersClickHouse(t *testing.T) {
	takeTurn(t)
	dsn := enginetest.DSN(t)
	shown, stderr := rig.Output(t, rig.Command(t, "demo", "--clickhouse", dsn, "--format", "csv"))
	if !strings.HasSuffix(stderr, "--clickhouse DSN\n") {
		t.Errorf("want a hint that leaves the DSN out:\n%s", stderr)
	}
	if kept := rig.Run(t, "findings", "--clickhouse", dsn, "--format", "csv"); kept != shown {
		t.Errorf("the demo showed:\n%s\nand the store has:\n%s", shown, kept)
	}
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
	if err := demo.Wait(); demo.ProcessState.ExitCode() != 2 || !strings.HasSuffix(string(rest), "the demo was interrupted\n") {
		t.Errorf("the demo ended with %v:\n%s", err, rest)
	}
	requireEmptyFolder(t, temporary)
}
