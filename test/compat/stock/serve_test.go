//go:build compat

package stock

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/rig"
)

const grace = 3 * time.Second

// serve is a `commitaudit serve` process that watches the test's broker.
type serve struct {
	*rig.Serve
	data string
}

func startServe(t *testing.T) *serve {
	t.Helper()
	data := t.TempDir()
	s := rig.NewServe(t, "--data", data, "--brokers", kafkatest.Brokers(t)[0], "--sample-interval", "200ms", "--grace", grace.String(), "--skew", skew.String())
	t.Cleanup(s.Start().Stop)
	return &serve{s, data}
}

// report is the JSON of `findings`.
type report struct {
	Findings []schema.Finding
	Coverage struct{ Streams []schema.Coverage }
}

func (s *serve) findings(t *testing.T, group string) (r report) {
	t.Helper()
	rig.Decode(t, &r, "findings", "--group", group, "--data", s.data)
	return r
}

// tap forwards OTLP requests to serve. Protobuf requests joined end to end are one request, which requests returns.
func (s *serve) tap(t *testing.T) (endpoint string, requests func() []byte) {
	var mu sync.Mutex
	var all []byte
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.OTLPHTTP})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Errorf("read a request: %v", err)
		}
		if r.URL.Path == "/v1/traces" {
			mu.Lock()
			all = append(all, body...)
			mu.Unlock()
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, func() []byte {
		mu.Lock()
		defer mu.Unlock()
		return all
	}
}
