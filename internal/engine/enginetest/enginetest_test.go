package enginetest_test

import (
	"database/sql"
	"testing"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

func TestEachDatabaseStartsEmpty(t *testing.T) {
	for range 2 {
		db, err := sql.Open("clickhouse", enginetest.DSN(t))
		if err != nil {
			t.Fatal(err)
		}
		// In a database that was handed out before, the table would exist.
		if _, err := db.Exec("CREATE TABLE t (n UInt64) ENGINE MergeTree ORDER BY n"); err != nil {
			t.Error(err)
		}
		db.Close()
	}
}
