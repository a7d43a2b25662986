//go:build linux

package faults

import (
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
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
