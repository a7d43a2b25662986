package otlp

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/commitaudit/commitaudit/schema"
)

func censusOf(t *testing.T, resources ...*tracepb.ResourceSpans) Census {
	t.Helper()
	_, tally := decodeBoth(t, traces(resources...))
	var all Count
	for _, count := range tally.Census {
		all.Add(count)
	}
	require.Equal(t, tally.Spans, all.Evidence()+all.NoOffset+all.Producer+all.Other+all.Rejected, "spans")
	require.Equal(t, tally.Rejected, all.Rejected)
	return tally.Census
}

func TestTheCensusPutsEachSpanInOneClass(t *testing.T) {
	const agent = "io.opentelemetry.kafka-clients-0.11"
	record := func(offset int) []any { return []any{schema.AttrOffset, offset, schema.AttrPartition, 1} }
	batch := linked(consumerSpan("process", schema.AttrPartition, nil), record(0), record(1), record(2))
	census := censusOf(t,
		resourceOf(workerAttributes, "app",
			consumerSpan("receive", schema.AttrOffset, 7, schema.AttrSeq, 1), consumerSpan("receive", schema.AttrSeq, 2),
			attempt(schema.AttrOutcome, "ok", schema.AttrSeq, 3), consumerSpan("settle", schema.AttrOffset, 7),
			consumerSpan(nil, schema.AttrEvent, "close"), consumerSpan("send"), attempt(schema.AttrPartition, nil)),
		resourceOf(workerAttributes, agent, attempt(schema.AttrGroup, nil), batch),
		resourceOf(workerAttributes, "http", attempt(schema.AttrSystem, nil)),
		resourceOf(workerAttributes, "queue", attempt(schema.AttrSystem, "rabbitmq")),
		resourceOf([]any{"otel.scope.name", scopeOBI}, "", attempt()),
		resourceOf([]any{schema.AttrService, "odd", schema.AttrHost, true}, "app", attempt()))
	billing, unnamed := Reading{"default", "billing", "orders"}, Reading{"default", "", "orders"}
	want := []Count{
		{
			Source: Source{"shop", "app"}, Polls: 1, Attempts: 1, Commits: 1, NoOffset: 1, Producer: 1, Other: 1, Rejected: 1,
			FirstRejection: schema.AttrPartition + " is missing", NoPartition: 1, NoSeq: 1, Readings: []Reading{billing},
		},
		{
			Source: Source{"shop", agent}, Dialect: "Java agent, kafka-clients", Attempts: 2, NoSeq: 2, NoOutcome: 2, HidesFailure: 2,
			Readings: []Reading{unnamed, billing},
		},
		{Source: Source{"shop", ""}, Other: 2},
		{Source: Source{schema.UnknownService, scopeOBI}, Dialect: "OBI (eBPF)", NoOffset: 1},
		{Source: Source{"odd", "app"}, Rejected: 1, FirstRejection: "resource attribute host.name is the bool true, want a string"},
	}
	require.Len(t, census, len(want), "sources")
	for _, count := range want {
		require.Equal(t, &count, census[count.Source])
	}
}

func TestTheCensusIsBounded(t *testing.T) {
	scopes, topics := resourceOf(workerAttributes, ""), resourceOf([]any{schema.AttrService, "wide"}, "app")
	resources := []*tracepb.ResourceSpans{scopes, topics}
	for i := range 2 * maxSources {
		name := fmt.Sprint(i)
		resources = append(resources, resourceOf([]any{schema.AttrService, name}, "app", attempt()))
		scopes.ScopeSpans = append(scopes.ScopeSpans, resourceOf(nil, name, attempt()).ScopeSpans...)
		topics.ScopeSpans[0].Spans = append(topics.ScopeSpans[0].Spans, attempt(schema.AttrTopic, name))
	}
	census := censusOf(t, resources...)
	require.Len(t, census, maxSources+1, "sources")
	require.Len(t, census[Source{"wide", "app"}].Readings, maxReadings)
	require.EqualValues(t, 2*maxSources-maxScopes, census[Source{Service: "shop"}].Attempts, "attempts of scopes past the limit")
}
