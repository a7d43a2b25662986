package store

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// plant adds evidence, a finding and a stream's state that are each some days old.
func plant(t *testing.T, s *Store, ages ...int) {
	t.Helper()
	for _, age := range ages {
		execute(t, s, "INSERT INTO evidence (arrived, kind, partition) SELECT now() - toIntervalDay(?), 'seal', ?", age, age)
		execute(t, s, "INSERT INTO finding_revisions (updated_at, partition) SELECT now() - toIntervalDay(?), ?", age, age)
		execute(t, s, "INSERT INTO checkpoints (updated_at, kind, id) SELECT now() - toIntervalDay(?), 'stream', ?", age, age)
	}
}

// awaitAges leaves the expiry to ClickHouse's own background work.
func awaitAges(t *testing.T, s *Store, evidence, findings, states string) {
	t.Helper()
	var got []string
	defer func() { t.Log("ages:", got) }()
	kafkatest.Eventually(t, "rows to expire", func() bool {
		got = nil
		for _, ages := range []string{"partition AS age FROM evidence", "partition AS age FROM finding_revisions", "id AS age FROM checkpoints WHERE kind = 'stream'"} {
			got = append(got, lines(t, s, "SELECT toString(arraySort(groupArray(age))) FROM (SELECT "+ages+")")...)
		}
		return slices.Equal(got, []string{line(evidence), line(findings), line(states)}) &&
			number(t, s, "SELECT count() FROM system.mutations WHERE database = currentDatabase() AND NOT is_done") == 0
	})
}

func TestRetentionCanBeRaisedAndLowered(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	dsn := enginetest.DSN(t)
	s := migrated(t, dsn)
	set := func(change, want Retention) {
		t.Helper()
		must.Succeed(t, s.SetRetention(t.Context(), change))
		require.Equal(t, want, must.Get(connect(t, dsn).Retention(t.Context())))
	}
	set(Retention{}, Retention{30 * day, 365 * day})
	plant(t, s, 0, 5, 29, 32, 367)
	awaitAges(t, s, "[0,5,29]", "[0,5,29,32]", "[0,5,29,32]")

	// Two centuries from now is past the end of ClickHouse's DateTime.
	const ages = 200 * 365 * day
	set(Retention{Evidence: ages}, Retention{ages, 365 * day})
	plant(t, s, 100, 400)
	awaitAges(t, s, "[0,5,29,100,400]", "[0,5,29,32,100]", "[0,5,29,32,100,400]")

	set(Retention{3 * day, 10 * day}, Retention{3 * day, 10 * day})
	awaitAges(t, s, "[0]", "[0,5]", "[0,5]")
}

func TestEveryTableFollowsARetentionThatAnOlderFormatSet(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	must.Succeed(t, s.save(t.Context(), savedRetention, Retention{Evidence: 50 * time.Hour, Findings: 70 * time.Hour}, nil))
	must.Succeed(t, s.SetRetention(t.Context(), Retention{}))
	requireRows(t, lines(t, s, `SELECT name FROM system.tables WHERE database = currentDatabase()
		AND engine LIKE '%MergeTree' AND engine_full NOT LIKE '%TTL toDateTime(least(%'`), []string{line("census"), line(versionTable), line("group_verdicts")})
}
