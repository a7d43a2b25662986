package rig

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/commitaudit/commitaudit/test/must"
)

// Tap is an OTLP receiver that keeps what was exported, and reads it with the OpenTelemetry Collector's decoder.
type Tap struct {
	*httptest.Server
	mu       sync.Mutex
	requests [][]byte
}

// NewTap hands every whole request on to the serve, if there is one, even if the sender has been killed meanwhile.
func NewTap(t testing.TB, serve *Serve) *Tap {
	tap := new(Tap)
	tap.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		_, err = new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
		if err == nil && serve != nil {
			err = serve.Post(context.WithoutCancel(r.Context()), body)
		}
		if err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("a request to %s: %v", r.URL.Path, err)
			return
		}
		w.Header().Set("Content-Type", "application/x-protobuf")
		tap.mu.Lock()
		defer tap.mu.Unlock()
		tap.requests = append(tap.requests, body)
	}))
	t.Cleanup(tap.Close)
	return tap
}

// Requests are those so far, in protobuf. Joined end to end, they are one request.
func (tap *Tap) Requests() [][]byte {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return tap.requests
}

// Spans has a resent span as often as it came.
func (tap *Tap) Spans() (spans []ptrace.Span) {
	all := must.Get(new(ptrace.ProtoUnmarshaler).UnmarshalTraces(bytes.Join(tap.Requests(), nil)))
	for _, resource := range all.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				spans = append(spans, span)
			}
		}
	}
	return spans
}

// Attribute gives a span's attribute as text, and "" if it has none.
func Attribute(span ptrace.Span, key string) string {
	if value, ok := span.Attributes().Get(key); ok {
		return value.AsString()
	}
	return ""
}
