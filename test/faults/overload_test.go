//go:build linux

package faults

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/size"
)

// mostMemory bounds serve's resident size, in MiB, whatever its senders offer.
const mostMemory = 1024

// It runs alone, or it would starve the senders of the trials.
func TestOverloadIsRefusedInBoundedMemory(t *testing.T) {
	link := newProxy(t, enginetest.DSN(t))
	s := newServe(t, "--clickhouse", link.dsn)
	s.Start()
	flood := consumer{group: "flood", topic: "events", began: time.Now(), partitions: 4, batch: 1000}
	body, senders := flood.request(0, false), times(300, 1000)
	link.blackHole()

	ctx, stop := context.WithCancel(t.Context())
	var sending sync.WaitGroup
	var refused [2]atomic.Int64
	var offered atomic.Int64
	for i := range senders {
		sending.Go(func() {
			for again := true; again; again = sleep(ctx, time.Second) {
				// A sender that gives up leaves its evidence waiting, and comes back with more.
				brief, cancel := context.WithTimeout(ctx, 3*time.Second)
				err := s.export(brief, transports[i%2], body)
				cancel()
				offered.Add(int64(len(body)))
				switch {
				case errors.Is(err, errRetry):
					refused[i%2].Add(1)
				case err == nil || errors.Is(err, errFinal):
					t.Errorf("with ClickHouse stalled, the answer was: %v", err)
					return
				}
			}
		})
	}
	rig.Await(t, "both transports to refuse", func() string {
		return rig.Unless(offered.Load()>>20 > int64(times(size.Pick(1, 2), 15))*mostMemory && refused[0].Load() > 0 && refused[1].Load() > 0)
	})
	stop()
	sending.Wait()
	stalled := mebibytes(t, s.Cmd.Process.Pid, "VmHWM")
	link.heal()

	// What was never acknowledged is sent again, and counts once.
	(&load{t: t, to: s}).deliver(t.Context(), transports[0], body, stepInterval)
	s.awaitAudit("state=all", func(got audit) string { return flood.wrong(1, got) })
	peak := mebibytes(t, s.Cmd.Process.Pid, "VmHWM")
	t.Logf("%d senders offered %d MiB in requests of %d KiB; %d refusals over HTTP and %d over gRPC; the peak of serve was %d MiB, and %d MiB once it had caught up",
		senders, offered.Load()>>20, len(body)>>10, refused[0].Load(), refused[1].Load(), stalled, peak)
	assert.LessOrEqual(t, peak, mostMemory, "serve's peak in MiB")
}
