//go:build linux || darwin

package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

type downCollector struct{}

func (downCollector) ExportSpans(context.Context, []sdktrace.ReadOnlySpan) error {
	return errors.New("down")
}
func (downCollector) Shutdown(context.Context) error { return nil }

func TestCheckReadsTheJournalsOfDeadConsumers(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_FAIL_ON=never")
	u.fails("no *.journal file", "check", ".")
	lose := func(group string) (r *recorder.Recorder) {
		r, err := recorder.New(recorder.Consumer{Group: group}, recorder.Options{
			Exporter: downCollector{}, Journal: u.dir, BufferBytes: 1 << 20, CloseTimeout: time.Millisecond, OnError: func(error) {},
		})
		must.Succeed(t, err)
		at := recorder.Partition{Topic: "orders"}
		r.Polled(at, 0, 9)
		r.StartCommit(map[recorder.Partition]int64{at: 10}).End(recorder.Always(schema.OK))
		return r
	}
	_ = lose("dead").Close() // It fails, and leaves its journal.
	dead, err := filepath.Glob(filepath.Join(u.dir, "*"))
	must.Succeed(t, err)
	defer lose("live").Close()

	assert.Equal(t, "dead lost 0-9", brief(u.audit("check", dead[0])), "the file")
	assert.Equal(t, "dead lost 0-9", brief(u.audit("check", ".", dead[0])), "the folder and the file")
	_, notes := u.exits(0, "check", ".")
	rig.Contains(t, notes, "skipped journal", "its consumer is still running")

	whole, err := os.ReadFile(dead[0])
	must.Succeed(t, err)
	assert.Equal(t, "dead lost 0-9", brief(u.audit("check", u.write("copy", string(whole)))), "a copy under any name")
	u.fails("journal torn: it is cut short", "check", u.write("torn", string(whole[:200])))
	u.write("notes.journal", "some notes")
	u.fails("notes.journal: it is not a commitaudit journal", "check", ".")
}
