//go:build compat

package javalib

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/commitaudit/commitaudit/test/must"
)

// capture is an OTLP receiver that reads with the OpenTelemetry Collector's decoder.
type capture struct {
	*httptest.Server
	mu       sync.Mutex
	requests []ptrace.Traces
}

func newCapture(t *testing.T) *capture {
	c := &capture{}
	c.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		request, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
		if err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("a request to %s: %v", r.URL.Path, err)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.requests = append(c.requests, request)
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *capture) spans() (spans []ptrace.Span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, request := range c.requests {
		for _, resource := range request.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					spans = append(spans, span)
				}
			}
		}
	}
	return spans
}

// json is a file for `commitaudit check`.
func (c *capture) json(t *testing.T) (file []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, request := range c.requests {
		line, err := new(ptrace.JSONMarshaler).MarshalTraces(request)
		must.Succeed(t, err)
		file = append(append(file, line...), '\n')
	}
	return file
}
