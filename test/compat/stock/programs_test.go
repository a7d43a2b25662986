//go:build compat

package stock

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/must"
)

// program is built in a copy of its folder under programs/, and then run there.
type program struct {
	folder string
	build  []string
	run    string
}

const (
	fetchJars = "mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory=jars -Dmdep.stripVersion"
	java      = "java -Xmx256m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp .:jars/* "
	withAgent = java + "-javaagent:opentelemetry-javaagent.jar "
)

var buildWithAgent = []string{fetchJars, "mv jars/opentelemetry-javaagent.jar .", "javac -cp jars/* Ledger.java Plain.java Spring.java"}

var programs = map[string]program{
	"java":   {"java", buildWithAgent, withAgent + "Plain"},
	"spring": {"java", buildWithAgent, withAgent + "Spring"},
	"boot":   {"boot", []string{fetchJars, "javac -cp jars/* Boot.java"}, java + "Boot"},
	"boot3":  {"boot", []string{fetchJars + " --file pom3.xml", "javac -cp jars/* Boot.java"}, java + "Boot"},
	"python": {
		"python", []string{"python3 -m venv venv", "venv/bin/pip install --quiet -r requirements.txt"},
		"venv/bin/opentelemetry-instrument venv/bin/python consumer.py",
	},
	"node":  {"node", []string{"npm install --no-audit --no-fund --ignore-scripts"}, "node consumer.js"},
	"kotel": {"kotel", []string{"go build -buildvcs=false -o kotel ."}, "./kotel"},
}

func commandIn(t *testing.T, dir, line string) *exec.Cmd {
	words := strings.Fields(line)
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir = dir
	return cmd
}

// built returns the program's folder in the user's cache, building it once for each version of its sources.
func (p program) built(t *testing.T) string {
	t.Helper()
	sources, sum := os.DirFS(filepath.Join("programs", p.folder)), sha256.New()
	names, err := fs.Glob(sources, "*")
	must.Succeed(t, err)
	for _, name := range names {
		content, err := fs.ReadFile(sources, name)
		must.Succeed(t, err)
		fmt.Fprintln(sum, p.build, name, string(content))
	}
	cache, err := os.UserCacheDir()
	must.Succeed(t, err)
	dir := filepath.Join(cache, "commitaudit", fmt.Sprintf("stock-%s-%.6x", p.folder, sum.Sum(nil)))
	must.Succeed(t, os.MkdirAll(filepath.Dir(dir), 0o750))
	lock := flock.New(dir + ".lock")
	must.Succeed(t, lock.Lock())
	defer func() { must.Succeed(t, lock.Unlock()) }()

	done := filepath.Join(dir, "built")
	if _, err := os.Stat(done); err == nil {
		return dir
	}
	must.Succeed(t, os.RemoveAll(dir))
	must.Succeed(t, os.CopyFS(dir, sources))
	for _, line := range p.build {
		output, err := commandIn(t, dir, line).CombinedOutput()
		require.NoError(t, err, "%s:\n%s", line, output)
	}
	must.Succeed(t, os.WriteFile(done, nil, 0o600))
	return dir
}
