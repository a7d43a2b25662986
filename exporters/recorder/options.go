package recorder

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"
)

// Consumer is what an adapter reads from its client's configuration.
type Consumer struct {
	// Group is required.
	Group string
	// Isolation is "read_committed" or "read_uncommitted", or empty if unknown.
	Isolation string
	// ResetPolicy says where a partition without a commit starts: "earliest",
	// "latest", "none" or "other". It is empty if unknown.
	ResetPolicy string
}

// Options are the application's choices. The zero value reads the standard
// OTEL_* variables, and without them reaches a local `commitaudit serve`.
type Options struct {
	// Endpoint is the collector's URL, such as "http://audit:4318". It overrides
	// OTEL_EXPORTER_OTLP_ENDPOINT. Over HTTP, a URL without a path gets /v1/traces.
	Endpoint string
	// Protocol is "http/protobuf", "http/json" or "grpc". It overrides OTEL_EXPORTER_OTLP_PROTOCOL.
	Protocol string
	// Exporter replaces the OTLP exporter. It stays the caller's to shut down.
	Exporter sdktrace.SpanExporter

	// Service overrides OTEL_SERVICE_NAME. The default is the group's name.
	Service string
	// Instance overrides service.instance.id in OTEL_RESOURCE_ATTRIBUTES. The default is host-pid.
	Instance string
	// Cluster tells Kafka clusters apart, where one collector audits several.
	Cluster string
	// HashKeys sends a hash of each record's key, and the time at which it was done, so that
	// the order within a key is audited. It costs about 10 bytes a record.
	HashKeys bool

	// Journal is a folder in which unsent evidence outlives the process, until the next
	// start ships it. It overrides COMMITAUDIT_JOURNAL. The default is none.
	Journal string
	// ReportsStarts promises a call of Started before every run of a handler. Without
	// it, any unfinished record may have been running at a kill, so its loss is only probable.
	ReportsStarts bool

	// BufferBytes bounds the evidence that waits for the collector. The default is 16 MiB.
	BufferBytes int
	// CloseTimeout bounds how long Close waits for the collector. The default is 5 s.
	CloseTimeout time.Duration
	// OnError hears of failed exports, dropped evidence and misuse, each at most
	// once in 30 s, from any goroutine. The default logs a warning through slog.
	OnError func(error)
}

func (o Options) withDefaults() (Options, error) {
	if o.BufferBytes < 0 || o.CloseTimeout < 0 {
		return o, fmt.Errorf("BufferBytes (%d) and CloseTimeout (%s) cannot be negative", o.BufferBytes, o.CloseTimeout)
	}
	o.Journal = cmp.Or(o.Journal, os.Getenv(journalVariable))
	if o.Journal != "" {
		var err error
		if o.Journal, err = filepath.Abs(o.Journal); err != nil {
			return o, err
		}
	}
	o.BufferBytes = cmp.Or(o.BufferBytes, 16<<20)
	o.CloseTimeout = cmp.Or(o.CloseTimeout, 5*time.Second)
	if o.OnError == nil {
		o.OnError = func(err error) { slog.Warn(err.Error()) }
	}
	return o, nil
}

func rateLimited(report func(error)) func(error) {
	limiter := rate.NewLimiter(rate.Every(30*time.Second), 1)
	return func(err error) {
		if limiter.Allow() {
			report(err)
		}
	}
}
