//go:build compat

package javalib

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

var update = flag.Bool("update", false, "save the programs' traffic and ledgers in testdata")

func TestMain(m *testing.M) { rig.Main(m, 2) }

// built is the folder for the programs. It is beside the test binary, so that go test removes it.
var built = must.Get(os.Executable()) + ".programs"

var buildPrograms = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("mvn", "--batch-mode", "--quiet", "package", "-Dmaven.test.skip", "-Dprograms="+built).CombinedOutput()
})

// java prepares one of the examples.
func java(ctx context.Context, t *testing.T, program string, properties []string, options ...string) *exec.Cmd {
	output, err := buildPrograms()
	require.NoError(t, err, "%s", output)
	args := slices.Concat(options, []string{
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", "-cp", filepath.Join(built, "jars", "*"),
		"-Dconsumer.commitaudit.close.timeout.ms=60000",
	})
	for _, property := range properties {
		args = append(args, "-D"+property)
	}
	cmd := exec.CommandContext(ctx, "java", append(args, "example."+program)...)
	cmd.Env = append(cmd.Environ(), "OTEL_RESOURCE_ATTRIBUTES=host.name=example,service.instance.id=example")
	return cmd
}
