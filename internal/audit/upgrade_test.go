package audit

import (
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/pressly/goose/v3"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/schema"
)

// format3 makes a store as that version left it: it has judged a loss in billing and three
// stock spans, and has yet to read the same loss in the group unread.
func format3(t *testing.T) (dsn string) {
	dsn = enginetest.DSN(t)
	options, err := clickhouse.ParseDSN(dsn)
	must(t, err)
	db := clickhouse.OpenDB(options)
	defer db.Close()
	files, err := fs.Sub(schema.Migrations, "migrations")
	must(t, err)
	provider, err := goose.NewProvider(goose.DialectClickHouse, db, files, goose.WithTableName("commitaudit_migrations"))
	must(t, err)
	_, err = provider.UpTo(t.Context(), 3)
	must(t, err)
	rows, err := os.ReadFile("testdata/format3.sql")
	must(t, err)
	for statement := range strings.Lines(string(rows)) {
		if !strings.HasPrefix(statement, "--") {
			_, err := db.ExecContext(t.Context(), statement)
			must(t, err)
		}
	}
	return dsn
}

func TestAStoreOfFormat3OpensWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t, format3(t), 0)
	before := r.findings()
	id := requireLoss(t, before, schema.Open, "4-9")

	resent := step(2, schema.OpProcess, 1, 2)
	resent.Flags, resent.TraceID, resent.SpanID = schema.Stock, [16]byte{0: 7, 15: 2}, [8]byte{1, 2, 3, 4, 5, 6, 7, 1}
	after := r.judge(spans("stock", resent))
	if len(after) != 2 || !reflect.DeepEqual(after[:1], before) || after[1].Group != "unread" || r.published.Load() != 1 {
		t.Fatalf("published %d, and the findings went from %+v to %+v", r.published.Load(), before, after)
	}
	requireLoss(t, after[1:], schema.Open, "4-9")

	// This needs the old rows and the old checkpoint, beside a new row.
	if revised := r.judge(spans("billing", step(3, schema.OpProcess, 4, 7))); len(revised) != 2 || requireLoss(t, revised[:1], schema.Open, "7-9") != id {
		t.Errorf("got %+v", revised)
	}

	var got []string
	must(t, r.Store.Query(t.Context(), `SELECT group, op, start_offset, end_offset, toUnixTimestamp64Micro(ended_at) - 1798000000000000, right(trace_id, 2), span_id
		FROM events WHERE group != 'unread' ORDER BY group, began_at`, func([]string) {}, func(values []any) error {
		got = append(got, fmt.Sprint(values))
		return nil
	}))
	want := []string{
		"[billing poll 0 10 1000001 00 0100000000000000]", "[billing process 0 4 2000001 00 0200000000000000]",
		"[billing process 4 7 3000001 00 0300000000000000]", "[billing commit 10 10 5000001 00 0500000000000000]",
		"[stock process 0 1 1000001 01 0000]", "[stock process 1 2 2000001 02 0001]", "[stock process 2 3 3000001 03 0002]",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the events are %q", got)
	}
}
