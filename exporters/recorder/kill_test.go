//go:build linux || darwin

package recorder

import (
	"bufio"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

var kills = flag.Int("kills", 10, "is how many processes TestAKillAtAnyInstruction kills")

const (
	victimVariable = "RECORDER_VICTIM"
	victimWorkers  = 4
)

// fileExporter writes a line for each range of each span.
type fileExporter struct{ file *os.File }

func describeRanges(spans []spantest.Span) (text []byte) {
	for _, s := range spans {
		if len(s.Offsets) == 0 {
			s.Offsets = schema.Ranges{{}}
		}
		for _, r := range s.Offsets {
			text = fmt.Appendln(text, s.Seq, s.SpanContext().SpanID(), s.Kind, s.Partition, r.Start, r.End, ".")
		}
	}
	return text
}

func (e fileExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	var c spantest.Collector
	_ = c.ExportSpans(ctx, spans)
	_, err := e.file.Write(append([]byte("\n"), describeRanges(c.Spans())...))
	return err
}

func (fileExporter) Shutdown(context.Context) error { return nil }

func recordInto(t *testing.T, folder string) *Recorder {
	file, err := os.OpenFile(filepath.Join(folder, "spans"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must.Succeed(t, err)
	t.Cleanup(func() { file.Close() })
	return start(t, Options{Exporter: fileExporter{file}, Journal: folder, ReportsStarts: true})
}

// spin does nothing but call the recorder, so a kill falls inside a call. Each worker counts its effects in shared memory.
func spin(t *testing.T, folder string) {
	ledger, err := os.OpenFile(filepath.Join(folder, "ledger"), os.O_RDWR, 0)
	must.Succeed(t, err)
	counts, err := syscall.Mmap(int(ledger.Fd()), 0, 8*victimWorkers, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	must.Succeed(t, err)
	r := recordInto(t, folder)
	for worker := range victimWorkers {
		go func() {
			at, effects := Partition{"orders", int32(worker)}, (*atomic.Int64)(unsafe.Pointer(&counts[8*worker]))
			for offset, batch := int64(0), int64(100<<worker); offset < 200_000; offset++ {
				if offset%batch == 0 {
					commit(r, at, offset)
					r.Polled(at, offset, offset+batch-1)
				}
				r.started(at, offset)
				effects.Add(1)
				r.Done(untraced, at, offset, schema.OK)
			}
		}()
	}
	fmt.Println("ready")
	time.Sleep(time.Minute)
}

func TestAKillAtAnyInstruction(t *testing.T) {
	if folder := os.Getenv(victimVariable); folder != "" {
		spin(t, folder)
	}
	dice := rand.New(rand.NewPCG(1, 2))
	for range *kills {
		folder := t.TempDir()
		must.Succeed(t, os.WriteFile(filepath.Join(folder, "ledger"), make([]byte, 8*victimWorkers), 0o600))
		victim := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
		victim.Env = append(os.Environ(), victimVariable+"="+folder)
		out, err := victim.StdoutPipe()
		must.Succeed(t, err)
		must.Succeed(t, victim.Start())
		line, _ := bufio.NewReader(out).ReadString('\n')
		time.Sleep(time.Duration(dice.Int64N(int64(60 * time.Millisecond))))
		must.Succeed(t, victim.Process.Kill())
		ended := victim.Wait()
		require.Equal(t, "ready\n", line, "the victim ended with %v", ended)
		must.Succeed(t, recordInto(t, folder).Close())
		requireLedger(t, folder)
		must.Succeed(t, os.RemoveAll(folder))
	}
}

// requireLedger compares what the victim sent and what was shipped for it with its own count.
func requireLedger(t *testing.T, folder string) {
	t.Helper()
	file, err := os.Open(filepath.Join(folder, "spans"))
	must.Succeed(t, err)
	defer file.Close()
	ids, seen := map[int]string{}, map[string]bool{}
	var done, running [victimWorkers]schema.Ranges
	last := 0
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var seq, worker int
		var id, kind string
		var r schema.Range
		// The kill may have cut a line short.
		if _, err := fmt.Sscan(lines.Text(), &seq, &id, &kind, &worker, &r.Start, &r.End, new(string)); err != nil || kind == schema.EventClose || seen[lines.Text()] {
			continue
		}
		if known := ids[seq]; known != "" && known != id {
			t.Fatalf("span %d has two ids", seq)
		}
		ids[seq], seen[lines.Text()] = id, true
		switch kind {
		case schema.OperationProcess:
			if done[worker].Overlaps(r) {
				t.Fatalf("two spans name an attempt in %v", r)
			}
			done[worker] = done[worker].Insert(r)
		case schema.EventRunning:
			running[worker] = running[worker].Insert(r)
		case schema.EventKilled:
			last = seq
		}
	}
	assert.Equal(t, last, len(ids), "the number of the kill, and of the spans that came")
	ledger, err := os.ReadFile(filepath.Join(folder, "ledger"))
	must.Succeed(t, err)
	for worker := range victimWorkers {
		applied := schema.SetOf(schema.Range{End: binary.NativeEndian.Uint64(ledger[8*worker:])})
		if len(done[worker].Subtract(applied))+len(applied.Subtract(done[worker]).Subtract(running[worker])) > 0 || running[worker].Len() > 1 {
			t.Errorf("worker %d applied %s; the evidence has %s done and %s running", worker, applied, done[worker], running[worker])
		}
	}
}
