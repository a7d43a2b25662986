//go:build linux

package faults

import (
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestClickHouseIsDownOrConnectionsAreCut(t *testing.T) {
	t.Parallel()
	link := newProxy(t, enginetest.DSN(t))
	tr := newTrial(t, "--clickhouse", link.dsn)
	for range times(5, 100) {
		tr.pause(time.Second)
		link.cut()
	}
	tr.interrupt(times(1, 3), outage, link.refuse, link.heal)
	tr.verify()
}

// In the outages below, the analysis meets no error, so nothing restarts it.

func TestClickHouseIsBlackHoled(t *testing.T) {
	t.Parallel()
	link := newProxy(t, enginetest.DSN(t))
	tr := newTrial(t, "--clickhouse", link.dsn)
	// The senders' requests time out meanwhile.
	tr.interrupt(times(1, 2), requestTimeout+time.Second, link.blackHole, link.heal)
	// So do the insert and the analysis lock.
	tr.interrupt(times(0, 1), 45*time.Second, link.blackHole, link.heal)
	tr.verify()
}

func TestOnlyInsertsOfEvidenceFail(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tr := newTrial(t, "--data", dir)
	db := rig.NewClickHouse(t, dir).Start()
	tr.interrupt(times(1, 3), outage,
		func() { db.Execute("ALTER TABLE evidence MODIFY SETTING max_parts_in_total = 1") },
		func() {
			tr.serve.AwaitProbe("503 ")
			db.Execute("ALTER TABLE evidence RESET SETTING max_parts_in_total")
		})
	assert.NotContains(t, tr.serve.Log(), "analysis is waiting", "the analysis was meant to keep passing")
	tr.verify()
}

func TestOnlyTheReceiverIsDown(t *testing.T) {
	t.Parallel()
	dsn := enginetest.DSN(t)
	tr := startTrial(t, newServe(t, "--clickhouse", dsn, "--roles", "receive"), newServe(t, "--clickhouse", dsn, "--roles", "analyze,show"))
	tr.interrupt(times(1, 3), outage, func() { tr.serve.End(syscall.SIGKILL) }, func() { tr.serve.Start() })
	tr.verify()
}

func TestReceiverIsBusy(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	tr := newTrial(t, "--data", t.TempDir())
	var uploads []net.Conn
	// An upload that stops halfway holds its share of the bytes in flight.
	stall := func(count, size int) {
		for range count {
			if conn, err := net.Dial("tcp", tr.serve.OTLPHTTP); err == nil {
				uploads = append(uploads, conn)
				_, _ = fmt.Fprintf(conn, "POST /v1/traces HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/x-protobuf\r\nContent-Length: %d\r\n\r\n%s",
					2*size, make([]byte, size)) // Those that find no room are refused.
			}
		}
	}
	var stop func()
	tr.interrupt(1, 2*outage, func() {
		stall(130, 600<<10)
		stop = repeat(t, stepInterval/2, func() { stall(10, 1) })
	}, func() {
		stop()
		for _, conn := range uploads {
			_ = conn.Close()
		}
	})
	tr.verify()
}

func TestServeIsFrozen(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	tr := newTrial(t, "--data", t.TempDir())
	for _, pid := range []int{tr.serve.Cmd.Process.Pid, tr.serve.engine()} {
		tr.interrupt(1, requestTimeout+time.Second,
			func() { must.Succeed(t, syscall.Kill(pid, syscall.SIGSTOP)) },
			func() { must.Succeed(t, syscall.Kill(pid, syscall.SIGCONT)) })
	}
	tr.verify()
}
