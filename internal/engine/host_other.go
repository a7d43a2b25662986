//go:build !linux && !darwin

package engine

import "syscall"

func detached() *syscall.SysProcAttr { return nil }

func host(string) error { return errUnsupported }
