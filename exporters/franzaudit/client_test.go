package franzaudit

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.opentelemetry.io/otel/trace"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestOnlyRecordsHandedOverArePolled(t *testing.T) {
	r := newRig(t, 2, nil)
	producer := r.plain(kgo.TransactionalID("writer"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for range 2 { // Records 10 and 12, and markers 11 and 13.
		must.Succeed(r, producer.BeginTransaction())
		must.Succeed(r, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr())
		must.Succeed(r, producer.EndTransaction(t.Context(), kgo.TryCommit))
	}
	client := r.audited(manual, kgo.KeepControlRecords())
	kafkatest.Eventually(t, "a buffered fetch", func() bool { return client.BufferedFetchRecords() > 0 })
	client.PauseFetchPartitions(map[string][]int32{topic: {1}})
	for _, record := range r.take(client, 14) {
		client.Done(record, nil)
	}
	client.Close()
	for _, kind := range []string{schema.OperationReceive, schema.OperationProcess} {
		assert.Equal(t, "0-10, 12", r.collector.Offsets(0, kind).String(), kind)
		assert.Empty(t, r.collector.Offsets(1, kind), "%s of the paused partition", kind)
	}
	r.expectTimeline(1)
}

func TestOutcomes(t *testing.T) {
	r := newRig(t, 1, nil)
	client := r.audited(manual, kgo.BlockRebalanceOnPoll())
	records := r.take(client, 4)
	client.Done(records[0], nil)
	client.Done(records[1], errors.New("no"))
	client.DoneAs(records[2], Deferred)
	parent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
	client.DoneInTrace(trace.ContextWithSpanContext(t.Context(), parent), records[3], DeadLettered)
	client.CloseAllowingRebalance()
	r.collector.CheckComplete(t)
	var got []string
	for _, s := range r.collector.Spans(schema.OperationProcess) {
		got = append(got, fmt.Sprintln(s.Offsets, s.Outcome, s.SpanContext().TraceID() == parent.TraceID()))
	}
	assert.ElementsMatch(t, []string{"0 ok false\n", "1 failed false\n", "2 deferred false\n", "3 dead_lettered true\n"}, got)
}

// trickle reads one byte at a time.
type trickle struct{ net.Conn }

func (c trickle) Read(data []byte) (int, error) { return c.Conn.Read(data[:1]) }

func TestCommitsAreSeenOnAnyConnection(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	trusting := &tls.Config{RootCAs: certified.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	for name, c := range map[string]struct {
		broker []kfake.Opt
		client []kgo.Opt
	}{
		"Kafka 2.1": {client: []kgo.Opt{kgo.MaxVersions(kversion.V2_1_0())}},
		"Kafka 3.6": {client: []kgo.Opt{kgo.MaxVersions(kversion.V3_6_0())}},
		"TLS and SASL": {
			[]kfake.Opt{kfake.TLS(&tls.Config{Certificates: certified.TLS.Certificates}), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "u", "p")},
			[]kgo.Opt{kgo.DialTLSConfig(trusting), kgo.SASL(scram.Auth{User: "u", Pass: "p"}.AsSha256Mechanism())},
		},
		"the user's dialer": {client: []kgo.Opt{kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, host)
			return trickle{conn}, err
		})}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, c.broker, c.client...)
			client := r.audited(manual)
			must.Succeed(r, client.CommitRecords(t.Context(), r.take(client, 10)...))
			client.Close()
			r.expectTimeline(0, "ok 10", "release 10")
		})
	}
}

func TestAConsumerOutlivesItsCollector(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"refusing": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"silent":   func(http.ResponseWriter, *http.Request) { <-t.Context().Done() },
	} {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, nil)
			var reports atomic.Int32
			client, err := NewClientWith(Options{
				Endpoint: server.URL, Protocol: "http/protobuf", BufferBytes: 1, CloseTimeout: 50 * time.Millisecond, OnError: func(error) { reports.Add(1) },
			}, slices.Concat(r.connect, r.member(manual))...)
			must.Succeed(r, err)
			for _, record := range r.take(client, 10) {
				client.Done(record, nil)
				must.Succeed(r, client.CommitRecords(t.Context(), record))
			}
			client.Close()
			assert.Len(t, r.commits(), 10)
			assert.NotZero(t, reports.Load())
		})
	}
}
