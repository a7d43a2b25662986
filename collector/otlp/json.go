package otlp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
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
		if d.fail(err); first.Kind() != '{' {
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
	if d.fail(d.stopped); d.err != nil || !d.full() {
		return
	}
	d.settleResource()
	part := jsonRequest{startAt: d.line()}
	if d.finishInto(&part); d.err == nil {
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

func (d *jsonDecoder) readResourceSpans() {
	d.kept, d.resourceRead = d.kept[:0], false
	for key := range d.object() {
		switch string(key) {
		case "resource":
			for key := range d.object() {
				if string(key) == "attributes" {
					d.readAttributes(&d.resource)
				} else {
					d.skip(key)
				}
			}
			d.resourceRead = true
		case "scopeSpans":
			for range d.array() {
				kept := len(d.kept)
				d.readScopeSpans()
				d.kept = d.kept[:kept]
				d.passPart()
			}
		default:
			d.skip(key)
		}
	}
	d.endResource()
	d.resourceRead = true
	d.passPart()
}

func (d *jsonDecoder) readScopeSpans() {
	var name []byte
	scopeRead := false
	for key := range d.object() {
		switch string(key) {
		case "scope":
			scopeRead = true
			for key := range d.object() {
				if string(key) == "name" {
					name, _ = d.text()
				} else {
					d.skip(key)
				}
			}
		case "spans":
			for range d.array() {
				d.readSpan()
				if d.fail(d.stopped); d.full() && scopeRead {
					d.endScope(name)
					d.passPart()
				}
			}
		default:
			d.skip(key)
		}
	}
	d.endScope(name)
}

func (d *jsonDecoder) readSpan() {
	s, keptBefore := &d.span, len(d.kept)
	s.reset()
	d.flaw = &s.flaw
	for key := range d.object() {
		if s.at == 0 {
			s.at = d.line()
		}
		switch string(key) {
		case "attributes":
			d.readAttributes(&s.attributes)
		case "traceId":
			s.traceID = d.id()
		case "spanId":
			s.spanID = d.id()
		case "traceState":
			state, _ := d.text()
			s.sampled = showsSampling(state)
		case "parentSpanId":
			s.hasParent = len(d.raw()) > len(`""`)
		case "links":
			d.readLinks()
		case "kind":
			s.kind = d.enum(tracepb.Span_SpanKind_value)
		case "startTimeUnixNano":
			s.start = d.time()
		case "endTimeUnixNano":
			s.end = d.time()
		case "status":
			for key := range d.object() {
				if string(key) == "code" {
					s.status = d.enum(tracepb.Status_StatusCode_value)
				} else {
					d.skip(key)
				}
			}
		default:
			d.skip(key)
		}
	}
	if s.at == 0 {
		s.at = d.line()
	}
	d.endSpan()
	d.flaw, d.kept = nil, d.kept[:keptBefore]
}

// readLinks forgives a value of the wrong type, since most links are no evidence.
func (d *jsonDecoder) readLinks() {
	s := &d.span
	d.linkFlaw = nil
	d.flaw = &d.linkFlaw
	for range d.array() {
		s.link.reset()
		for key := range d.object() {
			if string(key) == "attributes" {
				d.readAttributes(&s.link)
			} else {
				d.fail(d.tokens.SkipValue())
			}
		}
		s.endLink()
	}
	d.flaw = &s.flaw
}

func (d *jsonDecoder) readAttributes(into *attributes) {
	for range d.array() {
		var name []byte
		var v value
		sound := d.flaw != nil && *d.flaw == nil
		for key := range d.object() {
			switch string(key) {
			case "key":
				name, _ = d.text()
			case "value":
				d.readValue(&v, &into.array)
			default:
				d.skip(key)
			}
		}
		k := findKey(name)
		if sound && *d.flaw != nil {
			if k != nil && secretFields.has(k.field) {
				*d.flaw = errors.New("its value is malformed")
			}
			*d.flaw = fmt.Errorf("attribute %.*q: %w", maxShown, name, *d.flaw)
		}
		if k != nil {
			if v.kind == bytesValue {
				v = d.fromBase64(v.text)
			}
			into.set(k, &v)
		}
	}
}

// readValue reads an AnyValue. The elements of an array go to array, unless that is nil.
func (d *jsonDecoder) readValue(v *value, array *bounds) {
	for key := range d.object() {
		switch string(key) {
		case "stringValue":
			if text, present := d.text(); present {
				*v = value{kind: textValue, text: text}
			}
		case "intValue":
			d.readInt(v)
		case "arrayValue":
			if d.tokens.PeekKind() != 'n' {
				*v = value{kind: arrayValue}
			}
			if array == nil || v.kind != arrayValue {
				d.raw()
			} else {
				d.readElements(array)
			}
		case "boolValue":
			d.readBool(v)
		case "doubleValue":
			d.readOther(v, "the double ")
		case "bytesValue":
			if text, present := d.text(); present {
				*v = value{kind: bytesValue, text: text}
			}
		case "kvlistValue":
			if d.raw() != nil {
				*v = mapOrBytes
			}
		default:
			d.skip(key)
		}
	}
}

func (d *jsonDecoder) readInt(v *value) {
	raw := d.raw()
	if raw == nil {
		return
	}
	if n, ok := parseInt(raw); ok {
		*v = value{kind: intValue, number: n}
		return
	}
	*v = other("%s", shown(raw))
	// On a resource it matters only if the attribute names the instance.
	if d.flaw != nil {
		d.misfit(shown(raw), "a 64-bit integer")
	}
}

func (d *jsonDecoder) readBool(v *value) {
	switch raw := d.raw(); string(raw) {
	case "":
	case "true":
		*v = value{kind: boolValue, number: 1}
	case "false":
		*v = value{kind: boolValue}
	default:
		*v = other("%s", shown(raw))
	}
}

func (d *jsonDecoder) readOther(v *value, what string) {
	if raw := d.raw(); raw != nil {
		*v = other("%s%s", what, shown(raw))
	}
}

func (d *jsonDecoder) readElements(array *bounds) {
	array.reset()
	for key := range d.object() {
		if string(key) != "values" {
			d.skip(key)
			continue
		}
		for range d.array() {
			var element value
			d.readValue(&element, nil)
			array.add(&element)
		}
	}
}
