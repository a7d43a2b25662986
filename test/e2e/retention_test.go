package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
)

var sound = consumer{Batch: 100}

// requireFinding requires that r holds exactly one finding, as described.
func requireFinding(t *testing.T, r report, kind schema.Kind, severity schema.Severity, state schema.State, want set) schema.Finding {
	t.Helper()
	require.Len(t, r.Findings, 1)
	f := r.Findings[0]
	assert.Equal(t, []any{kind, severity, state, want}, []any{f.Kind, f.Severity, f.State, r.records(kind)}, "%+v", f)
	return f
}

func TestDeletedRecordsExpire(t *testing.T) {
	takeTurn(t)
	s := newScenario(t, sharedServe(t), 1, nil)
	s.produce(10)
	s.drain(sound)
	s.produce(30)
	s.deleteBelow(25)
	s.awaitFinding(schema.ReplayExpired)
	before := requireFinding(t, s.serve.findings(t, s.group), schema.ReplayExpired, schema.Critical, schema.Open, between(0, 10, 25))

	s.drain(sound)
	assert.Equal(t, between(0, 10, 25), s.produced.without(atLeast(1, s.ledger())), "missing from the ledger")
	after := requireFinding(t, s.verdict(), schema.ReplayExpired, schema.Critical, schema.Open, between(0, 10, 25))
	assert.Equal(t, before.ID, after.ID)
	assert.Equal(t, schema.Confirmed, after.Confidence)
}

func TestDeletedRecordsExpireBetweenTwoSamples(t *testing.T) {
	takeTurn(t)
	// With this interval, serve samples only as it starts.
	s := newScenario(t, ownServe(t, "--sample-interval", "1h"), 1, nil)
	s.produce(10)
	s.drain(sound)
	s.produce(30)
	s.serve.restart()
	s.serve.awaitReport(t, "the first sample", s.group, func(r report) bool {
		return len(r.Coverage.Streams) == 1 && r.Coverage.Streams[0].Broker
	})

	s.deleteBelow(25)
	s.drain(sound)
	assert.Equal(t, between(0, 10, 25), s.produced.without(atLeast(1, s.ledger())), "missing from the ledger")
	s.serve.restart()
	s.awaitFinding(schema.ReplayExpired)

	s.produce(10)
	s.drain(sound)
	s.serve.restart()
	s.awaitGrace()
	requireFinding(t, s.serve.findings(t, s.group), schema.ReplayExpired, schema.Critical, schema.Open, between(0, 10, 25))
}

func TestExpiringRecordsResolveOnceRead(t *testing.T) {
	takeTurn(t)
	s := newScenario(t, sharedServe(t), 1, map[string]string{"retention.ms": "3600000"})
	old := time.Now().Add(-50 * time.Minute)
	s.expect(s.write(s.client, 10, old))
	s.drain(sound)
	s.expect(s.write(s.client, 20, old))
	s.produce(10)
	before := requireFinding(t, s.verdict(), schema.ReplayExpiring, schema.Warning, schema.Open, between(0, 10, 30))

	s.drain(sound)
	s.requireExactlyOnce()
	after := requireFinding(t, s.verdict(), schema.ReplayExpiring, schema.Warning, schema.Resolved, between(0, 10, 30))
	assert.Equal(t, before.ID, after.ID)
}
