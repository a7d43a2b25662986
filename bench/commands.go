package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// execution is what a command cost, with ClickHouse's part in it.
type execution struct {
	wall, cpu time.Duration
	megabytes float64
}

func (db *database) execute(ctx context.Context, out io.Writer, args ...string) (spent execution, err error) {
	var complaint bytes.Buffer
	cmd := db.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = out, &complaint
	began, clickhouse := time.Now(), db.clickhouse.cpu()
	if err := cmd.Start(); err != nil {
		return spent, err
	}
	// The peak in a child's resource usage starts from its parent's, so it is sampled instead.
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for running := true; running; {
		select {
		case err = <-done:
			running = false
		case <-time.After(20 * time.Millisecond):
			spent.megabytes = max(spent.megabytes, pid(cmd.Process.Pid).peakMB())
		}
	}
	if err != nil {
		return spent, fmt.Errorf("%s: %w: %s", args[0], err, &complaint)
	}
	spent.wall, spent.cpu = time.Since(began), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()+db.clickhouse.cpu()-clickhouse
	return spent, nil
}

var scaledCommands = []string{"check", "import", "export", "report"}

// commands runs each command on two files, of which the larger has 2 GB at the default scale.
func commands(ctx context.Context, r *rig) (results []result, err error) {
	small, _, err := runCommands(ctx, r, r.records/5)
	if err != nil {
		return nil, err
	}
	large, size, err := runCommands(ctx, r, 2*r.records)
	for _, name := range scaledCommands {
		results = append(results, growth("`"+name+"` on ten times the input, CPU-seconds", large[name].cpu.Seconds(), small[name].cpu.Seconds(), 12))
	}
	return append(results, limit(fmt.Sprintf("Peak memory of `check` on a file of %s GB, MB", figure(float64(size)/1e9)), large["check"].megabytes, 500)), err
}

func runCommands(ctx context.Context, r *rig, records int) (spent map[string]execution, size int, err error) {
	planted, path := faults{}, r.path("spans.jsonl")
	defer os.Remove(path)
	if size, err = writeSpans(path, records, planted); err != nil {
		return nil, 0, err
	}
	db, err := r.newDatabase(ctx)
	if err != nil {
		return nil, 0, err
	}
	defer db.drop()
	var checked, reported strings.Builder
	var exported counter
	spent = map[string]execution{}
	for i, command := range []struct {
		out  io.Writer
		args []string
	}{
		{&checked, []string{"--format", "json", "--fail-on", "never", path}},
		{io.Discard, []string{path}},
		{&exported, []string{"--group", group}},
		{&reported, nil},
	} {
		name := scaledCommands[i]
		if spent[name], err = db.execute(ctx, command.out, append([]string{name}, command.args...)...); err != nil {
			return nil, 0, err
		}
	}

	var verdict struct{ Findings []schema.Finding }
	if err := json.Unmarshal([]byte(checked.String()), &verdict); err != nil {
		return nil, 0, err
	}
	imported, err := store.Open(ctx, db.dsn.String())
	if err != nil {
		return nil, 0, err
	}
	defer imported.Close()
	stored, err := imported.Findings(ctx, store.Filter{})
	if int(exported) < records || !strings.Contains(reported.String(), group) {
		err = errors.Join(err, fmt.Errorf("export wrote %d bytes, and report: %s", exported, &reported))
	}
	return spent, size, errors.Join(err, faultsOf(verdict.Findings).match(planted), faultsOf(stored).match(planted))
}

func writeSpans(path string, records int, planted faults) (size int, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	for request := range agentRequests(steady.polls(records, planted), 500, 0) {
		line, err := transport{json: true}.encode(request)
		if err == nil {
			_, err = file.Write(append(line, '\n'))
		}
		size += len(line) + 1
		if err != nil {
			return 0, err
		}
	}
	return size, nil
}

// counter counts the bytes written to it.
type counter int

func (c *counter) Write(text []byte) (int, error) {
	*c += counter(len(text))
	return len(text), nil
}
