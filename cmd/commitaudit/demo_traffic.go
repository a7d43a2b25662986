package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/alecthomas/kong"

	"github.com/commitaudit/commitaudit/internal/demo"
)

// trafficFlags count only when typed: nothing else in commitaudit writes to an outside Kafka.
type trafficFlags struct {
	TrafficTo string `env:"-" placeholder:"HOST:PORT" help:"Keep producing and consuming on this broker, whose cluster must be empty or the demo's own."`
	SpansTo   string `env:"-" placeholder:"URL" help:"With --traffic-to: the collector's address for OTLP over HTTP."`
	Heartbeat string `env:"-" placeholder:"FILE" help:"With --traffic-to: a file to rewrite after each batch, for a health check."`
}

var trafficFlagNames = []string{"traffic-to", "spans-to", "heartbeat"}

func (f trafficFlags) playTraffic(ctx context.Context, parsed *kong.Context) error {
	// An empty broker would be taken for localhost.
	if !typed(parsed, "traffic-to") || !typed(parsed, "spans-to") || f.TrafficTo == "" {
		return errors.New("endless traffic needs both --traffic-to and --spans-to on the command line")
	}
	if endpoint, err := url.Parse(f.SpansTo); err != nil || endpoint.Host == "" || (endpoint.Scheme != "http" && endpoint.Scheme != "https") {
		return errors.New("--spans-to takes a URL such as http://localhost:4318")
	}
	for _, name := range []string{"data", "clickhouse", "serve", "format"} {
		if typed(parsed, name) {
			return fmt.Errorf("--%s has no effect with --traffic-to: the collector keeps and shows the findings", name)
		}
	}
	traffic := demo.Traffic{Broker: f.TrafficTo, Endpoint: f.SpansTo}
	if typed(parsed, "heartbeat") {
		traffic.HealthFile = f.Heartbeat
	}
	return traffic.Run(ctx, os.Stderr)
}
