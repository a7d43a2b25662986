package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

// patience bounds every wait. A first run fetches the engine before any starts.
const patience = 2 * time.Minute

var build = sync.OnceValues(func() (string, error) {
	// Beside the test binary, so that go test removes it.
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	binary := self + ".bin"
	if output, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build commitaudit: %w\n%s", err, output)
	}
	dir, err := os.MkdirTemp("", "commitaudit-test-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	embedded, err := engine.Open(context.Background(), engine.Options{Dir: dir, Progress: os.Stderr})
	if err != nil {
		return "", err
	}
	return binary, embedded.Close()
})

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

// user runs the built binary in a folder of their own, with none of the developer's settings.
type user struct {
	t     *testing.T
	dir   string
	env   []string
	stdin string
}

func newUser(t *testing.T) user {
	t.Helper()
	t.Parallel()
	_, err := build()
	must.Succeed(t, err)
	return user{t: t, dir: t.TempDir()}
}

func (u user) with(variables ...string) user {
	u.env = slices.Concat(u.env, variables)
	return u
}

func (u user) write(name, text string) string {
	u.t.Helper()
	must.Succeed(u.t, os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o600))
	return name
}

func (u user) has(name string) bool {
	_, err := os.Stat(filepath.Join(u.dir, name))
	return err == nil
}

func (u user) command(args ...string) *exec.Cmd {
	binary, _ := build()
	ctx, cancel := context.WithTimeout(u.t.Context(), 3*patience)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(name, "COMMITAUDIT_") && name != "COMMITAUDIT_ENGINE_LIBRARY"
	})
	cmd.Dir, cmd.Env = u.dir, slices.Concat(inherited, u.env)
	return cmd
}

// exits runs a command that has to end with this code.
func (u user) exits(code int, args ...string) (stdout, stderr string) {
	u.t.Helper()
	var out, notes strings.Builder
	cmd := u.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(u.stdin), &out, &notes
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		u.t.Fatalf("%q with %q: got %v, want exit status %d\n%.2000s\n%.2000s", args, u.env, err, code, &out, &notes)
	}
	return out.String(), notes.String()
}

func (u user) ok(args ...string) string {
	u.t.Helper()
	stdout, _ := u.exits(0, args...)
	return stdout
}

// fails runs a command that has to print no result, and an error that holds want.
func (u user) fails(want string, args ...string) (stderr string) {
	u.t.Helper()
	stdout, stderr := u.exits(exitError, args...)
	if stdout != "" || !strings.Contains(stderr, want) {
		u.t.Errorf("%q: want %q in the error; got\n%s\n%s", args, want, stderr, stdout)
	}
	return stderr
}

func (u user) decode(answer any, args ...string) {
	u.t.Helper()
	must.Succeed(u.t, json.Unmarshal([]byte(u.ok(append(args, "--format", "json")...)), answer))
}

func (u user) audit(args ...string) (result render.Audit) {
	u.t.Helper()
	u.decode(&result, args...)
	return result
}

// brief gives each finding as "group kind offsets", in alphabetical order.
func brief(result render.Audit) string {
	var all []string
	for _, f := range result.Findings {
		all = append(all, fmt.Sprintf("%s %s %s", f.Group, f.Kind, f.Ranges))
	}
	slices.Sort(all)
	return strings.Join(all, "; ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in\n%s", part, text)
		}
	}
}

func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	u := newUser(t)
	overview := u.ok()
	equal(t, "help", u.ok("help"), overview)
	for _, name := range []string{"demo", "check", "serve", "import", "findings", "trace", "sql"} {
		contains(t, overview, "\n  "+name+" ")
		_, examples, _ := strings.Cut(u.ok(name, "--help"), "\nExample")
		contains(t, examples, "  commitaudit "+name)
		equal(t, "help "+name, u.ok("help", name), u.ok(name, "--help"))
	}
	contains(t, u.ok("version"), "commitaudit ", "go1.")
	u.fails(`did you mean "check"`, "chek")
}
