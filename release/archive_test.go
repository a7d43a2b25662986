//go:build release

package release

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/must"
)

// This test needs goreleaser on the PATH. It builds this platform's archive only.
func TestAnArchiveRunsTheDemoWithoutNpmOrACache(t *testing.T) {
	repository, home := clone(t), t.TempDir()
	config, err := os.ReadFile(filepath.Join(repository, ".goreleaser.yaml"))
	must.Succeed(t, err)
	write(t, filepath.Join(repository, ".goreleaser.yaml"), regexp.MustCompile(`targets: .*`).ReplaceAllString(string(config), "targets: ["+runtime.GOOS+"_"+runtime.GOARCH+"]"))
	run(t, repository, nil, "goreleaser", "release", "--snapshot")
	archives, _ := filepath.Glob(filepath.Join(repository, "dist", "*.tar.gz"))
	require.Len(t, archives, 1)
	run(t, home, nil, "tar", "xzf", archives[0], "--strip-components=1")
	link := filepath.Join(t.TempDir(), "commitaudit")
	must.Succeed(t, os.Symlink(filepath.Join(home, "commitaudit"), link))
	requireDemo(t, link, "PATH=", "HOME="+home, "XDG_CACHE_HOME="+home, "COMMITAUDIT_ENGINE_LIBRARY=")
}

func TestEveryPlatformCompiles(t *testing.T) {
	for _, platform := range [][2]string{{"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"}} {
		run(t, "..", []string{"CGO_ENABLED=0", "GOOS=" + platform[0], "GOARCH=" + platform[1]}, "go", "build", "-o", os.DevNull, "./cmd/commitaudit")
	}
}
