package otlp

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
)

const streamJSON = `"stream":{"cluster":"default","group":"billing","topic":"orders","partition":3}`

func TestOnlyAFileSpeaksForTheBroker(t *testing.T) {
	request := fromWorker(attempt(schema.AttrEvent, "observation", "commitaudit.observation", `{"sample":{`+streamJSON+`,"committed":9}}`))
	batch, tally := decodeBoth(t, request)
	require.Equal(t, schema.Batch{}, batch, "received")
	require.Equal(t, Tally{Spans: 1, Other: 1}, withoutCensus(tally), "received tally")

	batch, tally = imported(t, asJSON(request))
	require.Equal(t, schema.Batch{Samples: []schema.Sample{{Stream: testStream, Committed: 9}}}, batch, "read")
	require.Equal(t, Tally{Spans: 1, Evidence: 1}, withoutCensus(tally), "read tally")

	// The file's builder is back in the pool.
	batch, _ = decodeBoth(t, request)
	require.Equal(t, schema.Batch{}, batch, "received after a file")
}

func TestNoSpanPassesForTheWatcher(t *testing.T) {
	watcher := []any{schema.AttrService, schema.Watcher.Service, schema.AttrInstance, schema.Watcher.Name, schema.AttrRun, schema.Watcher.Run}
	request := traces(resourceOf(watcher, "", attempt(schema.AttrSeq, 1)))
	received, tally := decodeBoth(t, request)
	read, fileTally := imported(t, asJSON(request))
	if !received.Empty() || !read.Empty() || fileTally.Rejected != 1 || !strings.Contains(tally.FirstRejection, "reserved for the broker watcher") {
		t.Errorf("received %+v, %+v; read %+v, %+v", received, tally, read, fileTally)
	}
}

func TestExportedSpansSentOverTheNetworkShowTheirGaps(t *testing.T) {
	batch, _ := decodeBoth(t, traces(resourceOf(workerAttributes, exportScope, attempt(schema.AttrSeq, 1), attempt(schema.AttrSeq, 3))))
	require.Len(t, batch.Presence[0].Runs, 2)
}

func TestMalformedObservationIsRejectedWithItsLine(t *testing.T) {
	for text, cause := range map[any]string{
		nil:                               " is missing",
		7:                                 " is 7, want a string of JSON",
		`{"witness":{"cluster":"a"}} {}`:  "want a string of JSON",
		`null`:                            "want exactly one",
		`{"stamp":{},"witness":{}}`:       "want exactly one",
		`{"sample":{"position":1}}`:       `unknown field "position"`,
		`{"sample":{"committed":-1}}`:     "committed",
		`{"stamp":{"offset":1}}`:          "needs a cluster",
		`{"witness":{}}`:                  "names no cluster",
		`{"presence":{}}`:                 "names no instance",
		`{"log":{"events":[{"op":"x"}]}}`: `op is "x"`,
		`{"log":{` + streamJSON + `}}`:    "has no events",

		`{"log":{"events":[{"op":"logged","start":"2","end":"1"}]}}`:                 "[2,1] is no range",
		`{"presence":{"instance":{"name":"a"},"runs":[{}]}}`:                         "a run is empty",
		`{"sample":{` + streamJSON + `,"commits":[{"offset":9223372036854775809}]}}`: "above 2^63",
	} {
		bad := consumerSpan(nil, schema.AttrEvent, "observation", "commitaudit.observation", text)
		batch, tally := imported(t, slices.Concat([]byte("\n\n"), asJSON(fromWorker(bad, attempt()))))
		assert.Regexp(t, `^spans\.jsonl:3: commitaudit\.observation`, tally.FirstRejection, text)
		assert.Contains(t, tally.FirstRejection, cause, text)
		require.Equal(t, Tally{Spans: 2, Evidence: 1, Rejected: 1}, counts(tally))
		require.Len(t, batch.Chunks, 1)
		require.Equal(t, schema.Batch{Chunks: batch.Chunks}, batch, "the rest")
	}
}

func TestClientSettingsReachThePresence(t *testing.T) {
	for given, want := range map[any]string{
		"Earliest": "earliest", "smallest": "earliest", "BEGINNING": "earliest", "largest": "latest", "end": "latest",
		"error": "none", "none": "none", "by_duration:PT1H": "by_duration:pt1h", true: "", nil: "",
	} {
		resource := append([]any{schema.AttrIsolation, "READ_COMMITTED", schema.AttrResetPolicy, given}, workerAttributes...)
		batch, _ := decodeBoth(t, traces(resourceOf(workerAttributes, "", attempt(schema.AttrSeq, 1)), resourceOf(resource, "", attempt())))
		require.Len(t, batch.Presence, 1, "instances")
		require.Equal(t, "read_committed "+want, batch.Presence[0].Isolation+" "+batch.Presence[0].ResetPolicy, "settings")
	}
}
