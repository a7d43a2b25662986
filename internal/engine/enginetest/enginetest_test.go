package enginetest_test

import (
	"testing"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

func TestEachDatabaseStartsEmpty(t *testing.T) {
	for range 2 {
		// In a database that was handed out before, the table would exist.
		must.Succeed(t, enginetest.Connect(t, enginetest.DSN(t)).Exec(t.Context(), "CREATE TABLE t (n UInt64) ENGINE MergeTree ORDER BY n"))
	}
}
