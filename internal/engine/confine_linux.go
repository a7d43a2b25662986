package engine

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// systemPaths are what ClickHouse and the C library read to learn about the machine.
var systemPaths = []string{
	"/proc", "/sys", "/usr", "/lib", "/lib64", "/dev/null", "/dev/urandom",
	"/etc/hosts", "/etc/nsswitch.conf", "/etc/resolv.conf", "/etc/ld.so.cache",
}

// confine lets this thread, and those it starts, read only the working folder
// and systemPaths. Embedded, ClickHouse's file() function checks no grant, so
// the read-only user could otherwise read any file. It takes Landlock, and
// does nothing on a kernel that lacks it or is older than 5.19.
func confine() error {
	// Without the right to "refer", Landlock forbids every move between folders.
	handled := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_REFER}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return nil
	}
	defer unix.Close(int(ruleset))

	if err := allow(ruleset, ".", handled.Handled_access_fs); err != nil {
		return err
	}
	for _, path := range systemPaths {
		_ = allow(ruleset, path, unix.LANDLOCK_ACCESS_FS_READ_FILE) // No machine has them all.
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return fmt.Errorf("enforce the Landlock rules: %w", errno)
	}
	return nil
}

func allow(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return fmt.Errorf("add a Landlock rule for %s: %w", path, errno)
	}
	return nil
}
