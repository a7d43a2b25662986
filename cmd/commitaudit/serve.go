package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/notify"
	"github.com/commitaudit/commitaudit/internal/server"
	"github.com/commitaudit/commitaudit/internal/store"
)

type serveCommand struct {
	OTLPGRPC       string        `name:"otlp-grpc" default:"127.0.0.1:4317" help:"Address for OTLP over gRPC."`
	OTLPHTTP       string        `name:"otlp-http" default:"127.0.0.1:4318" help:"Address for OTLP over HTTP."`
	HTTP           string        `name:"http" default:"127.0.0.1:4380" help:"Address for the page, the API, /metrics, /healthz and /readyz."`
	Roles          []server.Role `enum:"receive,watch,analyze,notify,show" placeholder:"ROLE" help:"Do only these jobs, and leave the rest to other processes on the same --clickhouse: ${enum}."`
	Brokers        []string      `placeholder:"HOST:PORT" help:"Brokers of the default cluster, to watch for commits, lag and retention. Kafka is only read."`
	SampleInterval duration      `default:"5s" help:"Time between samples of the brokers."`
	KeepEvidence   *duration     `placeholder:"30d" help:"How long evidence is kept from its arrival. The store remembers it."`
	KeepFindings   *duration     `placeholder:"365d" help:"How long a finding is kept from its last change. The store remembers it."`
	accessFlags
	liveFlags
	storeFlags
}

func (serveCommand) Help() string {
	return `Alerts and scheduled reports are set in the --config file.

Examples:

  commitaudit serve --brokers localhost:9092
  commitaudit serve --clickhouse clickhouse://audit@localhost:9000/audit --keep-evidence 7d
  commitaudit serve --clickhouse 'clickhouse://audit@ch-1:9000,ch-2:9000/audit?cluster=main' --roles receive`
}

func (c serveCommand) Validate() error {
	for _, kept := range []*duration{c.KeepEvidence, c.KeepFindings} {
		if kept != nil && time.Duration(*kept) < time.Hour {
			return errors.New("--keep-evidence and --keep-findings must be 1h or more")
		}
	}
	return nil
}

func (c serveCommand) Run(ctx context.Context, log *slog.Logger, file *config.File) error {
	clusters, err := c.watched(file)
	if err != nil {
		return err
	}
	notifier, err := notify.New(file.Receivers(), log)
	if err != nil {
		return err
	}
	rules, err := c.rules()
	if err != nil {
		return err
	}
	var kept store.Retention
	if c.KeepEvidence != nil {
		kept.Evidence = time.Duration(*c.KeepEvidence)
	}
	if c.KeepFindings != nil {
		kept.Findings = time.Duration(*c.KeepFindings)
	}
	listeners, err := server.Listen(server.Config{
		OTLPGRPC: c.OTLPGRPC, OTLPHTTP: c.OTLPHTTP, HTTP: c.HTTP, Access: rules, Roles: c.Roles, Retention: kept,
		Clusters: clusters, Names: evidenceNames(file), Analysis: c.analysis(file), Notifier: notifier, Log: log,
	})
	if err != nil {
		return err
	}
	defer listeners.Close()
	return c.use(ctx, serving, listeners.Run)
}
