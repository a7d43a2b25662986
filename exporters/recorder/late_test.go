package recorder

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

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
		assert.Equal(t, "0-499", collector.Offsets(0, schema.OperationProcess).String())
		assert.LessOrEqual(t, requests, 22)
		r.Done(untraced, orders, 500, schema.OK)
		time.Sleep(4 * requestSpacing)
		assert.Empty(t, collector.Offsets(1, schema.OperationProcess), "uncommitted records were hurried too")
		assert.Equal(t, requests, collector.Requests())
		must.Succeed(t, r.Close())
		collector.CheckComplete(t)
	})
}
