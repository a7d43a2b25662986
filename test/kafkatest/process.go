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
	logTailLines = 30
)

// process is a broker's JVM. It halts when its stdin closes, and so with the test binary.
type process struct {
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

func start(ctx context.Context, options Options) (*process, error) {
	jars, err := classpath(ctx)
	if err != nil {
		return nil, err
	}
	p := &process{jars: jars, heapMB: cmp.Or(options.HeapMB, 384)}
	if p.dir, err = os.MkdirTemp("", "kafkatest-"); err != nil {
		return nil, err
	}
	if err = p.configure(options); err == nil {
		err = p.launch(ctx)
	}
	if err != nil {
		defer p.stop()
		return nil, fmt.Errorf("%w\n%s", err, p.logTail())
	}
	return p, nil
}

func (p *process) configure(options Options) error {
	p.address = loopback.Reserve()
	controller := loopback.Reserve()
	config, listeners := properties, fmt.Sprintf("PLAINTEXT://%s,CONTROLLER://%s", p.address, controller)
	if options.Authorizer {
		p.saslAddress = loopback.Reserve()
		config, listeners = config+authorizerProperties, listeners+",SASL_PLAINTEXT://"+p.saslAddress
	}
	config += fmt.Sprintf("listeners=%s\ncontroller.quorum.voters=1@%s\nlog.dirs=%s\n%s\n",
		listeners, controller, filepath.ToSlash(filepath.Join(p.dir, "data")), strings.Join(options.Properties, "\n"))
	return errors.Join(
		os.WriteFile(filepath.Join(p.dir, "server.properties"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(p.dir, "Broker.java"), launcher, 0o600))
}

// launch returns once the broker takes requests.
func (p *process) launch(ctx context.Context) error {
	log, err := os.Create(filepath.Join(p.dir, logName))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	java := exec.CommandContext(context.WithoutCancel(ctx), "java",
		fmt.Sprintf("-Xmx%dm", p.heapMB), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Djava.io.tmpdir="+p.dir,
		"-cp", p.jars, filepath.Join(p.dir, "Broker.java"), p.dir)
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
	p.java = java
	defer context.AfterFunc(ctx, func() { _ = java.Process.Kill() })()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if lines.Text() == "ready" {
			return nil
		}
	}
	return errors.Join(errors.New("the broker ended before it was ready"), ctx.Err())
}

func (p *process) kill() {
	if p.java != nil {
		_ = p.java.Process.Kill()
		_ = p.java.Wait()
	}
}

func (p *process) stop() {
	p.kill()
	_ = os.RemoveAll(p.dir)
}

func (p *process) logIfFailed(t testing.TB) {
	if t.Failed() {
		t.Logf("the broker's log ends:\n%s", p.logTail())
	}
}

func (p *process) logTail() string {
	log, err := os.ReadFile(filepath.Join(p.dir, logName))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(string(log), "\n")
	return strings.Join(lines[max(len(lines)-logTailLines, 0):], "\n")
}
