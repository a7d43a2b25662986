package kafkatest

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/commitaudit/commitaudit/test/loopback"
)

var (
	//go:embed Broker.java
	launcher []byte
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
	jars        string
	java        *exec.Cmd
	// tests holds the tests that will show the log if they fail.
	tests sync.Map
}

func start(ctx context.Context, options Options) (*Broker, error) {
	jars, err := classpath(ctx)
	if err != nil {
		return nil, err
	}
	b := &Broker{jars: jars, heapMB: cmp.Or(options.HeapMB, 384)}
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
	return errors.Join(
		os.WriteFile(filepath.Join(b.dir, "server.properties"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(b.dir, "Broker.java"), launcher, 0o600))
}

// launch returns once the broker takes requests.
func (b *Broker) launch(ctx context.Context) error {
	log, err := os.Create(filepath.Join(b.dir, logName))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	java := exec.CommandContext(context.WithoutCancel(ctx), "java",
		fmt.Sprintf("-Xmx%dm", b.heapMB), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Djava.io.tmpdir="+b.dir,
		"-cp", b.jars, filepath.Join(b.dir, "Broker.java"), b.dir)
	java.Stderr, java.SysProcAttr = log, ownSession()
	// The command keeps this pipe open until it is waited for.
	if _, err := java.StdinPipe(); err != nil {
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
