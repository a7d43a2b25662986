package rig

import "syscall"

// endsWithParent leaves nothing running after a test binary that panics or times out.
func endsWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
