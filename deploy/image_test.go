package deploy

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func stages(t *testing.T) []instructions.Stage {
	t.Helper()
	parsed, err := parser.Parse(strings.NewReader(read(t, "../Dockerfile")))
	must.Succeed(t, err)
	all, _, err := instructions.Parse(parsed.AST, nil)
	must.Succeed(t, err)
	require.Len(t, all, 2, "the Dockerfile's stages")
	return all
}

func commands[C instructions.Command](stage instructions.Stage) (found []C) {
	for _, command := range stage.Commands {
		if c, ok := command.(C); ok {
			found = append(found, c)
		}
	}
	return found
}

func TestTheImageFitsTheComposeFile(t *testing.T) {
	project, all := load(t), stages(t)
	build, final := all[0], all[1]
	for _, stage := range all {
		assert.Regexp(t, pinned, stage.BaseName)
	}
	for name, s := range project.Services {
		if s.Build != nil && (s.Build.Context != project.WorkingDir || s.Build.Dockerfile != "Dockerfile" || s.Build.Target != "") {
			t.Errorf("%s is built from something else: %+v", name, s.Build)
		}
	}
	copied, path := commands[*instructions.CopyCommand](final)[0], commands[*instructions.EnvCommand](final)[0].Env[0]
	if copied.From != build.Name || copied.SourcePaths[0] != "/out/" || !strings.HasPrefix(path.String(), "PATH="+filepath.Clean(copied.DestPath)+":") {
		t.Errorf("%s does not put the build on %s", copied, path.String())
	}
	user, _, _ := strings.Cut(commands[*instructions.UserCommand](final)[0].User, ":")
	id, _ := strconv.Atoi(user)
	assert.NotZero(t, id, "the user is %s", user)
	collector := project.Services["collector"]
	for _, port := range collector.Ports {
		assert.Contains(t, commands[*instructions.ExposeCommand](final)[0].Ports, strconv.Itoa(int(port.Target)))
	}
	check := commands[*instructions.HealthCheckCommand](final)[0].Health.Test
	if !slices.Equal(check, collector.HealthCheck.Test) || !slices.Contains(strings.Fields(commands[*instructions.RunCommand](final)[0].CmdLine[0]), check[1]) {
		t.Errorf("%v must be installed, and be the collector's check", check)
	}
	if serve := commands[*instructions.CmdCommand](final)[0].CmdLine; strings.Contains(strings.Join(serve, " "), "--open") || !slices.Equal(serve, []string(collector.Command[:len(serve)])) {
		t.Errorf("the default command %v must be the collector's, without --open", serve)
	}
}

// buildImage runs the build stage, but for apt, on what .dockerignore lets through. It returns /out.
func buildImage(t *testing.T) string {
	patterns, err := ignorefile.ReadAll(strings.NewReader(read(t, "../.dockerignore")))
	must.Succeed(t, err)
	ignored, err := patternmatcher.New(patterns)
	must.Succeed(t, err)
	source, out := t.TempDir(), t.TempDir()
	must.Succeed(t, fs.WalkDir(os.DirFS(".."), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if skip, err := ignored.MatchesOrParentMatches(path); skip || err != nil {
			return err
		}
		must.Succeed(t, os.MkdirAll(filepath.Join(source, filepath.Dir(path)), 0o755))
		return os.WriteFile(filepath.Join(source, path), []byte(read(t, "..", path)), 0o644)
	}))
	for _, run := range commands[*instructions.RunCommand](stages(t)[0]) {
		if strings.HasPrefix(run.CmdLine[0], "apt-get") {
			continue
		}
		step := exec.CommandContext(t.Context(), "sh", "-c", strings.ReplaceAll(run.CmdLine[0], " /out", " "+out))
		step.Dir = source
		rig.Output(t, step)
	}
	return out
}
