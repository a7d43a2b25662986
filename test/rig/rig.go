// Package rig runs the built commitaudit, and what stands around it, for the tests of the whole.
// Its Kafka is package kafkatest's, and the ClickHouse that a package's tests share is package enginetest's.
package rig

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// Patience bounds each wait.
var Patience = flag.Duration("patience", 3*time.Minute, "bounds each wait")

// Main is the whole TestMain of a package on the rig. Its tests mostly wait, so it runs this many at once
// whatever the number of cores, unless -parallel is given.
func Main(m *testing.M, parallel int) { enginetest.Main(run{m, parallel}) }

type run struct {
	m        *testing.M
	parallel int
}

func (r run) Run() int {
	_ = flag.Set("test.parallel", fmt.Sprint(r.parallel)) // Any number is valid.
	// The developer's own settings must not reach the programs under test.
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "OTEL_") || strings.HasPrefix(name, "COMMITAUDIT_") && name != "COMMITAUDIT_ENGINE_LIBRARY" {
			_ = os.Unsetenv(name)
		}
	}
	code := r.m.Run()
	for _, cleanup := range slices.Backward(lastCleanups) {
		cleanup()
	}
	kafkatest.Stop()
	return code
}

// Await polls, less and less often, until lacking has nothing more to say.
func Await(t testing.TB, what string, lacking func() string) {
	t.Helper()
	deadline := time.Now().Add(*Patience)
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		text := lacking()
		if text == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %.4000s", what, text)
		}
		time.Sleep(pause)
	}
}

// Unless is an answer for Await: nothing once done, and until then the state.
func Unless(done bool, state ...any) string {
	if done {
		return ""
	}
	return fmt.Sprintf("%+v", state)
}

// Lacks is an answer for Await: nothing once the text holds the part.
func Lacks(text, part string) string {
	if strings.Contains(text, part) {
		return ""
	}
	return fmt.Sprintf("no %q in\n%s", part, text)
}

// File writes a new file, and returns its path.
func File(t testing.TB, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	must.Succeed(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}
