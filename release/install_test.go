package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

const module = "github.com/commitaudit/commitaudit"

func run(t *testing.T, dir string, env []string, words ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, _ := rig.Output(t, cmd)
	return strings.TrimSpace(out)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must.Succeed(t, os.WriteFile(path, []byte(content), 0o600))
}

// clone makes a repository of the last commit alone, whatever the checkout's depth or branch.
func clone(t *testing.T) string {
	t.Helper()
	dir, tree := t.TempDir(), filepath.Join(t.TempDir(), "tree.tar")
	run(t, "..", nil, "git", "archive", "-o", tree, "HEAD")
	run(t, dir, nil, "tar", "xf", tree)
	run(t, dir, nil, "git", "init", "-q")
	run(t, dir, nil, "git", "add", "-f", ".")
	// A fixed date makes the same tree the same version, which the module cache then holds once.
	date := []string{"GIT_AUTHOR_DATE=2026-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2026-01-01T00:00:00Z"}
	run(t, dir, date, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "-qm", "Snapshot")
	return dir
}

func requireDemo(t *testing.T, binary string, env ...string) {
	t.Helper()
	assert.Contains(t, run(t, t.TempDir(), env, binary, "demo"), "14-19 were never processed")
}

func TestInstallAndImportFromAGitURL(t *testing.T) {
	repository, bin, consumer := clone(t), t.TempDir(), t.TempDir()
	version := "@" + run(t, repository, nil, "git", "rev-parse", "HEAD")
	env := []string{
		"GOBIN=" + bin, "GOPRIVATE=" + module, "GOWORK=off",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GIT_ALLOW_PROTOCOL=file",
	}
	run(t, bin, env, "go", "install", module+"/cmd/commitaudit"+version)
	requireDemo(t, filepath.Join(bin, "commitaudit"))

	write(t, filepath.Join(consumer, "main.go"), `package main

import "`+module+`/exporters/franzaudit"

func main() {
	_, err := franzaudit.NewClient()
	println(err)
}
`)
	run(t, consumer, env, "go", "mod", "init", "example.com/consumer")
	run(t, consumer, env, "go", "get", module+"/exporters/franzaudit"+version)
	run(t, consumer, env, "go", "build", ".")
	assert.NotRegexp(t, "clickhouse|grafana", run(t, consumer, env, "go", "list", "-deps", "."), "a consumer links the server's dependencies")
}
