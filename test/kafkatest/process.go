package kafkatest

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/commitaudit/commitaudit/test/loopback"
)

var (
	//go:embed server.properties
	properties string
	//go:embed authorizer.properties
	authorizerProperties string
)

const (
	logName      = "broker.log"
	lastLogLines = 30
)

// Broker is a broker's JVM. It halts when its stdin closes, and so with the test binary.
type Broker struct {
	address string
	// saslAddress is set with Options.Authorizer.
	saslAddress string
	dir         string
	heapMB      int
	// classes are the JVM's arguments that say where those are.
	classes []string
	java    *exec.Cmd
	stdin   io.Closer
	// tests holds the tests that will show the log if they fail.
	tests sync.Map
}

func start(ctx context.Context, options Options) (*Broker, error) {
	classes, err := install(ctx)
	if err != nil {
		return nil, err
	}
	return startWith(ctx, classes, options)
}

func startWith(ctx context.Context, classes []string, options Options) (_ *Broker, err error) {
	b := &Broker{classes: classes, heapMB: cmp.Or(options.HeapMB, 384)}
	if b.dir, err = os.MkdirTemp("", "kafkatest-"); err != nil {
		return nil, err
	}
	if err = b.configure(options); err == nil {
		err = b.launch(ctx)
	}
	if err != nil {
		defer b.stop()
		return nil, fmt.Errorf("%w\n%s", err, b.endOfLog())
	}
	return b, nil
}

func (b *Broker) configure(options Options) error {
	b.address = loopback.Reserve()
	controller := loopback.Reserve()
	config, listeners := properties, fmt.Sprintf("PLAINTEXT://%s,CONTROLLER://%s", b.address, controller)
	if options.Authorizer {
		b.saslAddress = loopback.Reserve()
		config, listeners = config+authorizerProperties, listeners+",SASL_PLAINTEXT://"+b.saslAddress
	}
	config += fmt.Sprintf("listeners=%s\ncontroller.quorum.voters=1@%s\nlog.dirs=%s\n%s\n",
		listeners, controller, filepath.ToSlash(filepath.Join(b.dir, "data")), strings.Join(options.Properties, "\n"))
	return os.WriteFile(filepath.Join(b.dir, "server.properties"), []byte(config), 0o600)
}

// launch returns once the broker takes requests.
func (b *Broker) launch(ctx context.Context) error {
	log, err := os.Create(filepath.Join(b.dir, logName))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	java := exec.CommandContext(context.WithoutCancel(ctx), "java", slices.Concat(b.classes, []string{
		fmt.Sprintf("-Xmx%dm", b.heapMB), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.io.tmpdir=" + b.dir,
		"Broker", b.dir,
	})...)
	java.Stderr, java.SysProcAttr = log, ownSession()
	if b.stdin, err = java.StdinPipe(); err != nil {
		return err
	}
	stdout, err := java.StdoutPipe()
	if err != nil {
		return err
	}
	if err := java.Start(); err != nil {
		return err
	}
	b.java = java
	defer context.AfterFunc(ctx, func() { _ = java.Process.Kill() })()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if lines.Text() == "ready" {
			return nil
		}
	}
	return errors.Join(errors.New("the broker ended before it was ready"), ctx.Err())
}

func (b *Broker) kill() {
	if b.java != nil {
		_ = b.java.Process.Kill()
		_ = b.java.Wait()
	}
}

func (b *Broker) stop() {
	b.kill()
	_ = os.RemoveAll(b.dir)
}

func (b *Broker) logIfFailed(t testing.TB) {
	if t.Failed() {
		t.Logf("the broker's log ends:\n%s", b.endOfLog())
	}
}

func (b *Broker) endOfLog() string {
	log, err := os.ReadFile(filepath.Join(b.dir, logName))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(string(log), "\n")
	return strings.Join(lines[max(len(lines)-lastLogLines, 0):], "\n")
}
