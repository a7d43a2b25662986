// Package web is the built-in page and the JSON API. The page is made on the
// server and has no script, so it also works as a file.
package web

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
)

// turns is how many pictures and plans are made at once: each holds its evidence in memory.
const turns = 2

type site struct {
	db       *store.Store
	log      *slog.Logger
	analysis analyzers.Config
	busy     chan struct{}
}

// answer writes a response's body, and may set headers. Nothing is sent until it has succeeded.
type answer func(body io.Writer, header http.Header, r *http.Request) error

// Handler serves the page and the API. It only reads. Replay plans need the analysis's policies.
func Handler(db *store.Store, log *slog.Logger, analysis analyzers.Config) http.Handler {
	s := &site{db: db, log: log, analysis: analysis, busy: make(chan struct{}, turns)}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.handle("text/html; charset=utf-8", s.page, writeErrorPage))
	for path, answer := range s.api() {
		mux.Handle("GET /api/v1/"+path, s.handle("application/json", answer, func(w io.Writer, message string) error {
			return render.Indented(w, map[string]string{"error": message})
		}))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy+"; form-action 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func (s *site) turn(ctx context.Context) (release func(), err error) {
	select {
	case s.busy <- struct{}{}:
		return func() { <-s.busy }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *site) handle(contentType string, answer answer, explain func(w io.Writer, message string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		var body bytes.Buffer
		err := answer(&body, w.Header(), r)
		if err == nil {
			_, _ = body.WriteTo(w) // The client has gone.
			return
		}
		status, message := http.StatusServiceUnavailable, "the store could not be read, so nothing is known about the findings; the log of serve has the cause"
		if _, mistaken := errors.AsType[query.Mistake](err); mistaken {
			status, message = http.StatusBadRequest, err.Error()
		} else if _, missing := errors.AsType[query.NotFound](err); missing {
			status, message = http.StatusNotFound, err.Error()
		} else if r.Context().Err() == nil {
			s.log.Warn("a request failed", "path", r.URL.Path, "reason", err)
		}
		w.WriteHeader(status)
		_ = explain(w, message) // The client has gone.
	}
}
