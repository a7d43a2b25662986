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
	// lastPass says how each shard's ended, and is nil before the first. One that is left to another process went well.
	lastPass []atomic.Pointer[error]
	// refusing is set for each shard whose inserts fail.
	refusing []atomic.Bool
}

func newHealth(db *store.Store, roles Roles) *health {
	return &health{db: db, roles: roles, lastPass: make([]atomic.Pointer[error], len(db.Shards())), refusing: make([]atomic.Bool, len(db.Shards()))}
}

func (h *health) passed(shard int, err error) { h.lastPass[shard].Store(&err) }

func (h *health) handler() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", h.ready)
	return mux
}

func (h *health) ready(w http.ResponseWriter, r *http.Request) {
	var problems []string
	shards, receiving := h.db.Probe(r.Context()), false
	for i, err := range shards {
		var problem string
		switch last := h.lastPass[i].Load(); {
		case err != nil:
			problem = "ClickHouse does not answer"
		case h.refusing[i].Load():
			problem = "spans cannot be stored"
		case h.roles.Has(Analyze) && (last == nil || *last != nil):
			problem = "the analysis is not running"
			// Evidence can wait in the store for a failing analysis, but not for long with its senders.
			receiving = receiving || (last != nil && h.roles.Has(Receive))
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
	case (len(problems) == len(shards) && !receiving) || onlyReads:
		http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, strings.Join(problems, "\n"))
	}
}
