package recorder

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestAttemptsAfterTheirCommitLeaveAtTheRequestSpacing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, collector := collecting(t, Options{})
		sound := Partition{"orders", 1}
		r.Polled(orders, 0, 499)
		commit(r, orders, 500)
		for offset := range int64(500) {
			r.Done(untraced, orders, offset, schema.OK)
			r.Done(untraced, sound, offset, schema.OK)
			time.Sleep(time.Millisecond)
			synctest.Wait()
			if unsent := offset + 1 - int64(collector.Offsets(0, schema.OperationProcess).Len()); unsent > requestSpacing.Milliseconds() {
				t.Fatalf("a kill after offset %d would take %d ms of evidence", offset, unsent)
			}
		}
		time.Sleep(2 * requestSpacing)
		requests := collector.Requests()
		if got := collector.Offsets(0, schema.OperationProcess).String(); got != "0-499" || requests > 22 {
			t.Errorf("%s arrived in %d requests", got, requests)
		}
		r.Done(untraced, orders, 500, schema.OK)
		time.Sleep(4 * requestSpacing)
		if hurried := collector.Offsets(1, schema.OperationProcess); len(hurried) > 0 || collector.Requests() != requests {
			t.Errorf("uncommitted records were hurried too: %q, and %d more requests", hurried, collector.Requests()-requests)
		}
		must.Succeed(t, r.Close())
		collector.CheckComplete(t)
	})
}
