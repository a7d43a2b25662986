package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m, 6) }

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	rig.Await(t, what, func() string { return rig.Unless(done()) })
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
	return user{t: t, dir: t.TempDir()}
}

func (u user) with(variables ...string) user {
	u.env = slices.Concat(u.env, variables)
	return u
}

// keepEngine holds the folder "data" as serve would, so that a command attaches to its engine and starts none.
func (u user) keepEngine() (release func()) {
	kept := must.Get(engine.Open(u.t.Context(), engine.Options{Dir: filepath.Join(u.dir, "data"), Share: true}))
	release = func() { must.Succeed(u.t, kept.Close()) }
	u.t.Cleanup(release)
	return release
}

func (u user) write(name, text string) string {
	u.t.Helper()
	must.Succeed(u.t, os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o600))
	return name
}

func (u user) read(name string) string {
	return string(must.Get(os.ReadFile(filepath.Join(u.dir, name))))
}

func (u user) has(name string) bool {
	_, err := os.Stat(filepath.Join(u.dir, name))
	return err == nil
}

func (u user) command(args ...string) *exec.Cmd {
	cmd := rig.Command(u.t, args...)
	cmd.Dir, cmd.Env = u.dir, append(os.Environ(), u.env...)
	return cmd
}

// exits runs a command that has to end with this code.
func (u user) exits(code int, args ...string) (stdout, stderr string) {
	u.t.Helper()
	cmd := u.command(args...)
	cmd.Stdin = strings.NewReader(u.stdin)
	stdout, stderr, err := rig.Try(cmd)
	require.Equal(u.t, code, cmd.ProcessState.ExitCode(), "%q with %q: %v\n%.2000s\n%.2000s", args, u.env, err, stdout, stderr)
	return stdout, stderr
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
	assert.Empty(u.t, stdout, args)
	assert.Contains(u.t, stderr, want, args)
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

func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	u := newUser(t)
	overview := u.ok()
	assert.Equal(t, overview, u.ok("help"), "help")
	for _, name := range []string{"demo", "check", "serve", "import", "findings", "trace", "sql"} {
		assert.Contains(t, overview, "\n  "+name+" ")
		_, examples, _ := strings.Cut(u.ok(name, "--help"), "\nExample")
		assert.Contains(t, examples, "  commitaudit "+name)
		assert.Equal(t, u.ok(name, "--help"), u.ok("help", name), "help "+name)
	}
	rig.Contains(t, u.ok("version"), "commitaudit ", "go1.")
	u.fails(`did you mean "check"`, "chek")
}
