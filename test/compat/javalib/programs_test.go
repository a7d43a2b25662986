//go:build compat

package javalib

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	output, err := program.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.NotContains(t, string(output), "commitaudit: ", "the library warned")

	if s.agent {
		// The library's look at the records is no processing, and its exports are not traced.
		assert.Len(t, tracing.Spans(), partitions*perPartition, "the agent should trace each record once")
		for _, span := range tracing.Spans() {
			assert.Contains(t, span.Name(), "process")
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
		counts[once]++
		if counts[once] > 1 && text(schema.AttrEvent) == "" && slices.Contains(s.properties, "listener=record") {
			t.Errorf("reported twice: %s", once)
		}
	}
	assert.Equal(t, partitions, counts[schema.EventRelease], "releases")
	assert.Equal(t, 1, counts[schema.EventClose], "closes")
}
