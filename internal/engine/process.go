package engine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// quotedLogBytes is how many bytes of the engine's log an error quotes.
const quotedLogBytes = 2000

var (
	//go:embed config.xml
	config []byte
	//go:embed users.xml
	usersFormat string
)

// process is the owner's handle on its child.
type process struct {
	dir folder
	cmd *exec.Cmd
	// lifeline is a pipe that the child reads. It closes however the owner ends.
	lifeline *os.File
	exited   chan struct{}
}

// start runs the engine in dir, and returns once its database takes queries.
func start(ctx context.Context, dir folder, library string, o Options) (*process, endpoint, error) {
	at := endpoint{WriterPassword: rand.Text(), ReaderPassword: rand.Text()}
	if err := prepare(ctx, dir, at, o); err != nil {
		return nil, at, err
	}
	p, err := spawn(dir, library)
	if err != nil {
		return nil, at, fmt.Errorf("start the embedded ClickHouse: %w", err)
	}
	err = await(ctx, o.Progress, "the embedded ClickHouse to start", func() (bool, error) {
		if p.ended() {
			return false, errors.New("cannot start the embedded ClickHouse")
		}
		at.Port = p.port()
		return at.Port != 0, nil
	})
	if err == nil {
		err = at.exec(ctx, "CREATE DATABASE IF NOT EXISTS "+database)
	}
	if err != nil {
		// On a full disk the log cannot say so.
		return nil, at, errors.Join(err, p.stop(), dir.tryWriting())
	}
	return p, at, nil
}

// prepare waits out the child of a killed owner, and then writes the next child's files.
func prepare(ctx context.Context, dir folder, at endpoint, o Options) error {
	lock := flock.New(dir.path(childLock))
	if err := await(ctx, o.Progress, "the previous embedded ClickHouse to end", lock.TryLock); err != nil {
		return err
	}
	defer lock.Close()
	users := fmt.Appendf(nil, usersFormat, sha256.Sum256([]byte(at.WriterPassword)), sha256.Sum256([]byte(at.ReaderPassword)))
	return errors.Join(dir.remove(portFile), dir.write(configFile, config), dir.write(usersFile, users),
		dir.override(configFile, o.Overrides), dir.override(usersFile, o.UserOverrides))
}

func spawn(dir folder, library string) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(dir.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	childEnd, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childEnd.Close()

	// The argument only names the child in a process list.
	cmd := exec.Command(self, "embedded-clickhouse")
	// From inside its folder the child needs no path, so no folder name needs quoting.
	cmd.Dir = string(dir)
	// The owner's variables may hold secrets, or a CLICKHOUSE_USER that libchdb would obey.
	cmd.Env = []string{childVariable + "=" + library, "HOME=.", "TERM=dumb", "TZ=UTC"}
	cmd.Stderr = log
	cmd.ExtraFiles = []*os.File{childEnd}
	cmd.SysProcAttr = detached()
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, lifeline.Close())
	}
	p := &process{dir: dir, cmd: cmd, lifeline: lifeline, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // stop reads the outcome from ProcessState.
		close(p.exited)
	}()
	return p, nil
}

// port is 0 until the child has written a whole line to portFile.
func (p *process) port() int {
	data, _ := os.ReadFile(p.dir.path(portFile))
	line, whole := strings.CutSuffix(string(data), "\n")
	if !whole {
		return 0
	}
	port, _ := strconv.Atoi(line)
	return port
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stop kills the child, or reports how it had ended by itself. A kill loses
// nothing that was acknowledged: ClickHouse renames each part into place first.
func (p *process) stop() error {
	defer p.lifeline.Close()
	if p.ended() {
		log, _ := os.ReadFile(p.dir.path(logFile))
		lastLines := strings.TrimSpace(string(log[max(0, len(log)-quotedLogBytes):]))
		return fmt.Errorf("the embedded ClickHouse ended (%s); the end of %s:\n%s", p.cmd.ProcessState, p.dir.path(logFile), lastLines)
	}
	if err := p.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.exited
	return nil
}
