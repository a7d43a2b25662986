package journal

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

func inodeOf(file *os.File) string {
	var s unix.Stat_t
	if unix.Fstat(int(file.Fd()), &s) != nil {
		return ""
	}
	return fmt.Sprint(s.Dev, s.Ino, s.Btim.Sec, s.Btim.Nsec)
}
