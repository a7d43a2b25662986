package main

import (
	"strings"
	"testing"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

// A scenario fails unless its planted faults are found, so this shows that the harness still fits the product.
func TestScenariosRunAtATinyScale(t *testing.T) {
	names := []string{"grpc", "gzip", "json", "replay", "early-commits", "compacted-exporter", "consumer", "latency", "history", "commands"}
	var table strings.Builder
	must.Succeed(t, run(t.Context(), options{records: 2000}, names, &table))
	for _, name := range names {
		if !strings.Contains(table.String(), "\n| "+name+" | ") {
			t.Errorf("%s has no row in:\n%s", name, &table)
		}
	}
}

func TestFaultsMatchOnlyThemselves(t *testing.T) {
	of := func(kind schema.Kind, partition int32, offsets ...uint64) faults {
		f := faults{}
		f.add(kind, partition, offsets...)
		return f
	}
	planted, more := of(schema.Duplicate, 1, 5, 6), of(schema.Duplicate, 1, 5, 6)
	more.add(schema.Lost, 2, 9)
	if err := of(schema.Duplicate, 1, 6, 5).match(planted); err != nil {
		t.Error(err)
	}
	for _, wrong := range []faults{{}, more, of(schema.Duplicate, 1, 5), of(schema.Duplicate, 2, 5, 6), of(schema.Lost, 1, 5, 6)} {
		if wrong.match(planted) == nil {
			t.Errorf("%v passed for %v", wrong, planted)
		}
	}
}

func TestARowSaysWhetherItsTargetIsMet(t *testing.T) {
	for want, r := range map[string]result{
		"| 1,000 | 100 | 10x | at least 10x | met |":    higher("", 1000, 100, 10),
		"| 30 | 84 | 2.8x | at least 3x | **missed** |": lower("", 30, 84, 3),
		"| 5 | 2 | 2.5x | at most 2x | **missed** |":    growth("", 5, 2, 2),
		"| 150 |  |  | at most 200 | met |":             limit("", 150, 200),
		"| 1,000 |  |  | at least 10x | not compared |": higher("", 1000, 0, 10),
	} {
		if got := r.row("name"); !strings.HasSuffix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
