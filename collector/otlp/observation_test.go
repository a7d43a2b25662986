package otlp

import (
	"slices"
	"strings"
	"testing"

	"github.com/commitaudit/commitaudit/schema"
)

const streamJSON = `"stream":{"cluster":"default","group":"billing","topic":"orders","partition":3}`

func TestOnlyAFileSpeaksForTheBroker(t *testing.T) {
	request := fromWorker(attempt(schema.AttrEvent, "observation", "commitaudit.observation", `{"sample":{`+streamJSON+`,"committed":9}}`))
	batch, tally := decodeBoth(t, request)
	equal(t, "received", batch, schema.Batch{})
	equal(t, "received tally", tally, Tally{Spans: 1, Other: 1})

	batch, tally = imported(t, asJSON(request))
	equal(t, "read", batch, schema.Batch{Samples: []schema.Sample{{Stream: testStream, Committed: 9}}})
	equal(t, "read tally", tally, Tally{Spans: 1, Evidence: 1})

	// The file's builder is back in the pool.
	batch, _ = decodeBoth(t, request)
	equal(t, "received after a file", batch, schema.Batch{})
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

func TestExportedSpansSentOverTheNetworkShowTheirHoles(t *testing.T) {
	batch, _ := decodeBoth(t, traces(resourceOf(workerAttributes, exportScope, attempt(schema.AttrSeq, 1), attempt(schema.AttrSeq, 3))))
	equal(t, "runs", len(batch.Presence[0].Runs), 2)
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
		if got := tally.FirstRejection; !strings.HasPrefix(got, "spans.jsonl:3: commitaudit.observation") || !strings.Contains(got, cause) {
			t.Errorf("%v: got %q, want %q", text, got, cause)
		}
		equal(t, "tally", counts(tally), Tally{Spans: 2, Evidence: 1, Rejected: 1})
		equal(t, "chunks", len(batch.Chunks), 1)
		equal(t, "the rest", batch, schema.Batch{Chunks: batch.Chunks})
	}
}

func TestClientSettingsReachThePresence(t *testing.T) {
	for given, want := range map[any]string{
		"Earliest": "earliest", "smallest": "earliest", "BEGINNING": "earliest", "largest": "latest", "end": "latest",
		"error": "none", "none": "none", "by_duration:PT1H": "by_duration:pt1h", true: "", nil: "",
	} {
		resource := append([]any{schema.AttrIsolation, "READ_COMMITTED", schema.AttrResetPolicy, given}, workerAttributes...)
		batch, _ := decodeBoth(t, traces(resourceOf(workerAttributes, "", attempt(schema.AttrSeq, 1)), resourceOf(resource, "", attempt())))
		equal(t, "instances", len(batch.Presence), 1)
		equal(t, "settings", batch.Presence[0].Isolation+" "+batch.Presence[0].ResetPolicy, "read_committed "+want)
	}
}
