//go:build !linux

package kafkatest

import "syscall"

func ownSession() *syscall.SysProcAttr { return nil }
