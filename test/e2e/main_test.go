package e2e

import (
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
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the moments at which consumers are killed")
	patience = flag.Duration("patience", 3*time.Minute, "bounds each wait of an incident")
)

// scratch holds what the tests share: the binary, and the data of the shared serve.
var scratch string

func TestMain(m *testing.M) {
	engine.RunIfChild()
	if settings := os.Getenv(consumerVariable); settings != "" {
		exit(0, runConsumer(settings))
	}
	exit(run(m))
}

func exit(code int, err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	// Scenarios mostly wait, so by default more of them run at once than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		return 0, err
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") || strings.HasPrefix(name, "COMMITAUDIT_") {
			if err := os.Unsetenv(name); err != nil {
				return 0, err
			}
		}
	}
	if scratch, err = os.MkdirTemp("", "commitaudit-e2e-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	defer kafkatest.Stop()
	code = m.Run()
	return code, shared.stop()
}

var build = sync.OnceValues(func() (string, error) {
	// The test cache watches the folders that a test lists, so a change to the product runs the tests again.
	err := filepath.WalkDir("../..", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		return "", err
	}
	binary := filepath.Join(scratch, "commitaudit")
	if output, err := exec.Command("go", "build", "-o", binary, "../../cmd/commitaudit").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build commitaudit: %w\n%s", err, output)
	}
	// A first run fetches the engine, which may take longer than any later wait allows.
	if output, err := exec.Command(binary, "sql", "SELECT 1", "--data", filepath.Join(scratch, "first")).CombinedOutput(); err != nil {
		return "", fmt.Errorf("start the engine: %w\n%s", err, output)
	}
	return binary, nil
})

// command prepares a run of the built binary.
func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := build()
	must.Succeed(t, err)
	return exec.Command(binary, args...)
}

// output runs a command that has to succeed.
func output(t *testing.T, cmd *exec.Cmd) (stdout, stderr string) {
	t.Helper()
	var out, notes strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &notes
	if err := cmd.Run(); err != nil {
		t.Fatalf("%q: %v\n%s", cmd.Args[1:], err, &notes)
	}
	return out.String(), notes.String()
}

// slowly is kafkatest.Eventually for a question that costs a process.
func slowly(t *testing.T, what string, done func() bool) {
	t.Helper()
	kafkatest.Eventually(t, what, func() bool {
		time.Sleep(500 * time.Millisecond)
		return done()
	})
}
