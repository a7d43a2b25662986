package otlp

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// goodLine holds one attempt at offset 2^63-1, which no float64 can hold.
const goodLine = `{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"café"}}]},` +
	`"scopeSpans":[{"spans":[{"traceId":"ab000000000000000000000000000001","spanId":"cd00000000000002","name":"n","kind":5,` +
	`"startTimeUnixNano":"100","endTimeUnixNano":"200","status":{"code":2},"attributes":[` +
	`{"key":"messaging.system","value":{"stringValue":"kafka"}},` +
	`{"key":"messaging.destination.name","value":{"stringValue":"orders"}},` +
	`{"key":"messaging.destination.partition.id","value":{"intValue":"3"}},` +
	`{"key":"messaging.kafka.offset","value":{"intValue":"9223372036854775807"}}]}]}]}]}`

func changed(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(goodLine) }

func indented(line string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(line), "", "  "); err != nil {
		panic(err)
	}
	return out.String()
}

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	w := must.Get(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	must.Get(w.Write(content))
	if err := w.Close(); err != nil {
		panic(err)
	}
	return out.Bytes()
}

func TestFileFormsGiveTheSameResult(t *testing.T) {
	twice := func(line string) string { return line + "\n" + line + "\n" }
	utf16 := func(order unicode.Endianness) string {
		return must.Get(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(twice(goodLine)))
	}
	want := schema.Batch{Chunks: []schema.Chunk{{
		Stream:   schema.Stream{Cluster: "default", Group: "café", Topic: "orders", Partition: 3},
		Instance: schema.Instance{Service: "café", Name: "café"},
		Events:   slices.Repeat([]schema.Event{event(schema.OpProcess, 1<<63-1, 1<<63, schema.Failed, schema.Stock)}, 2),
		Imported: true,
	}}}
	for name, content := range map[string]string{
		"plain":            twice(goodLine),
		"CRLF":             twice(goodLine + "\r"),
		"UTF-8 mark":       "\ufeff" + twice(goodLine),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"blank lines":      twice("\n \t\n" + goodLine + "\n"),
		"no final newline": goodLine + "\n" + goodLine,
		"indented":         twice(indented(goodLine)),
		"long line":        twice(changed(`"n"`, `"`+strings.Repeat("n", 3<<20)+`"`)),
		"bare numbers":     twice(regexp.MustCompile(`"(\d{1,19})"`).ReplaceAllString(goodLine, "$1")),
		"exponents":        twice(changed(`"100"`, `1e2`, `"3"`, `3.0`)),
		"upper-case ids":   twice(changed(`"ab0`, `"AB0`, `"cd0`, `"CD0`)),
		"enum names":       twice(changed(`"kind":5`, `"kind":"SPAN_KIND_CONSUMER"`, `"code":2`, `"code":"STATUS_CODE_ERROR"`)),
		"escapes":          twice(changed("é", `\u00e9`, "spanId", `span\u0049d`)),
		"nulls": twice(changed(`{"spans"`, `{"scope":null,"spans"`, `"name":"n"`, `"links":null,"attributes":null,"status":null`,
			`{"intValue":"3"}`, `{"intValue":"3","stringValue":null,"arrayValue":null,"boolValue":null}`)),
	} {
		t.Run(name, func(t *testing.T) {
			batches, tally, err := readAll([]byte(content))
			require.NoError(t, err)
			require.Equal(t, Tally{Spans: 2, Evidence: 2}, withoutCensus(tally))
			require.Equal(t, []schema.Batch{want}, batches)
		})
	}
}

