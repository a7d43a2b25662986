//go:build linux || darwin

package journal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// The kernel drops the writer's lock when the process dies, whichever container it was in.
func lockAsWriter(file *os.File) error { return unix.Flock(int(file.Fd()), unix.LOCK_EX) }

func lockAsReader(file *os.File) error {
	err := unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrLive
	}
	return err
}

func mapFile(file *os.File, size int) ([]byte, error) {
	return unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

func unmap(mapped []byte) error { return unix.Munmap(mapped) }
