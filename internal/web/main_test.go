package web

import (
	"encoding/binary"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/audit"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

var config = analyzers.Config{Skew: time.Minute}

// script writes a history by hand, on partition 0 of orders. Each span takes 3 ms, and begins 5 ms after the one before.
type script struct {
	schema.Batch
	stream   schema.Stream
	instance schema.Instance
	clock    time.Time
	spans    uint64
}

func newScript() *script { return &script{clock: time.Now().Add(-3 * time.Hour).Truncate(time.Second)} }

func (s *script) in(group string) *script {
	s.stream = schema.Stream{Cluster: schema.DefaultCluster, Group: group, Topic: "orders"}
	return s.by("worker-1", "node-1")
}

func (s *script) by(instance, host string) *script {
	s.instance = schema.Instance{Name: instance, Host: host, Run: s.stream.Group}
	return s
}

func (s *script) wait(d time.Duration) *script {
	s.clock = s.clock.Add(d)
	return s
}

func (s *script) span(op schema.Op, start, end uint64, outcome schema.Outcome) *script {
	if n := len(s.Chunks) - 1; n < 0 || s.Chunks[n].Stream != s.stream || s.Chunks[n].Peer != (schema.Stream{}) || s.Chunks[n].Instance != s.instance || len(s.Chunks[n].Events) == 2048 {
		s.Chunks = append(s.Chunks, schema.Chunk{Stream: s.stream, Instance: s.instance, Imported: true})
	}
	s.spans++
	e := schema.Event{Range: schema.Range{Start: start, End: end}, Op: op, Outcome: outcome, Began: s.clock.UnixNano(), Ended: s.clock.Add(3 * time.Millisecond).UnixNano()}
	binary.BigEndian.PutUint64(e.TraceID[8:], s.spans)
	binary.BigEndian.PutUint64(e.SpanID[:], s.spans)
	chunk := &s.Chunks[len(s.Chunks)-1]
	chunk.Events = append(chunk.Events, e)
	return s.wait(5 * time.Millisecond)
}

func (s *script) poll(start, end uint64) *script { return s.span(schema.OpPoll, start, end, schema.OK) }
func (s *script) commit(offset uint64) *script {
	return s.span(schema.OpCommit, offset, offset, schema.OK)
}

// each makes an attempt at each record.
func (s *script) each(start, end uint64, outcome schema.Outcome) *script {
	for offset := start; offset < end; offset++ {
		s.span(schema.OpProcess, offset, offset+1, outcome)
	}
	return s
}

// losing commits past the failure of base+17 to base+19, and hands over an hour later.
func (s *script) losing(base uint64) *script {
	s.poll(base, base+10).each(base, base+10, schema.OK).commit(base + 10)
	s.poll(base+10, base+20).each(base+10, base+17, schema.OK).each(base+17, base+20, schema.Failed).commit(base + 20)
	return s.wait(time.Hour).by("worker-2", "node-2").poll(base+20, base+30).each(base+20, base+30, schema.OK).commit(base + 30)
}

// sampled is the watcher's word that the group has committed this offset, on a topic that keeps records for a week.
func (s *script) sampled(committed, end uint64) *script {
	s.Samples = append(s.Samples, schema.Sample{
		Stream: s.stream, At: s.clock.UnixNano(), Committed: committed, LogEnd: end, LastStable: end, Members: schema.Subscribed,
		Settings: &schema.TopicSettings{Retention: 7 * 24 * time.Hour, RetentionBytes: -1},
	})
	s.WatchReports = []schema.WatchReport{{Cluster: schema.DefaultCluster, At: time.Now().UnixNano(), SeesEveryCommit: true}}
	return s.wait(5 * time.Millisecond)
}

// file is the path of the history's page.
func (s *script) file(t testing.TB) string {
	t.Helper()
	auditor := analyzers.Check(config, s.Batch)
	var page strings.Builder
	must.Succeed(t, WriteFile(&page, render.Audit{Findings: auditor.Findings(), Coverage: render.Coverage{Streams: auditor.Coverage(), Clusters: auditor.WatchReports()}}, s.Batch, time.Now()))
	path := filepath.Join(t.TempDir(), "page.html")
	must.Succeed(t, os.WriteFile(path, []byte(page.String()), 0o600))
	return path
}

// service is the handler on an empty store, under a prefix as behind a proxy.
type service struct {
	t   testing.TB
	db  *store.Store
	url string
}

func serve(t testing.TB) service {
	t.Helper()
	db, err := store.Open(t.Context(), enginetest.DSN(t))
	must.Succeed(t, err)
	t.Cleanup(func() { db.Close() })
	must.Succeed(t, db.Migrate(t.Context()))
	server := httptest.NewServer(http.StripPrefix("/audit", Handler(db, slog.New(slog.DiscardHandler), config)))
	t.Cleanup(server.Close)
	return service{t, db, server.URL + "/audit/"}
}

func (s service) load(history *script) service {
	s.t.Helper()
	must.Succeed(s.t, (&audit.Loop{Store: s.db, Config: config, Log: slog.New(slog.DiscardHandler)}).Import(s.t.Context(), history.Batch))
	return s
}

// only is a group's one finding of this kind.
func (s service) only(group string, kind schema.Kind) schema.Finding {
	s.t.Helper()
	found, err := s.db.Findings(s.t.Context(), store.Filter{Groups: []string{group}, Kinds: []string{string(kind)}})
	require.NoError(s.t, err)
	require.Len(s.t, found, 1, "%s of %s", kind, group)
	return found[0]
}

func (s service) get(status int, path string) (string, http.Header) {
	s.t.Helper()
	response, err := http.Get(s.url + path)
	must.Succeed(s.t, err)
	defer response.Body.Close()
	body := must.Get(io.ReadAll(response.Body))
	require.Equal(s.t, status, response.StatusCode, "%s\n%s", path, body[max(0, len(body)-1000):])
	return string(body), response.Header
}

func (s service) ok(path string) string {
	s.t.Helper()
	body, _ := s.get(http.StatusOK, path)
	return body
}
