package store

import (
	"errors"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/size"
)

func TestMigratingAgainChangesNothing(t *testing.T) {
	t.Parallel()
	s := connect(t, enginetest.DSN(t))
	require.ErrorIs(t, s.CheckFormat(t.Context()), errOlderFormat, "an empty database")
	must.Succeed(t, s.Migrate(t.Context()))
	must.Succeed(t, s.Append(t.Context(), attempt(1)))
	const tables = "SELECT name, uuid, total_rows FROM system.tables WHERE database = currentDatabase() AND total_rows > 0"
	before := lines(t, s, "SELECT toString(tuple(*)) FROM ("+tables+")")
	must.Succeed(t, s.Migrate(t.Context()))
	must.Succeed(t, s.CheckFormat(t.Context()))
	requireRows(t, lines(t, s, "SELECT toString(tuple(*)) FROM ("+tables+")"), before)
}

func TestManyClientsMigrateAtOnce(t *testing.T) {
	t.Parallel()
	for range size.Pick(1, 3) {
		dsn := enginetest.DSN(t)
		var group errgroup.Group
		for _, s := range []*Store{connect(t, dsn), connect(t, dsn), connect(t, dsn), connect(t, dsn)} {
			group.Go(func() error { return errors.Join(s.Migrate(t.Context()), s.Append(t.Context(), attempt(1))) })
		}
		must.Succeed(t, group.Wait())
		s := connect(t, dsn)
		requireRows(t, lines(t, s, "SELECT offset FROM records"), []string{line(1)})
		require.Zero(t, number(t, s, "SELECT count() - uniqExact(version_id) FROM "+versionTable), "migrations ran again")
	}
}

func TestAnInterruptedMigrationIsFinished(t *testing.T) {
	t.Parallel()
	for name, undo := range map[string]string{
		"before any version was noted": "TRUNCATE TABLE " + versionTable,
		"within the last migration":    "ALTER TABLE " + versionTable + " DELETE WHERE version_id > 8 SETTINGS mutations_sync = 1",
	} {
		t.Run(name, func(t *testing.T) {
			s := fresh(t)
			must.Succeed(t, s.Append(t.Context(), attempt(1)))
			execute(t, s, undo)
			execute(t, s, "DROP VIEW records")
			must.Succeed(t, s.Migrate(t.Context()))
			requireRows(t, lines(t, s, "SELECT offset FROM records"), []string{line(1)})
		})
	}
}

func TestANewerOrUnreleasedFormatIsRefused(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"999", "7"} {
		s := fresh(t)
		execute(t, s, "TRUNCATE TABLE "+versionTable)
		execute(t, s, "INSERT INTO "+versionTable+" (version_id, is_applied) VALUES ("+format+", 1)")
		for _, err := range []error{s.CheckFormat(t.Context()), s.Migrate(t.Context())} {
			assert.ErrorContains(t, err, "has format "+format)
		}
	}
}

func TestSeveralServersWithoutAClusterAreRefused(t *testing.T) {
	t.Parallel()
	dsn := must.Get(url.Parse(enginetest.DSN(t)))
	dsn.Host += "," + dsn.Host
	for _, database := range []string{dsn.Path, dsn.Path + "_absent"} {
		dsn.Path = database
		_, err := OpenOrCreate(t.Context(), dsn.String())
		assert.ErrorIs(t, err, errSeveralServers, database)
	}
	if _, err := Open(t.Context(), dsn.String()); !hasCode(err, unknownDatabase) {
		t.Errorf("the absent database now gives %v", err)
	}
}
