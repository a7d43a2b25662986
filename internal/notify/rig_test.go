package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

const (
	secretPath = "/hooks/s3cr3t"
	hostile    = "<!channel> <https://x.example|a> &amp; *b*\r\nBcc: x@example.com\r\n.\r\n\x1b[2Jü"
)

func finding(group string, partition int, kind schema.Kind, severity schema.Severity, records uint64) schema.Finding {
	return schema.Finding{
		ID: fmt.Sprintf("%016x", schema.Hash(group, fmt.Sprint(partition), string(kind)))[:12], Kind: kind, Severity: severity, State: schema.Open,
		Confidence: schema.Confirmed, Cause: "commit_before_process", Ranges: schema.Ranges{{Start: 100, End: 100 + records}}, Records: records,
		Stream:  schema.Stream{Cluster: schema.DefaultCluster, Group: group, Topic: "orders", Partition: int32(partition)},
		FirstAt: time.Now(), LastAt: time.Now(), Hosts: []string{"host-" + group}, Summary: group + " went wrong.", Advice: "Mend it.",
	}
}

func in(state schema.State, f schema.Finding) schema.Finding {
	f.State = state
	return f
}

// site is a store, and a clock that a test can set forward.
type site struct {
	t     *testing.T
	db    *store.Store
	ahead atomic.Int64
	mu    sync.Mutex
	log   bytes.Buffer
}

func newSite(t *testing.T) *site {
	db, err := store.Open(t.Context(), enginetest.DSN(t))
	must.Succeed(t, err)
	t.Cleanup(func() { db.Close() })
	must.Succeed(t, db.Migrate(t.Context()))
	return &site{t: t, db: db}
}

func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func (s *site) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

func (s *site) now() time.Time            { return time.Now().Add(time.Duration(s.ahead.Load())) }
func (s *site) skip(length time.Duration) { s.ahead.Add(int64(length)) }

func (s *site) save(findings ...schema.Finding) {
	s.t.Helper()
	must.Succeed(s.t, s.db.SaveFindings(s.t.Context(), findings))
}

func (s *site) file(content string) string { return filepath.ToSlash(rig.File(s.t, content)) }

func (s *site) notifier(yaml string) (*Notifier, error) {
	file, err := config.Load(s.file(yaml))
	must.Succeed(s.t, err)
	return New(file.Receivers(), slog.New(slog.NewTextHandler(s, nil)))
}

func (s *site) start(yaml string) (n *Notifier, stop func()) {
	n, err := s.notifier(yaml)
	must.Succeed(s.t, err)
	n.now, n.poll, n.retry, n.settle = s.now, 60*time.Millisecond, 20*time.Millisecond, 0
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() { defer close(done); n.Run(ctx, s.db) }()
	stop = func() { cancel(); <-done }
	s.t.Cleanup(stop)
	return n, stop
}

// byHand lets a test take a receiver's steps itself, so that it can say that nothing was sent.
func (s *site) byHand(yaml string) (step func()) {
	n, err := s.notifier(yaml)
	must.Succeed(s.t, err)
	n.now, n.settle = s.now, 0
	c, ctx := n.couriers[0], s.t.Context()
	must.Succeed(s.t, c.resume(ctx, s.db))
	return func() {
		open, err := s.db.Findings(ctx, store.Filter{States: []string{"open"}})
		must.Succeed(s.t, err)
		n.open.Store(&open)
		must.Succeed(s.t, c.planAlerts(ctx))
		for c.planReports(ctx); c.deliver(ctx); {
			continue
		}
		must.Succeed(s.t, c.save(ctx))
		c.refresh(ctx)
	}
}

// hook is an HTTP receiver. It keeps the bodies that it accepts.
type hook struct {
	*httptest.Server
	mu     sync.Mutex
	bodies [][]byte
	// answer, if set, returns false to refuse.
	answer atomic.Pointer[func(http.ResponseWriter, *http.Request, []byte) bool]
}

func newHook(t *testing.T) *hook {
	h := &hook{}
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if answer := h.answer.Load(); answer == nil || (*answer)(w, r, body) {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.bodies = append(h.bodies, body)
		}
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *hook) answers(answer func(http.ResponseWriter, *http.Request, []byte) bool) {
	h.answer.Store(&answer)
}

func (h *hook) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.bodies)
}

func take[T any](t *testing.T, h *hook) (all []T) {
	t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, body := range h.bodies {
		var one T
		must.Succeed(t, json.Unmarshal(body, &one))
		all = append(all, one)
	}
	h.bodies = nil
	return all
}

type posted struct {
	Message
	Title, Text string
}

// titles takes what a webhook has got, in alphabetical order.
func (h *hook) titles(t *testing.T) string {
	var titles []string
	for _, m := range take[posted](t, h) {
		titles = append(titles, m.Title)
	}
	slices.Sort(titles)
	return strings.Join(titles, "\n")
}

// receiver is an entry of the YAML file. Its secret is saved as Notepad would.
func (s *site) receiver(name, way string, h *hook) string {
	return fmt.Sprintf("  - {name: %s, %s: {url-file: %s}}\n", name, way, s.file("\uFEFF"+h.URL+secretPath+"\r\n"))
}

func (s *site) everythingTo(way string, h *hook) string {
	return "receivers:\n" + s.receiver("ops", way, h) + "alerts: [{to: ops}]\n"
}
