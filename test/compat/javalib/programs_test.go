//go:build compat

package javalib

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/simulator"
)

func TestPrograms(t *testing.T) {
	brokers := kafkatest.Brokers(t)
	client := kafkatest.Client(t, brokers)
	topic := kafkatest.CreateTopic(t, client, partitions, nil)
	for partition := range int32(partitions) {
		kafkatest.Produce(t, client, topic, partition, perPartition)
	}
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			spans, ledger := s.files(t.TempDir())
			audit := s.consume(t, "brokers="+brokers[0], "topic="+topic, "ledger="+ledger)
			must.Succeed(t, os.WriteFile(spans, simulator.JSONLines(audit.Requests()...), 0o600))

			var result render.Audit
			rig.Decode(t, &result, "check", spans, "--fail-on=never")
			s.judge(t, ledger, result.Findings, result.Coverage.Streams)
			s.checkSpans(t, audit)

			if *update && s.saved && !t.Failed() {
				savedSpans, savedLedger := s.files("testdata")
				must.Succeed(t, os.WriteFile(savedSpans, read(t, spans), 0o600))
				must.Succeed(t, os.WriteFile(savedLedger, read(t, ledger), 0o600))
			}
		})
	}
}

// consume runs the scenario's program to its end, and returns what the library sent.
func (s scenario) consume(t *testing.T, properties ...string) *rig.Tap {
	audit, tracing := rig.NewTap(t, nil), rig.NewTap(t, nil)
	var args, env []string
	if s.agent {
		args = append(args, "-javaagent:"+filepath.Join(built, "opentelemetry-javaagent.jar"))
		env = append(env, "OTEL_EXPORTER_OTLP_ENDPOINT="+tracing.URL, "OTEL_METRICS_EXPORTER=none", "OTEL_LOGS_EXPORTER=none")
		properties = append(properties, "consumer.commitaudit.endpoint="+audit.URL)
	} else {
		env = append(env, "OTEL_EXPORTER_OTLP_ENDPOINT="+audit.URL, "OTEL_TRACES_SAMPLER=always_off", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=1")
	}
	properties = append(properties, "group="+kafkatest.Name("billing"),
		fmt.Sprint("records=", partitions*perPartition), fmt.Sprint("faulty=", len(s.faults) > 0))

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	program := java(ctx, t, s.program, slices.Concat(properties, s.properties), args...)
	program.Env = append(program.Env, env...)
	if output, err := program.CombinedOutput(); err != nil || strings.Contains(string(output), "commitaudit: ") {
		t.Fatalf("the program failed (%v), or the library warned:\n%s", err, output)
	}

	if s.agent {
		// The library's look at the records is no processing, and its exports are not traced.
		var names []string
		for _, span := range tracing.Spans() {
			names = append(names, span.Name())
		}
		if len(names) != partitions*perPartition || slices.ContainsFunc(names, func(name string) bool { return !strings.Contains(name, "process") }) {
			t.Errorf("the agent should trace each record once, and sent %q", names)
		}
	}
	return audit
}

// checkSpans covers what no finding would show.
func (s scenario) checkSpans(t *testing.T, audit *rig.Tap) {
	counts := map[string]int{}
	for _, span := range audit.Spans() {
		text := func(key string) string { return rig.Attribute(span, key) }
		counts[text(schema.AttrEvent)]++
		// The record listener commits each offset once, and is never retried.
		once := text(schema.AttrPartition) + text(schema.AttrOperation) + text(schema.AttrOffsets) + "@" + text(schema.AttrCommitOffset)
		if counts[once]++; counts[once] > 1 && text(schema.AttrEvent) == "" && slices.Contains(s.properties, "listener=record") {
			t.Errorf("reported twice: %s", once)
		}
	}
	if counts[schema.EventRelease] != partitions || counts[schema.EventClose] != 1 {
		t.Errorf("%d releases and %d closes", counts[schema.EventRelease], counts[schema.EventClose])
	}
}
