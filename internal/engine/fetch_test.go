//go:build linux || darwin

package engine

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/test/must"
)

// fakeNPM puts first on the PATH an npm that packs a tiny library. It returns
// the matching release, and the file in which that npm lists its calls.
func fakeNPM(t *testing.T) (r release, calls string) {
	t.Helper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	for _, name := range []string{"index.js", libraryName} {
		must.Succeed(t, entries.WriteHeader(&tar.Header{Name: "package/" + name, Size: int64(len(name))}))
		_, err := io.WriteString(entries, name)
		must.Succeed(t, err)
	}
	must.Succeed(t, entries.Close())
	must.Succeed(t, zipped.Close())

	bin := t.TempDir()
	must.Succeed(t, os.WriteFile(filepath.Join(bin, "lib.tgz"), archive.Bytes(), 0o600))
	script := `#!/bin/sh
echo "$1 $2" >> "${0%/*}/calls"
case $2 in @test/lib@*) cp "${0%/*}/lib.tgz" . ;; *) echo "npm error code E404" >&2; exit 1 ;; esac
`
	must.Succeed(t, os.WriteFile(filepath.Join(bin, "npm"), []byte(script), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	return release{"@test/lib", fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))}, filepath.Join(bin, "calls")
}

func TestConcurrentFetchesDownloadOnce(t *testing.T) {
	r, calls := fakeNPM(t)
	dir := filepath.Join(t.TempDir(), "[a] b")
	must.Succeed(t, os.MkdirAll(filepath.Join(dir, "download"), 0o700))
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "download", "left-by-a-killed-fetch.tgz"), nil, 0o600))
	var fetches sync.WaitGroup
	for range 4 {
		fetches.Go(func() {
			var progress strings.Builder
			path, err := r.fetch(t.Context(), dir, &progress)
			content, _ := os.ReadFile(path)
			assert.NoError(t, err)
			assert.Equal(t, libraryName, string(content))
			assert.NotRegexp(t, "[\r\x1b]", progress.String(), "control characters in a log")
		})
	}
	fetches.Wait()
	assert.Equal(t, "pack @test/lib@"+libraryVersion+"\n", string(must.Get(os.ReadFile(calls))), "the calls of npm")
	assert.False(t, exists(filepath.Join(dir, "download")), "the download was left behind")
}

func TestFailedFetchLeavesNoLibrary(t *testing.T) {
	good, _ := fakeNPM(t)
	for cause, r := range map[string]release{
		"SHA-256 is " + good.sha256: {good.name, strings.Repeat("0", 64)},
		"E404":                      {"@test/missing", good.sha256},
	} {
		dir := t.TempDir()
		_, err := r.fetch(t.Context(), dir, io.Discard)
		wantError(t, err, cause)
		assert.NoFileExists(t, filepath.Join(dir, libraryName), cause)
	}
}

func TestMissingLibraryNamesTheWaysOut(t *testing.T) {
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv(libraryVariable, "")
	_, err := Open(t.Context(), Options{Dir: t.TempDir()})
	wantError(t, err, "install npm", libraryVariable, "--clickhouse")

	t.Setenv(libraryVariable, "absent.so")
	_, err = Open(t.Context(), Options{Dir: t.TempDir()})
	wantError(t, err, libraryVariable, "absent.so")
}

func TestLibraryBesideTheBinaryComesFirst(t *testing.T) {
	t.Setenv(libraryVariable, "")
	self := must.Get(os.Executable())
	beside := filepath.Join(filepath.Dir(self), libraryName)
	if !exists(beside) {
		must.Succeed(t, os.WriteFile(beside, nil, 0o600))
		defer os.Remove(beside)
	}
	assert.Equal(t, beside, must.Get(findLibrary(t.Context(), io.Discard)))
}
