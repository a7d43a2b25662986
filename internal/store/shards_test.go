package store

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// The other shard gives no answer while it lacks its table of parked evidence.
func TestAnAnalysisWaitsForAShardThatIsDownUnlessItTakesOverInGoodOrder(t *testing.T) {
	t.Parallel()
	options, otherDSN := engine.Options{Dir: t.TempDir()}, enginetest.DSN(t)
	server, err := engine.Open(t.Context(), options)
	must.Succeed(t, err)
	defer func() { server.Close() }()
	analyze := func(when string, wantWait bool) {
		t.Helper()
		s := migrated(t, server.DSN())
		s.cluster, s.number = &cluster{shards: []*Store{s, connect(t, otherDSN)}}, 1
		held, release := awaitLock(t, s)
		defer release()
		in := s.OpenInbox(Cursor{})
		_, _, err := in.Read(held)
		must.Succeed(t, err)
		assert.Equal(t, wantWait, in.MayLackParked, when+", whether the analysis waits for the other shard")
	}
	own, other := connect(t, server.DSN()), connect(t, otherDSN)
	otherAnswersOnce := func() {
		t.Helper()
		execute(t, other, fmt.Sprintf(createParked, other.options.Auth.Database))
		analyze("while it answers", false)
		execute(t, other, "DROP TABLE parked")
	}

	analyze("at first", true)
	analyze("after one that waited", true)
	kafkatest.Eventually(t, "a whole second of uptime", func() bool { return number(t, own, "uptime()") > 0 })
	otherAnswersOnce()
	analyze("after one that had its answer", false)
	analyze("after a second change of analyzer", false)

	must.Succeed(t, server.Close())
	server, err = engine.Open(t.Context(), options)
	must.Succeed(t, err)
	analyze("after its own server was down", true)

	own = connect(t, server.DSN())
	otherAnswersOnce()
	kafkatest.Eventually(t, "the lease to end", func() bool {
		return number(t, own, "SELECT dateDiff('millisecond', max(updated_at), now64(9)) FROM checkpoints") > int(completeLease.Milliseconds())
	})
	analyze("long after the last one", true)
}

func TestEvidenceThatAnEarlierVersionParkedKeepsItsWatchReports(t *testing.T) {
	var parked bytes.Buffer
	must.Succeed(t, gob.NewEncoder(&parked).Encode(parcel{Notes: []byte(`{"Witnesses":[{"cluster":"east"}]}`)}))
	assert.Len(t, must.Get(unwrap(parked.Bytes())).WatchReports, 1)
}
