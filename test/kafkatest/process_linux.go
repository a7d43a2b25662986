package kafkatest

import "syscall"

// ownSession keeps the broker answering on a busy machine. Linux shares the cores out among sessions, and each engine has one.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
