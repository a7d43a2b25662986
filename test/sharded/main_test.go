package sharded

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

const passwordVariable = "SHARDED_TEST_PASSWORD"

func TestMain(m *testing.M) { rig.Main(m, 12) }

// differs is an answer for rig.Await. It shows the first lines that differ.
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

// awaitRarely is rig.Await for a look that costs the servers a tenth of a second.
func awaitRarely(t *testing.T, what string, lacking func() string) {
	t.Helper()
	rig.Await(t, what, func() string {
		time.Sleep(time.Second)
		return lacking()
	})
}

// user runs the program on one store.
type user struct {
	t   *testing.T
	dsn string
}

func (u user) environment() []string {
	return []string{passwordVariable + "=" + password, "COMMITAUDIT_CLICKHOUSE=" + u.dsn}
}

func (u user) command(args ...string) *exec.Cmd {
	cmd := rig.Command(u.t, args...)
	cmd.Env = append(cmd.Environ(), u.environment()...)
	return cmd
}

func (u user) ok(args ...string) string {
	u.t.Helper()
	stdout, _ := rig.Output(u.t, u.command(args...))
	return stdout
}

// fails runs a command that has to print no result, and an error that holds want.
func (u user) fails(want string, args ...string) {
	u.t.Helper()
	stdout, stderr, err := rig.Try(u.command(args...))
	assert.Error(u.t, err, "%q", args)
	assert.Empty(u.t, stdout, "%q", args)
	assert.Contains(u.t, stderr, want, "%q", args)
	assert.NotContains(u.t, stderr, password, "%q", args)
}

func (u user) audit(args ...string) (result render.Audit) {
	u.t.Helper()
	must.Succeed(u.t, json.Unmarshal([]byte(u.ok(append(args, "--format", "json")...)), &result))
	return result
}

func (u user) launch(flags ...string) *rig.Serve {
	u.t.Helper()
	s := rig.NewServe(u.t, flags...)
	s.Env = u.environment()
	return s.Launch()
}

func (u user) serve(flags ...string) *rig.Serve {
	u.t.Helper()
	return u.launch(flags...).AwaitProbe("200 ")
}
