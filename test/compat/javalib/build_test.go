//go:build compat

package javalib

import (
	"context"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/commitaudit/commitaudit/test/kafkatest"
)

var update = flag.Bool("update", false, "save the programs' traffic and ledgers in testdata")

// built is the folder for the programs and the binary.
var built string

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "javalib-"); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(built) }()
	defer kafkatest.Stop()
	m.Run()
}

var (
	buildPrograms = sync.OnceValues(func() ([]byte, error) {
		return exec.Command("mvn", "--batch-mode", "--quiet", "package", "-Dmaven.test.skip", "-Dprograms="+built).CombinedOutput()
	})
	buildBinary = sync.OnceValues(func() ([]byte, error) {
		return exec.Command("go", "build", "-o", built, "../../../cmd/commitaudit").CombinedOutput()
	})
)

func mustBuild(t *testing.T, build func() ([]byte, error)) {
	t.Helper()
	if output, err := build(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func binaryPath(t *testing.T) string {
	mustBuild(t, buildBinary)
	return filepath.Join(built, "commitaudit")
}

// java prepares one of the examples, with none of the caller's OTEL_* variables.
func java(ctx context.Context, t *testing.T, program string, properties []string, options ...string) *exec.Cmd {
	mustBuild(t, buildPrograms)
	args := slices.Concat(options, []string{
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", "-cp", filepath.Join(built, "jars", "*"),
		"-Dconsumer.commitaudit.close.timeout.ms=60000",
	})
	for _, property := range properties {
		args = append(args, "-D"+property)
	}
	cmd := exec.CommandContext(ctx, "java", append(args, "example."+program)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "OTEL_") })
	cmd.Env = append(cmd.Env, "OTEL_RESOURCE_ATTRIBUTES=host.name=example,service.instance.id=example")
	return cmd
}
