package store

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) {
	if dsn := os.Getenv(holderVariable); dsn != "" {
		holdLock(dsn)
	}
	enginetest.Main(m)
}

var (
	orders = schema.Stream{Cluster: schema.DefaultCluster, Group: "billing", Topic: "orders"}
	worker = schema.Instance{Service: "billing", Name: "worker-1", Host: "host-1", Run: "run-1"}

	// awkwardNames would each break a query that took it for anything but text.
	awkwardNames = []string{`it's`, `a"b`, `back\`, `\'`, `what?`, `$1`, `@name`, `{x:String}`, "`tick`", "a,b", "%d", "line\nbreak", "nul\x00", "grüße"}
)

func connect(t testing.TB, dsn string) *Store {
	t.Helper()
	s, err := Open(t.Context(), dsn)
	must.Succeed(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func migrated(t testing.TB, dsn string) *Store {
	t.Helper()
	s := connect(t, dsn)
	must.Succeed(t, s.Migrate(t.Context()))
	return s
}

func fresh(t testing.TB) *Store {
	t.Helper()
	return migrated(t, enginetest.DSN(t))
}

func execute(t testing.TB, s *Store, statement string, args ...any) {
	t.Helper()
	must.Succeed(t, s.conn.Exec(t.Context(), statement, args...))
}

func number(t *testing.T, s *Store, query string, args ...any) int {
	t.Helper()
	var n int64
	must.Succeed(t, s.conn.QueryRow(t.Context(), "SELECT toInt64(assumeNotNull(("+query+")))", args...).Scan(&n))
	return int(n)
}

func event(op schema.Op, start, end uint64) schema.Event {
	return schema.Event{Op: op, Range: schema.Range{Start: start, End: end}, Began: 1, Ended: 2}
}

func batchOf(events ...schema.Event) schema.Batch {
	return schema.Batch{Chunks: []schema.Chunk{{Stream: orders, Instance: worker, Events: events}}}
}

func attempt(offset uint64) schema.Batch { return batchOf(event(schema.OpProcess, offset, offset+1)) }

func pick[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

// line joins values so that two rows are equal only if each value is.
func line(values ...any) string {
	for i, value := range values {
		switch at := value.(type) {
		case time.Time:
			value = at.UnixNano()
		case *time.Time:
			if at != nil {
				value = at.UnixNano()
			}
		}
		values[i] = fmt.Sprint(value)
		if values[i] == "<nil>" {
			values[i] = "NULL"
		}
	}
	return fmt.Sprintf("%q", values)
}

func lines(t *testing.T, s *Store, query string) (rows []string) {
	t.Helper()
	must.Succeed(t, s.Query(t.Context(), query, func([]string) {}, func(values []any) error {
		rows = append(rows, line(values...))
		return nil
	}))
	return rows
}