func TestFileErrorsNameLineAndCause(t *testing.T) {
	second := func(line string) string { return goodLine + "\n" + line + "\n" + goodLine + "\n" }
	for _, c := range []struct{ content, want string }{
		{second("oops"), "2: invalid JSON: invalid character 'o'"},
		{second(goodLine + "}"), "2: invalid JSON"},
		{second(changed(`"kind":5`, `"kind":5,`)), "2: invalid JSON"},
		{"\r\n\r\n" + goodLine[:90], "3: truncated JSON"},
		{strings.Replace(indented(goodLine), `"resource":`, `"resource"`, 1), "4: invalid JSON"},
		{"{\n\"resourceSpans\": [\n{}\n", "3: truncated JSON"},
		{second("[" + goodLine + "]"), "2: not an OTLP trace request: found an array"},
		{second("42"), `2: not an OTLP trace request: found the value "42"`},
		{second(`{"resourceMetrics":[]}`), "2: not an OTLP trace request: it holds metrics"},
		{second(`{"resourceLogs":[],"x":1}`), "2: not an OTLP trace request: it holds logs"},
		{second(`{"data":[]}`), `2: not an OTLP trace request: it has "data"`},
		{second(`{"resourceSpans":{}}`), "2: /resourceSpans is an object, want an array"},
		{second(changed("resourceSpans", "resource_spans")), `2: not OTLP JSON: the key "resource_spans" must be "resourceSpans"`},
		{second(changed("intValue", "int_value")), `2: not OTLP JSON: the key "int_value"`},
		{second(changed(`"n"`, strings.Repeat("[", 1<<20))), "2: invalid JSON: exceeded max depth"},
		{string(gzipped([]byte(goodLine))), "1: gzip data"},
		{string(asProto(fromWorker(attempt()))), "1: binary data such as protobuf"},
	} {
		if _, _, err := readAll([]byte(c.content)); err == nil || !strings.HasPrefix(err.Error(), "spans.jsonl:"+c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestLineCutAnywhereIsBlamed(t *testing.T) {
	// A lone brace is left out: it also starts an indented document.
	for n := 2; n < len(goodLine); n++ {
		for _, after := range []string{"", "\n", "\n" + goodLine, "\r\n" + goodLine + "\r\n" + goodLine} {
			batches, _, err := readAll([]byte(goodLine + "\n" + goodLine[:n] + after))
			if len(batches) != 1 || err == nil || !strings.HasPrefix(err.Error(), "spans.jsonl:2: ") {
				t.Fatalf("cut after %q: %d batches, error %v", goodLine[:n], len(batches), err)
			}
		}
	}
}

func TestUnreadableJSONValueCostsOneSpan(t *testing.T) {
	for cause, line := range map[string]string{
		`spanId is "zz00000000000002", want pairs of hex digits`:   changed(`"cd0`, `"zz0`),
		`intValue is "9223372036854775808", want a 64-bit integer`: changed("807", "808"),
		`attribute "messaging.destination.partition.id"`:           changed(`"3"`, `3.5`),
		`startTimeUnixNano is "noon"`:                              changed(`"100"`, `"noon"`),
		`kind is "CONSUMER"`:                                       changed(`"kind":5`, `"kind":"CONSUMER"`),
		`traceId is 12, want a string`:                             changed(`"ab000000000000000000000000000001"`, `12`),
	} {
		_, tally, err := readAll([]byte(goodLine + "\n\n" + line + "\n" + goodLine))
		require.NoError(t, err)
		require.Equal(t, Tally{Spans: 3, Evidence: 2, Rejected: 1}, counts(tally), cause)
		assert.Regexp(t, `^spans\.jsonl:3: `, tally.FirstRejection)
		assert.Contains(t, tally.FirstRejection, cause)
	}
	_, tally, _ := readAll([]byte(changed(`"spans":[`, "\"spans\":[\n\n1,2,{},3,")))
	require.Equal(t, Tally{
		Spans: 5, Evidence: 1, Other: 1, Rejected: 3,
		FirstRejection: "spans.jsonl:3: /resourceSpans/0/scopeSpans/0/spans/0 is 1, want an object",
	}, withoutCensus(tally), "spans that are no objects")
}

func TestReadFileStreamsAndPassesErrorsOn(t *testing.T) {
	broken := errors.New("broken")
	emitted := 0
	source := io.MultiReader(iotest.OneByteReader(strings.NewReader(goodLine+"\n")), iotest.ErrReader(broken))
	_, err := ReadFile("f", source, func(b schema.Batch) error { emitted += len(b.Chunks); return nil })
	assert.ErrorIs(t, err, broken)
	assert.Equal(t, 1, emitted)
	_, err = ReadFile("f", iotest.ErrReader(broken), nil)
	assert.ErrorIs(t, err, broken, "an unreadable file")
	_, err = ReadFile("f", strings.NewReader(goodLine), func(schema.Batch) error { return broken })
	assert.ErrorIs(t, err, broken, "an emit error")
}
