package stock

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// capture is what one run of a scenario left.
type capture struct {
	ledger ledger
	// requests is the program's OTLP requests as one, and export what `commitaudit export` wrote.
	requests, export []byte
}

func (s *scenario) file(name string) string { return filepath.Join("testdata", s.name, name) }

func TestCapturedTraffic(t *testing.T) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			read := func(name string) []byte {
				content, err := os.ReadFile(s.file(name))
				must.Succeed(t, err)
				return content
			}
			s.replay(t, capture{readLedger(string(read("ledger.txt"))), read("requests.pb"), read("export.jsonl")})
		})
	}
}

// replay judges the export as `commitaudit check` would, with the attempts decoded afresh from the requests.
func (s *scenario) replay(t *testing.T, c capture) {
	t.Helper()
	history, traced := s.decode(t, c)
	_, err := otlp.ReadFile("export", bytes.NewReader(c.export), func(batch schema.Batch) error {
		chunks := batch.Chunks
		batch.Chunks = nil
		for _, chunk := range chunks {
			if chunk.Instance == schema.Watcher {
				batch.Chunks = append(batch.Chunks, chunk)
			}
		}
		history.Add(batch)
		return nil
	})
	must.Succeed(t, err)
	s.judge(t, c.ledger, traced, analyzers.Check(analyzers.Config{Skew: skew}, history).Findings())
}

// decode checks the requests' attempts against the ledger, and returns the records that they name.
func (s *scenario) decode(t *testing.T, c capture) (batch schema.Batch, traced schema.Ranges) {
	t.Helper()
	batch, tally, err := otlp.DecodeProto(c.requests)
	if err != nil || tally.Rejected > 0 || tally.Evidence == 0 {
		t.Fatalf("decode the requests: %v, %+v", err, tally)
	}
	var failed schema.Ranges
	for i, chunk := range batch.Chunks {
		// Some emitters give Kafka's id of the cluster, which serve replaces with its name.
		batch.Chunks[i].Imported, batch.Chunks[i].Stream.Cluster = true, schema.DefaultCluster
		if chunk.Stream.Group != s.name || chunk.Stream.Topic != s.topic() || chunk.Stream.Partition != 0 {
			t.Errorf("spans of %+v", chunk.Stream)
		}
		for _, e := range chunk.Events {
			if e.Op != schema.OpProcess || e.Flags != s.flags {
				t.Fatalf("want an attempt with flags %04b, got %s %v with %04b", s.flags, e.Op, e.Range, e.Flags)
			}
			if traced = traced.Union(schema.SetOf(e.Range)); e.Outcome == schema.Failed {
				failed = failed.Union(schema.SetOf(e.Range))
			}
		}
	}
	if extra := traced.Subtract(s.traceable(c.ledger)); len(extra) > 0 {
		t.Errorf("unexpected spans for [%v]", extra)
	}
	if want := c.ledger.where("begin", nil).Subtract(c.ledger.where("done", nil)); failed.String() != want.String() {
		t.Errorf("spans failed for [%v], and the ledger for [%v]", failed, want)
	}
	return batch, traced
}

// topic has dots, as Python's message ids have between their parts.
func (s *scenario) topic() string { return "orders.v1." + s.name }
