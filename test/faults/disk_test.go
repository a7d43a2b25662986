//go:build linux

package faults

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

const namespaceVariable = "FAULTS_IN_NAMESPACE"

// smallDisk returns a folder on a tmpfs. Only a process with mounts of its own can have
// one, so outside of such a process it runs the test again in one, and returns "".
func smallDisk(t *testing.T) string {
	t.Helper()
	if os.Getenv(namespaceVariable) != "" {
		dir := t.TempDir()
		must.Succeed(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=256m"))
		t.Cleanup(func() { must.Succeed(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
		return dir
	}
	self, err := os.Executable()
	must.Succeed(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run", "^"+t.Name()+"$",
		"-binary", rig.Binary(t), "-patience", rig.Patience.String(), "-full="+strconv.FormatBool(*full), "-seed", strconv.FormatUint(*seed, 10))
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), namespaceVariable+"=1"), t.Output(), t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Pdeathsig:   syscall.SIGKILL,
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	must.Have(t, "user namespaces, to mount a tmpfs", cmd.Start())
	must.Succeed(t, cmd.Wait())
	return ""
}

// fillDisk takes every free byte, and each one that comes free, until free is called.
func fillDisk(t *testing.T, dir string) (free func()) {
	t.Helper()
	ballast, err := os.Create(filepath.Join(dir, "ballast"))
	must.Succeed(t, err)
	block := make([]byte, 1<<20)
	fill := func() {
		var err error
		for err == nil {
			_, err = ballast.Write(block)
		}
		assert.ErrorIs(t, err, syscall.ENOSPC, "fill the disk")
	}
	fill()
	stop := repeat(t, stepInterval/10, fill)
	return func() {
		stop()
		must.Succeed(t, errors.Join(ballast.Close(), os.Remove(ballast.Name())))
	}
}

func TestDiskIsFull(t *testing.T) {
	t.Parallel()
	dir := smallDisk(t)
	if dir == "" {
		return
	}
	tr := newTrial(t, "--data", dir)
	var free func()
	fill := func() { free = fillDisk(t, dir) }
	tr.interrupt(times(1, 3), outage, fill, func() { free() })
	require.False(t, tr.serve.Ended(), "serve did not outlast the full disk")

	// A start on the full disk has to say why it fails, and must spoil nothing.
	fill()
	tr.serve.End(syscall.SIGKILL)
	tr.serve.Launch()
	if !tr.serve.Listens() {
		assert.Contains(t, tr.serve.LatestLog(), "space", "serve did not name the full disk")
	}
	tr.serve.End(syscall.SIGKILL)
	free()
	tr.serve.Start()
	tr.verify()
}
