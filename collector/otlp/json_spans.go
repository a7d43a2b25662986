package otlp

import (
	"errors"
	"fmt"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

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
				d.fail(d.stopped)
				if d.full() && scopeRead {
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
			if raw := d.raw(); raw != nil {
				*v = other("the double %s", shown(raw))
			}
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
