package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/test/must"
)

var given = flag.String("binary", "", "the commitaudit to test, instead of a new build")

// Binary is the path of the built commitaudit.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	must.Succeed(t, err)
	return path
}

var binary = sync.OnceValues(func() (string, error) {
	// The first fetch of the engine may take longer than any later wait allows.
	if os.Getenv("COMMITAUDIT_ENGINE_LIBRARY") == "" {
		if _, err := engine.FetchLibrary(context.Background(), runtime.GOOS+"/"+runtime.GOARCH, os.Stderr); err != nil {
			return "", err
		}
	}
	if *given != "" {
		return filepath.Abs(*given)
	}
	return build()
})

// build links the program only if Go's build cache lacks it, so all packages and all runs share one binary.
func build() (string, error) {
	root, err := goCommand("list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return "", err
	}
	// The test cache watches the folders that a test lists, so a change to the product runs the tests again.
	err = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return nil
	})
	source := filepath.Join(root, "cmd", "commitaudit")
	turn := flock.New(filepath.Join(source, "main.go"))
	if err = cmp.Or(err, turn.Lock()); err != nil {
		return "", err
	}
	defer turn.Close()
	// The run that links names a temporary copy, and the next one names the cache's.
	path, err := goCommand("run", "-exec", "echo", source)
	if _, gone := os.Stat(path); err == nil && gone != nil {
		return goCommand("run", "-exec", "echo", source)
	}
	return path, err
}

func goCommand(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %q: %w", args, err)
	}
	return strings.TrimSpace(string(output)), nil
}

// Command prepares a run of the binary, which is killed if it outlasts the test or two waits.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	path := Binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2**Patience)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, path, args...)
}

// Try runs a command, and returns what it printed.
func Try(cmd *exec.Cmd) (stdout, stderr string, err error) {
	var out, notes strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &notes
	err = cmd.Run()
	return out.String(), notes.String(), err
}

// Output runs a command that has to succeed.
func Output(t testing.TB, cmd *exec.Cmd) (stdout, stderr string) {
	t.Helper()
	stdout, stderr, err := Try(cmd)
	if err != nil {
		t.Fatalf("%q: %v\n%.4000s", cmd.Args[1:], err, stderr)
	}
	return stdout, stderr
}

// Run runs the binary, which has to succeed, and returns its standard output.
func Run(t testing.TB, args ...string) string {
	t.Helper()
	stdout, _ := Output(t, Command(t, args...))
	return stdout
}

// Decode is Run for an answer in JSON.
func Decode(t testing.TB, answer any, args ...string) {
	t.Helper()
	must.Succeed(t, json.Unmarshal([]byte(Run(t, append(args, "--format", "json")...)), answer))
}
