package server

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/commitaudit/commitaudit/internal/store"
)

// health answers the probes: alive while the process is, and ready while it can do its jobs for some shard.
// To wait for all of them would take every collector out of service along with one shard.
type health struct {
	db    *store.Store
	roles Roles
	// analyzing is set for a shard whose last pass went well, or that is left to another process.
	analyzing []atomic.Bool
}

func newHealth(db *store.Store, roles Roles) *health {
	return &health{db: db, roles: roles, analyzing: make([]atomic.Bool, len(db.Shards()))}
}

func (h *health) handler() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", h.ready)
	return mux
}

func (h *health) ready(w http.ResponseWriter, r *http.Request) {
	var problems []string
	shards := h.db.Probe(r.Context())
	for i, err := range shards {
		var problem string
		switch {
		case err != nil:
			problem = "ClickHouse does not answer"
		case h.roles.Has(Analyze) && !h.analyzing[i].Load():
			problem = "the analysis is not running"
		default:
			continue
		}
		if len(shards) > 1 {
			problem = fmt.Sprintf("shard %d: %s", i+1, problem)
		}
		problems = append(problems, problem)
	}
	// Readers need every shard.
	onlyReads := !h.roles.Has(Receive) && !h.roles.Has(Watch) && !h.roles.Has(Analyze)
	switch {
	case len(problems) == 0:
		fmt.Fprintln(w, "ok")
	case len(problems) == len(shards) || onlyReads:
		http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, strings.Join(problems, "\n"))
	}
}
