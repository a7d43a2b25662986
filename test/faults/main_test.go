//go:build linux

package faults

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/test/must"
)

var (
	full     = flag.Bool("full", false, "repeat each fault its full number of times")
	seed     = flag.Uint64("seed", 1, "chooses the histories, and the moments of the faults")
	binary   = flag.String("binary", "", "the commitaudit to test, instead of a new build")
	patience = flag.Duration("patience", 3*time.Minute, "bounds each wait")
)

func TestMain(m *testing.M) {
	engine.RunIfChild()
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	// Trials mostly wait, so by default more of them run at once than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		return 0, err
	}
	flag.Parse()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "COMMITAUDIT_") && name != "COMMITAUDIT_ENGINE_LIBRARY" {
			if err := os.Unsetenv(name); err != nil {
				return 0, err
			}
		}
	}
	if *binary == "" {
		scratch, err := os.MkdirTemp("", "commitaudit-faults-")
		if err != nil {
			return 0, err
		}
		defer os.RemoveAll(scratch)
		*binary = filepath.Join(scratch, "commitaudit")
		if output, err := exec.Command("go", "build", "-o", *binary, "../../cmd/commitaudit").CombinedOutput(); err != nil {
			return 0, fmt.Errorf("build commitaudit: %w\n%s", err, output)
		}
		// A first run fetches the engine, which may take longer than any later wait allows.
		if output, err := exec.Command(*binary, "sql", "SELECT 1", "--data", filepath.Join(scratch, "first")).CombinedOutput(); err != nil {
			return 0, fmt.Errorf("start the engine: %w\n%s", err, output)
		}
	}
	return m.Run(), nil
}

// The test cache watches the folders that a test lists, so a change to the product runs the tests again.
func watchSources(t *testing.T) {
	must.Succeed(t, filepath.WalkDir("../..", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return nil
	}))
}

// times picks how often a fault is repeated.
func times(short, long int) int {
	if *full {
		return long
	}
	return short
}

func onlyInFull(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("runs with -full")
	}
}

// eventually polls until missing has nothing to complain of.
func eventually(t *testing.T, missing func() string) {
	t.Helper()
	deadline := time.Now().Add(*patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		complaint := missing()
		if complaint == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %.4000s", complaint)
		}
		time.Sleep(pause)
	}
}

// repeat calls work in the background, with pauses, until stop is called or the test ends.
func repeat(t *testing.T, pause time.Duration, work func()) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var working sync.WaitGroup
	working.Go(func() {
		for sleep(ctx, pause) {
			work()
		}
	})
	return func() { cancel(); working.Wait() }
}

func unless(done bool, complaint string) string {
	if done {
		return ""
	}
	return complaint
}
