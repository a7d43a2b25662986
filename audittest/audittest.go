// Package audittest fails a Go test when the consumer under test commits early,
// loses a record or repeats one. It gives the verdicts of `commitaudit check`,
// in the test's own process, with no server or database.
package audittest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/schema"
)

// skew is the default of `commitaudit check`.
const skew = time.Minute

// Exporter keeps evidence in memory. Give it to an adapter as Options.Exporter.
// The zero value is ready, and several consumers may share one.
type Exporter struct {
	// Policy declares what is by design, such as an IdempotentSink.
	Policy schema.Policy

	mu       sync.Mutex
	evidence schema.Batch
	spans    otlp.Tally
}

// Check fails the test once for each open finding of severity warning or above,
// and if Findings returns an error. Call it after closing every consumer.
func (e *Exporter) Check(t testing.TB) {
	t.Helper()
	findings, err := e.Findings()
	if err != nil {
		t.Error(err)
	}
	for _, f := range findings {
		if f.State == schema.Open && f.Severity.Rank() >= schema.Warning.Rank() {
			t.Errorf("%s in group %q, topic %q, partition %d: %s\n%s", f.Kind, f.Group, f.Topic, f.Partition, f.Summary, f.Advice)
		}
	}
}

// Findings returns every finding, worst first. It also returns an error
// if the evidence is such that a faulty consumer could have raised none.
func (e *Exporter) Findings() ([]schema.Finding, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	auditor := analyzers.Check(analyzers.Config{Skew: skew, Policy: func(schema.Stream) schema.Policy { return e.Policy }}, e.evidence)
	return auditor.Findings(), e.doubt(auditor.Coverage())
}

func (e *Exporter) doubt(streams []schema.Coverage) error {
	closed := map[schema.Instance]bool{}
	for _, p := range e.evidence.Presence {
		closed[p.Instance] = closed[p.Instance] || p.Closed
	}
	for instance, closed := range closed {
		if instance.Run != "" && !closed { // Only an adapter has a run, and reports its close.
			return fmt.Errorf("audittest: consumer %q is still open, so its evidence is incomplete: close it first", instance.Name)
		}
	}
	switch {
	case e.spans.Rejected > 0:
		return fmt.Errorf("audittest: %d spans are malformed; the first: %s", e.spans.Rejected, e.spans.FirstRejection)
	case !slices.ContainsFunc(streams, func(c schema.Coverage) bool { return c.Delivered > 0 }):
		return errors.New("audittest: no record was seen: pass this Exporter in the adapter's options, consume, and close the consumer first")
	case !slices.ContainsFunc(streams, func(c schema.Coverage) bool { return c.Commits }):
		return errors.New("audittest: no commit was seen, so none could be judged: let the consumer commit before it closes")
	case slices.ContainsFunc(streams, func(c schema.Coverage) bool { return c.Gaps > 0 }):
		return errors.New("audittest: spans were dropped, so a fault may be hidden: raise Options.BufferBytes")
	}
	return nil
}

// ExportSpans implements sdktrace.SpanExporter.
func (e *Exporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	return otlptrace.NewUnstarted(decoder{e}).ExportSpans(ctx, spans)
}

// Shutdown implements sdktrace.SpanExporter. It keeps the evidence.
func (*Exporter) Shutdown(context.Context) error { return nil }

// decoder is an OTLP client that hands each request straight to the collector's decoder.
type decoder struct{ into *Exporter }

func (decoder) Start(context.Context) error { return nil }
func (decoder) Stop(context.Context) error  { return nil }

func (d decoder) UploadTraces(_ context.Context, spans []*tracepb.ResourceSpans) error {
	request, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	batch, tally, err := otlp.DecodeProto(request)
	if err != nil {
		return err
	}
	d.into.mu.Lock()
	defer d.into.mu.Unlock()
	d.into.evidence.Add(batch)
	d.into.spans.Add(tally)
	return nil
}
