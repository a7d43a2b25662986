package e2e

import (
	"maps"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

var sound = consumer{Batch: 100}

// requireFinding requires that r holds exactly one finding, as described.
func requireFinding(t *testing.T, r report, kind schema.Kind, severity schema.Severity, state schema.State, want set) schema.Finding {
	t.Helper()
	if len(r.Findings) != 1 {
		t.Fatalf("want one %s, got %+v", kind, r.Findings)
	}
	f := r.Findings[0]
	if f.Kind != kind || f.Severity != severity || f.State != state || !maps.Equal(r.records(kind), want) {
		t.Errorf("want %s, %s and %s on %s, got %+v", kind, severity, state, want, f)
	}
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
	requireSame(t, "missing from the ledger", s.produced.without(atLeast(1, s.ledger())), between(0, 10, 25))
	after := requireFinding(t, s.verdict(), schema.ReplayExpired, schema.Critical, schema.Open, between(0, 10, 25))
	if after.ID != before.ID || after.Confidence != schema.Confirmed {
		t.Errorf("after the next commit, %+v became %+v", before, after)
	}
}

func TestDeletedRecordsExpireBetweenTwoSamples(t *testing.T) {
	takeTurn(t)
	// With this interval, serve samples only as it starts.
	s := newScenario(t, ownServe(t, "--sample-interval", "1h"), 1, nil)
	s.produce(10)
	s.drain(sound)
	s.produce(30)
	s.serve.restart()
	slowly(t, "the first sample", func() bool {
		streams := s.serve.findings(t, s.group).Coverage.Streams
		return len(streams) == 1 && streams[0].Broker
	})

	s.deleteBelow(25)
	s.drain(sound)
	requireSame(t, "missing from the ledger", s.produced.without(atLeast(1, s.ledger())), between(0, 10, 25))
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
	if after := requireFinding(t, s.verdict(), schema.ReplayExpiring, schema.Warning, schema.Resolved, between(0, 10, 30)); after.ID != before.ID {
		t.Errorf("finding %s was resolved as %s", before.ID, after.ID)
	}
}
