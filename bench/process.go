package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// patience bounds every wait.
const patience = 5 * time.Minute

// pid is a running process, of which Linux keeps account.
type pid int

// cpu is the time that all of its threads have run, in user and kernel mode.
func (p pid) cpu() time.Duration {
	// This is the clock id that clock_getcpuclockid(3) gives.
	const schedulerClock = 2
	var spent unix.Timespec
	if err := unix.ClockGettime(^int32(p)<<3|schedulerClock, &spent); err != nil {
		panic(fmt.Sprintf("process %d has no CPU clock: %v", p, err))
	}
	return time.Duration(spent.Nano())
}

// status reads a number from /proc, or 0 if the process has gone.
func (p pid) status(field string) int {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p))
	match := regexp.MustCompile(`(?m)^` + field + `:\s*(\d+)`).FindSubmatch(text)
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(string(match[1]))
	return number
}

func (p pid) peakMB() float64 { return float64(p.status("VmHWM")) * 1024 / 1e6 }

// onlyChild finds the process that this one has started.
func onlyChild() (pid, error) {
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		if number, _ := strconv.Atoi(filepath.Base(folder)); pid(number).status("PPid") == os.Getpid() {
			return pid(number), nil
		}
	}
	return 0, errors.New("the engine's process is not in /proc")
}

// daemon is a receiver that runs until it is stopped.
type daemon struct {
	pid
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func startDaemon(cmd *exec.Cmd, logFile string) (*daemon, error) {
	out, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = out, out, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	d := &daemon{pid: pid(cmd.Process.Pid), cmd: cmd, log: logFile, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // await shows the log.
		close(d.exited)
	}()
	return d, nil
}

// await polls until the check passes, and fails at once if the daemon exits.
func (d *daemon) await(ctx context.Context, every time.Duration, check func() error) error {
	for timeout := time.After(patience); ; {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(every):
			continue
		case <-ctx.Done():
		case <-timeout:
		case <-d.exited:
		}
		text, _ := os.ReadFile(d.log)
		return fmt.Errorf("%w; the log ends:\n%s", err, text[max(len(text)-2000, 0):])
	}
}

func (d *daemon) stop() {
	_ = d.cmd.Process.Signal(syscall.SIGTERM) // It may have exited.
	<-d.exited
}
