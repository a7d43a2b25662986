//go:build linux

package faults

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/must"
)

// engine returns the process id of serve's only child.
func (s *serve) engine() (pid int) {
	s.t.Helper()
	parent := fmt.Appendf(nil, "\nPPid:\t%d\n", s.Cmd.Process.Pid)
	for _, pid := range processes() {
		if status, _ := os.ReadFile(procFile(pid, "status")); bytes.Contains(status, parent) {
			return pid
		}
	}
	s.t.Fatal("serve has no engine")
	return 0
}

func processes() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func procFile(pid int, name string) string { return filepath.Join("/proc", strconv.Itoa(pid), name) }

// mebibytes reads a field of a process's status, such as VmHWM.
func mebibytes(t *testing.T, pid int, field string) int {
	t.Helper()
	found := regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(must.Get(os.ReadFile(procFile(pid, "status"))))
	require.NotNil(t, found, "process %d has no %s", pid, field)
	return must.Get(strconv.Atoi(string(found[1]))) >> 10
}
