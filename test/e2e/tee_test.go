package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/schema"
)

// tee stands in front of the collector, and reads what was exported with the official decoder.
// It hands on every whole request, even if the sender has been killed meanwhile.
type tee struct {
	*httptest.Server
	mu sync.Mutex
	// spans holds attributes by span id, so that a resent span counts once.
	spans map[string]map[string]*common.AnyValue
}

func newTee(t *testing.T, collector string) *tee {
	e := &tee{spans: map[string]map[string]*common.AnyValue{}}
	e.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		response, err := http.Post(collector+r.URL.Path, r.Header.Get("Content-Type"), bytes.NewReader(body))
		if err != nil {
			t.Errorf("the collector did not answer: %v", err)
			return
		}
		defer response.Body.Close()
		if err := e.keep(body); err != nil || response.StatusCode != http.StatusOK {
			t.Errorf("the collector answered %s, and the official decoder: %v", response.Status, err)
		}
		w.WriteHeader(response.StatusCode)
	}))
	t.Cleanup(e.Close)
	return e
}

func (e *tee) keep(body []byte) error {
	var request trace.TracesData
	err := proto.Unmarshal(body, &request)
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				attributes := map[string]*common.AnyValue{}
				for _, a := range span.Attributes {
					attributes[a.Key] = a.Value
				}
				e.spans[string(span.TraceId)+string(span.SpanId)] = attributes
			}
		}
	}
	return err
}

// exported counts, for each record, the spans of one operation that name it.
func (e *tee) exported(operation string) map[record]int {
	e.mu.Lock()
	defer e.mu.Unlock()
	counts := map[record]int{}
	for _, span := range e.spans {
		if span[schema.AttrOperation].GetStringValue() != operation {
			continue
		}
		partition, _ := strconv.Atoi(span[schema.AttrPartition].GetStringValue())
		for pair := range slices.Chunk(span[schema.AttrOffsets].GetArrayValue().GetValues(), 2) {
			for r := range between(int32(partition), uint64(pair[0].GetIntValue()), uint64(pair[1].GetIntValue())) {
				counts[r]++
			}
		}
	}
	return counts
}

// refusingEndpoint takes no evidence, so a consumer that is killed takes all of its own with it.
func refusingEndpoint(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
