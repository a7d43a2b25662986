package store

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestCallersThatWaitShareAnInsert(t *testing.T) {
	t.Parallel()
	const callers = 200
	s := fresh(t)
	// As if an insert were under way.
	s.writer.turn.Lock()
	var group errgroup.Group
	for i := range uint64(callers) {
		group.Go(func() error { return s.Append(t.Context(), attempt(i)) })
	}
	kafkatest.Eventually(t, "every caller to wait", func() bool {
		s.writer.mu.Lock()
		defer s.writer.mu.Unlock()
		return s.writer.next != nil && len(s.writer.next.chunks) == callers
	})
	s.writer.turn.Unlock()
	must.Succeed(t, group.Wait())
	requireRows(t, lines(t, s, "SELECT countIf(kind = 'events'), countIf(kind = 'receipt'), uniqExact(_part) FROM evidence"), []string{line(1, 1, 1)})
	requireRows(t, lines(t, s, "SELECT count() FROM records"), []string{line(callers)})
}

func TestEvidenceOutlivesACallerThatGivesUp(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	s.writer.turn.Lock()
	err := s.Append(gone, attempt(7))
	s.writer.turn.Unlock()
	require.ErrorIs(t, err, context.Canceled, "before the insert")
	kafkatest.Eventually(t, "the row", func() bool { return number(t, s, "SELECT count() FROM records") == 1 })
}

func TestAFullQueueRefusesMore(t *testing.T) {
	s := &Store{writer: writer{next: &sharedInsert{bytes: maxQueued + 1}}}
	require.ErrorIs(t, s.Append(t.Context(), attempt(0)), errBacklog)
}

func TestAFailedInsertIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	execute(t, s, "DROP TABLE evidence")
	require.Error(t, s.Append(t.Context(), attempt(0)))
}

func TestWhatWasAcknowledgedSurvivesAKilledEngine(t *testing.T) {
	t.Parallel()
	options := engine.Options{Dir: t.TempDir()}
	first, err := engine.Open(t.Context(), options)
	must.Succeed(t, err)
	defer first.Close()
	s := migrated(t, first.DSN())

	const senders = 8
	var mu sync.Mutex
	var acknowledged []uint64
	var sending sync.WaitGroup
	for sender := range uint64(senders) {
		// A sender stops at its first error, so the wait below ends only if a dead engine gives one.
		sending.Go(func() {
			for offset := sender; s.Append(t.Context(), attempt(offset)) == nil; offset += senders {
				mu.Lock()
				acknowledged = append(acknowledged, offset)
				mu.Unlock()
			}
		})
	}
	kafkatest.Eventually(t, "some acknowledgements", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(acknowledged) >= 10*senders
	})
	must.Succeed(t, first.Close()) // This is a SIGKILL.
	sending.Wait()
	assert.Error(t, s.Append(t.Context(), attempt(1<<40)), "acknowledged with ClickHouse down")

	second, err := engine.Open(t.Context(), options)
	must.Succeed(t, err)
	defer second.Close()
	s = migrated(t, second.DSN())
	assert.Equal(t, len(acknowledged), number(t, s, "SELECT count() FROM records WHERE offset IN ?", acknowledged), "acknowledged records in the evidence")
	news, _, err := s.OpenInbox(Cursor{}).Read(t.Context())
	must.Succeed(t, err)
	announced := schema.Normalize(offsetsOf(news.Chunks))
	for _, offset := range acknowledged {
		assert.True(t, announced.Contains(offset), "the inbox lacks %d", offset)
	}
}
