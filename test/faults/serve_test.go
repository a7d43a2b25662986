//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// serve is a `commitaudit serve` with the trials' grace, and a sender's connection to it.
type serve struct {
	*rig.Serve
	t    *testing.T
	grpc *grpc.ClientConn
}

func newServe(t *testing.T, flags ...string) *serve {
	s := &serve{Serve: rig.NewServe(t, flags...), t: t}
	s.Env = []string{"COMMITAUDIT_GRACE=" + grace.String()}
	// Only a sender's own pause is to hold its backlog up, and not the connection's.
	eager := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: stepInterval, Multiplier: 1, MaxDelay: stepInterval}, MinConnectTimeout: requestTimeout}
	s.grpc = must.Get(grpc.NewClient("passthrough:///"+s.OTLPGRPC,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithConnectParams(eager)))
	t.Cleanup(func() { _ = s.grpc.Close() })
	return s
}

// audit is the API's answer about findings.
type audit struct {
	Findings []schema.Finding
	Coverage struct{ Streams []schema.Coverage }
}

// audit gathers every page of the findings that a query picks.
func (s *serve) audit(ctx context.Context, query string) (all audit, err error) {
	const limit = 1000
	for page := 1; len(all.Findings) == (page-1)*limit; page++ {
		var one audit
		if err := s.get(ctx, fmt.Sprintf("/api/v1/findings?limit=%d&page=%d&%s", limit, page, query), &one); err != nil {
			return all, err
		}
		all.Findings, all.Coverage = append(all.Findings, one.Findings...), one.Coverage
	}
	return all, nil
}

func (s *serve) get(ctx context.Context, path string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	status, body, err := s.Request(ctx, "http://"+s.HTTP+path, "", nil)
	if err != nil {
		return err
	}
	if status != http.StatusOK {
		return fmt.Errorf("%s: %d: %s", path, status, body)
	}
	return json.Unmarshal(body, answer)
}

// awaitAudit asks until wrong has nothing more to say.
func (s *serve) awaitAudit(query string, wrong func(audit) string) {
	s.t.Helper()
	rig.Await(s.t, "the verdicts", func() string {
		got, err := s.audit(s.t.Context(), query)
		if err != nil {
			return err.Error()
		}
		return wrong(got)
	})
}
