//go:build linux

package faults

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/size"
)

// engines lists the processes that work under a folder and have loaded ClickHouse, whatever locks they hold.
func engines(dir string) []int {
	isEngine := func(pid int) bool {
		if cwd, _ := os.Readlink(procFile(pid, "cwd")); !strings.HasPrefix(cwd, dir+"/") {
			return false
		}
		maps, _ := os.ReadFile(procFile(pid, "maps"))
		return bytes.Contains(maps, []byte("libchdb"))
	}
	others := func(pid int) bool { return !isEngine(pid) }
	// The second look drops one that ended before a later one was seen.
	return slices.DeleteFunc(slices.DeleteFunc(processes(), others), others)
}

// aliases returns different paths to one new data folder.
func aliases(t *testing.T) []string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must.Succeed(t, err)
	data, inner := filepath.Join(root, "data"), "commitaudit-engine"
	must.Succeed(t, errors.Join(
		os.MkdirAll(filepath.Join(data, inner), 0o700),
		os.Symlink("data", filepath.Join(root, "link")),
		os.Symlink(root, filepath.Join(root, "parent")),
		os.Mkdir(filepath.Join(root, "shell"), 0o700),
		os.Symlink(filepath.Join(data, inner), filepath.Join(root, "shell", inner))))
	return []string{data, filepath.Join(root, "link"), filepath.Join(root, "parent", "data"), filepath.Join(root, "shell")}
}

func TestOneFolderHasOneEngine(t *testing.T) {
	t.Parallel()
	paths := aliases(t)
	var sightings atomic.Int64
	defer repeat(t, time.Duration(times(50, 10))*time.Millisecond, func() {
		running := engines(paths[0])
		sightings.Add(int64(len(running)))
		assert.LessOrEqual(t, len(running), 1, "the processes %v are engines on one folder", running)
	})()

	var winner *serve
	for round := range times(size.Pick(2, 3), 30) {
		if winner != nil {
			// The next starts meet the engine of a killed serve.
			winner.End(syscall.SIGKILL)
		}
		var rivals []*serve
		for i := range 2 * len(paths) {
			rivals = append(rivals, newServe(t, "--data", paths[(round+i)%len(paths)]))
			rivals[i].Launch()
		}
		var commands sync.WaitGroup
		for i := range 2 {
			commands.Go(func() {
				output, err := rig.Command(t, "findings", "--data", paths[(round+i)%len(paths)]).CombinedOutput()
				assert.NoError(t, err, "a command beside the starts: %s", output)
			})
		}
		serving := slices.DeleteFunc(rivals, func(s *serve) bool {
			refused := !s.Listens()
			if refused {
				assert.Contains(t, s.Log(), "another commitaudit serve is using this data folder")
			}
			return refused
		})
		commands.Wait()
		require.Len(t, serving, 1, "serves on one folder")
		winner = serving[0]
	}
	assert.Positive(t, sightings.Load(), "the test never saw an engine")
}

func TestDeletedLockFilesLetNoSecondEngineIn(t *testing.T) {
	t.Parallel()
	dir := aliases(t)[0]
	first, second := newServe(t, "--data", dir), newServe(t, "--data", dir)
	first.Start()
	// People do this when a program says that its folder is in use, and so do cleaners of old files.
	must.Succeed(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".lock") {
			return os.Remove(path)
		}
		return nil
	}))
	second.Launch()
	assert.False(t, second.Listens(), "a second serve started")
	assert.Len(t, engines(dir), 1)
}
