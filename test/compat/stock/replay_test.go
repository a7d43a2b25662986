package stock

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	must.Succeed(t, err)
	require.Zero(t, tally.Rejected, "%+v", tally)
	require.NotZero(t, tally.Evidence, "%+v", tally)
	var failed schema.Ranges
	for i, chunk := range batch.Chunks {
		// Some emitters give Kafka's id of the cluster, which serve replaces with its name.
		batch.Chunks[i].Imported, batch.Chunks[i].Stream.Cluster = true, schema.DefaultCluster
		assert.Equal(t, schema.Stream{Cluster: schema.DefaultCluster, Group: s.name, Topic: s.topic()}, batch.Chunks[i].Stream)
		for _, e := range chunk.Events {
			require.Equal(t, schema.OpProcess, e.Op, e.Range)
			require.Equal(t, s.flags, e.Flags, e.Range)
			traced = traced.Union(schema.SetOf(e.Range))
			if e.Outcome == schema.Failed {
				failed = failed.Union(schema.SetOf(e.Range))
			}
		}
	}
	assert.Empty(t, traced.Subtract(s.traceable(c.ledger)), "unexpected spans")
	unfinished := c.ledger.where("begin", nil).Subtract(c.ledger.where("done", nil))
	assert.Equal(t, unfinished.String(), failed.String(), "failed spans, against the ledger")
	return batch, traced
}

// topic has dots, as Python's message ids have between their parts.
func (s *scenario) topic() string { return "orders.v1." + s.name }
