package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/loopback"
)

// side is a receiver on an empty database: commitaudit, or the peer.
type side struct {
	*daemon
	db         *database
	grpc, http string
	// store is set for commitaudit.
	store *store.Store
}

type starter func(*rig, context.Context) (*side, error)

func (r *rig) startSide(ctx context.Context, command func(*side) *exec.Cmd, ready func(*side) error) (_ *side, err error) {
	s := &side{grpc: loopback.Reserve(), http: loopback.Reserve()}
	if s.db, err = r.newDatabase(ctx); err != nil {
		return nil, err
	}
	if s.daemon, err = startDaemon(command(s), r.path(s.db.name+".log")); err != nil {
		return nil, err
	}
	if err := s.await(ctx, 50*time.Millisecond, func() error { return ready(s) }); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// startOurs runs serve with its defaults.
func (r *rig) startOurs(ctx context.Context) (*side, error) {
	admin := loopback.Reserve()
	return r.startSide(ctx, func(s *side) *exec.Cmd {
		cmd := s.db.command(ctx, "serve", "--otlp-grpc", s.grpc, "--otlp-http", s.http, "--http", admin)
		if r.profiles != "" {
			cmd.Env = append(cmd.Env, "BENCH_PROFILE="+filepath.Join(r.profiles, r.scenario+".prof"))
		}
		return cmd
	}, func(s *side) error {
		response, err := (&http.Client{Timeout: time.Second}).Get("http://" + admin + "/readyz")
		if err != nil {
			return err
		}
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("serve is not ready: %s", response.Status)
		}
		s.store, err = store.Open(ctx, s.db.dsn.String())
		return err
	})
}

// startPeer makes the peer's acknowledgements as durable as ours.
func (r *rig) startPeer(ctx context.Context) (*side, error) {
	return r.startSide(ctx, func(s *side) *exec.Cmd {
		password, _ := s.db.dsn.User.Password()
		cmd := exec.CommandContext(ctx, r.path("otelcol"), "--config", "file:peer.yaml")
		cmd.Env = []string{"GOGC=300", "GRPC=" + s.grpc, "HTTP=" + s.http, "CLICKHOUSE=" + s.db.dsn.Host,
			"DATABASE=" + s.db.name, "USERNAME=" + s.db.dsn.User.Username(), "PASSWORD=" + password}
		return cmd
	}, func(s *side) error {
		// Its receiver starts last, once the tables exist.
		conn, err := net.Dial("tcp", s.http)
		if err != nil {
			return err
		}
		conn.Close()
		return s.db.eachTable(ctx, "ALTER TABLE %s MODIFY SETTING fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1")
	})
}

func (s *side) close() {
	s.stop()
	if s.store != nil {
		s.store.Close()
	}
	s.db.drop()
}

// awaitFaults returns once the side has found exactly these faults. The peer is asked once, in SQL.
func (s *side) awaitFaults(ctx context.Context, planted faults) error {
	if s.store == nil {
		found, err := s.peerFaults(ctx, planted[schema.EarlyCommit] != nil)
		if err != nil {
			return err
		}
		return found.match(planted)
	}
	return s.await(ctx, 200*time.Millisecond, func() error {
		findings, err := s.store.Findings(ctx, store.Filter{})
		if err != nil {
			return err
		}
		return faultsOf(findings).match(planted)
	})
}

// peerSpans gives names to what the peer keeps in a map of attributes.
const peerSpans = `(SELECT Timestamp, Duration, TraceId, ResourceAttributes['service.instance.id'] AS instance,
	SpanAttributes['messaging.kafka.consumer.group'] AS consumer_group, SpanAttributes['messaging.destination.name'] AS topic,
	toInt32OrZero(SpanAttributes['messaging.destination.partition.id']) AS partition, SpanAttributes['messaging.operation'] AS op,
	toUInt64OrZero(SpanAttributes['messaging.kafka.message.offset']) AS position
	FROM {db:Identifier}.otel_traces WHERE SpanKind = 'Consumer')`

const (
	peerDuplicates   = "SELECT consumer_group, topic, partition, position FROM " + peerSpans + " WHERE op = 'process' GROUP BY ALL HAVING count() > 1"
	peerEarlyCommits = "SELECT consumer_group, topic, partition, position FROM " + peerSpans + ` QUALIFY op = 'process'
		AND position < max(if(op = 'settle', position + 1, 0)) OVER (PARTITION BY consumer_group, topic, partition ORDER BY Timestamp)`
)

func (s *side) peerContext(ctx context.Context) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithParameters(clickhouse.Parameters{"db": s.db.name}))
}

// peerFaults asks only for the kinds of fault that were planted.
func (s *side) peerFaults(ctx context.Context, earlyCommits bool) (faults, error) {
	questions := map[schema.Kind]string{schema.Duplicate: peerDuplicates}
	if earlyCommits {
		questions[schema.EarlyCommit] = peerEarlyCommits
	}
	found := faults{}
	for kind, question := range questions {
		var answer []struct {
			Partition int32    `ch:"partition"`
			Offsets   []uint64 `ch:"offsets"`
		}
		err := s.db.conn.Select(s.peerContext(ctx), &answer, "SELECT partition, groupArray(position) AS offsets FROM ("+question+") GROUP BY consumer_group, topic, partition")
		if err != nil {
			return nil, err
		}
		for _, stream := range answer {
			found.add(kind, stream.Partition, stream.Offsets...)
		}
	}
	return found, nil
}
