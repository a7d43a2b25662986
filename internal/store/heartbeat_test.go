package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/test/must"
)

func TestInboxMeasuresTheTimeWithoutAHeartbeat(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	in := s.OpenInbox(Cursor{})
	must.Succeed(t, s.Append(t.Context(), attempt(1)))
	if requireNews(t, in, 1); in.WithoutHeartbeat != 0 || in.Cursor.Heartbeat != 0 {
		t.Fatalf("without any receiver: %v since %d", in.WithoutHeartbeat, in.Cursor.Heartbeat)
	}

	// Evidence from a file or a watcher is no heartbeat.
	in.Cursor.Heartbeat = in.Cursor.At.Add(-time.Hour).UnixNano()
	must.Succeed(t, s.Append(t.Context(), attempt(2)))
	requireNews(t, in, 2)
	assert.GreaterOrEqual(t, in.WithoutHeartbeat, time.Hour, "an hour after the last heartbeat")

	// The read that ends a gap still tells of it. This heartbeat is read back, as one of another process is.
	in.Close()
	must.Succeed(t, s.Heartbeat(t.Context()))
	in = s.OpenInbox(in.Cursor)
	requireNews(t, in)
	assert.GreaterOrEqual(t, in.WithoutHeartbeat, time.Hour, "at the end of the gap")
	requireNews(t, in)
	assert.Less(t, in.WithoutHeartbeat, time.Hour, "after the gap")
}
