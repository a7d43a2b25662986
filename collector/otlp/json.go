package otlp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/commitaudit/commitaudit/schema"
)

// misspelled maps keys that would be ignored as unknown, taking the evidence with them, to OTLP's own.
var misspelled = map[string]string{
	"resource_spans":              "resourceSpans",
	"scope_spans":                 "scopeSpans",
	"instrumentationLibrarySpans": "scopeSpans",
	"trace_id":                    "traceId",
	"span_id":                     "spanId",
	"start_time_unix_nano":        "startTimeUnixNano",
	"end_time_unix_nano":          "endTimeUnixNano",
	"string_value":                "stringValue",
	"int_value":                   "intValue",
	"bool_value":                  "boolValue",
	"bytes_value":                 "bytesValue",
	"array_value":                 "arrayValue",
}

// otherSignals maps the top-level keys of other OTLP requests to what they hold.
var otherSignals = map[string]string{"resourceMetrics": "metrics", "resourceLogs": "logs", "resourceProfiles": "profiles"}

// jsonDecoder reads a stream of OTLP JSON requests.
type jsonDecoder struct {
	jsonTokens
	*builder
	// lines is nil unless the input is a file. So is take, which gets the evidence of a long request in parts.
	lines *lineCounter
	take  func(jsonRequest) error
	// resourceRead is set once the current resource is known, so that its spans need not wait for its end.
	resourceRead bool
	linkFlaw     error
}

// partEvents is how many events of a file's request are held before they are passed on.
const partEvents = 1 << 15

// jsonRequest is what one request held. Its places are lines of a file.
type jsonRequest struct {
	batch schema.Batch
	tally Tally
	// foreignKey is a top-level key of an object that has no resourceSpans.
	foreignKey                      string
	startAt, firstKeyAt, rejectedAt int
}

// line is where the last token ended in a file.
func (d *jsonDecoder) line() int {
	if d.lines == nil {
		return 0
	}
	return d.lines.advance(d.tokens)
}

// withoutBOM drops a byte order mark, and converts UTF-16 that has one.
func withoutBOM(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// decodeJSONWithin reads a body that holds one request.
func decodeJSONWithin(body []byte, held *share) (schema.Batch, Tally, error) {
	// The tokenizer reads a bytes.Buffer in place.
	var text io.Reader = bytes.NewBuffer(body)
	if len(body) > 0 && body[0] >= utf8.RuneSelf {
		text = withoutBOM(text)
	}
	d := jsonDecoder{jsonTokens: newJSONTokens(text)}
	if d.atEnd() {
		return schema.Batch{}, Tally{}, nil
	}
	request := d.readRequest(held)
	if d.err == nil && !d.atEnd() {
		d.fail(errors.New("more data follows the request: send one request in each body"))
	}
	if d.err != nil {
		at, cause := d.failure()
		return schema.Batch{}, Tally{}, fmt.Errorf("at byte %d: %w", at, cause)
	}
	return request.batch, request.tally, nil
}

// failure says where and why reading stopped.
func (d *jsonDecoder) failure() (int64, error) {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](d.err)
	switch {
	case !ok:
		return d.tokens.InputOffset(), d.err
	case errors.Is(syntax, io.ErrUnexpectedEOF):
		return d.tokens.InputOffset(), errors.New("truncated JSON: the input ends inside a request")
	default:
		return syntax.ByteOffset, fmt.Errorf("invalid JSON: %w", syntax.Err)
	}
}

// readRequest reads the next top-level value. Only its places are valid if it sets d.err.
func (d *jsonDecoder) readRequest(held *share) (request jsonRequest) {
	if d.err == nil {
		first, err := d.tokens.ReadToken()
		d.fail(err)
		if first.Kind() != '{' {
			d.fail(fmt.Errorf(`not an OTLP trace request: found %s, want {"resourceSpans":[...]}`, describeToken(first)))
		}
	}
	if d.err != nil {
		return request
	}
	d.builder = newBuilder(held)
	d.fromFile = d.lines != nil
	defer d.release()
	request.startAt = d.line()
	traces := false
	for d.more() {
		key := unquote(d.raw())
		if request.firstKeyAt == 0 {
			request.firstKeyAt = d.line()
		}
		if string(key) == "resourceSpans" {
			traces = true
			for range d.array() {
				d.readResourceSpans()
			}
			continue
		}
		if otherSignals[request.foreignKey] == "" {
			request.foreignKey = string(key)
		}
		d.skip(key)
	}
	if traces {
		request.foreignKey = ""
	} else if signal := otherSignals[request.foreignKey]; signal != "" {
		d.fail(fmt.Errorf("not an OTLP trace request: it holds %s", signal))
	}
	if d.err == nil {
		d.finishInto(&request)
	}
	return request
}

func (d *jsonDecoder) finishInto(request *jsonRequest) {
	request.batch, request.tally, d.err = d.finish()
	request.rejectedAt = d.rejectedAt
}

// passPart keeps a file of one huge request from being held whole. The spans so far must have their scope.
func (d *jsonDecoder) passPart() {
	d.fail(d.stopped)
	if d.err != nil || !d.full() {
		return
	}
	d.settleResource()
	part := jsonRequest{startAt: d.line()}
	d.finishInto(&part)
	if d.err == nil {
		d.err = d.take(part)
	}
	d.restart()
}

func (d *jsonDecoder) full() bool { return d.take != nil && d.events >= partEvents && d.resourceRead }

func describeToken(token jsontext.Token) string {
	if token.Kind() == '[' {
		return "an array"
	}
	return fmt.Sprintf("the value %.*q", maxShown, token.String())
}

// skip passes over the value of a key that holds no evidence.
func (d *jsonDecoder) skip(key []byte) {
	if right, wrong := misspelled[string(key)]; wrong {
		d.fail(fmt.Errorf("not OTLP JSON: the key %q must be %q", key, right))
		return
	}
	d.fail(d.tokens.SkipValue())
}
