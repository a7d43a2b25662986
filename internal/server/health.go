package server

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/commitaudit/commitaudit/internal/store"
)

// health answers the probes: alive while the process is, and ready while the store and the analysis work.
type health struct {
	db        *store.Store
	analyzing atomic.Bool
}

func (h *health) passed(err error) { h.analyzing.Store(err == nil) }

func (h *health) handler() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		if _, err := h.db.Now(ctx); err != nil {
			http.Error(w, "ClickHouse does not answer", http.StatusServiceUnavailable)
		} else if !h.analyzing.Load() {
			http.Error(w, "the analysis is not running", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	return mux
}
