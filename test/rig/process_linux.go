package rig

import "syscall"

// attributes leave nothing running after a test binary that panics or times out. Linux shares the cores out among
// sessions, and each engine has one. So each program gets one too, or it would starve together with the test.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setsid: true}
}
