//go:build linux || darwin

package engine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/creack/pty"
	"github.com/ebitengine/purego"
	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// lifelineFD is the first of exec.Cmd's ExtraFiles.
const lifelineFD = 3

// bootQuery listens, publishes the port that the system chose, and then never
// ends, because the engine lives only as long as this query. A failed statement
// does not stop the next, so the last one checks that a full disk took the port.
const bootQuery = `SYSTEM START LISTEN TCP;
SELECT getServerPort('tcp_port') INTO OUTFILE '` + portFile + `' TRUNCATE FORMAT TSV;
SELECT sleep(3) FROM numbers() WHERE NOT throwIf(empty(file('` + portFile + `'))) SETTINGS max_block_size = 1 FORMAT Null`

// detached puts the child out of reach of the terminal's Ctrl-C.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// host runs the engine in the working folder. It returns only on failure.
func host(library string) error {
	// A service manager signals every process at once, and the owner still has rows to flush.
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	syscall.Umask(0o077)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		os.Exit(0)
	}()

	lock := flock.New(childLock)
	if err := lock.Lock(); err != nil {
		return err
	}
	// Only the process's end lets go of the lock, since the engine's threads run until then.
	defer runtime.KeepAlive(lock)

	terminal, err := attachTerminal()
	if err != nil {
		return fmt.Errorf("open a pseudo-terminal: %w", err)
	}
	defer terminal.Close()
	// ClickHouse cannot sync a part's folder under a relative path.
	data, err := filepath.Abs("data")
	if err != nil {
		return err
	}
	return runClickHouse(library, "clickhouse", "--config-file="+configFile, "--path="+data, "--query="+bootQuery,
		"--interactive", "--progress=off", "--progress-table=off", "--disable_suggestion", "--history_file=/dev/null",
		"--logger.log="+logFile, "--log-level=warning")
}

// attachTerminal makes stdin a terminal. Unless it is interactive, this version
// of ClickHouse aborts on any failed login or reset connection:
// https://github.com/ClickHouse/ClickHouse/issues/115666
func attachTerminal() (io.Closer, error) {
	keyboard, terminal, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer terminal.Close()
	// Should the boot query fail, this ends the prompt that follows it.
	_, err = keyboard.WriteString("exit\n")
	return keyboard, errors.Join(err, unix.Dup2(int(terminal.Fd()), unix.Stdin))
}

// runClickHouse calls libchdb's command line, the only entry of it that can listen.
func runClickHouse(library string, args ...string) error {
	runtime.LockOSThread()
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return fmt.Errorf("load %s: %w", library, err)
	}
	var (
		setSignalHandlers func(enabled int32)
		commandLine       func(argc int32, argv **byte) uintptr
		resultError       func(result uintptr) string
	)
	for name, function := range map[string]any{
		"chdb_set_signal_handlers_enabled": &setSignalHandlers,
		"chdb_query_cmdline":               &commandLine,
		"chdb_result_error":                &resultError,
	} {
		address, err := purego.Dlsym(handle, name)
		if err != nil {
			return fmt.Errorf("%s is not libchdb %s: %w", library, libraryVersion, err)
		}
		purego.RegisterFunc(function, address)
	}

	argv := make([]*byte, len(args)+1)
	for i, arg := range args {
		argv[i] = &append([]byte(arg), 0)[0]
	}
	if err := confine(); err != nil {
		return err
	}
	setSignalHandlers(0)
	result := commandLine(int32(len(args)), &argv[0])
	runtime.KeepAlive(argv)
	return errors.New("ClickHouse stopped: " + resultError(result))
}
