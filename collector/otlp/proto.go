package otlp

import (
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/commitaudit/commitaudit/schema"
)

// A tag is a field number and a wire type. As in generated code, a known
// number with another type is an unknown field.
const (
	wireVarint  = uint64(protowire.VarintType)
	wireFixed64 = uint64(protowire.Fixed64Type)
	wireBytes   = uint64(protowire.BytesType)

	tagResourceSpans = 1<<3 | wireBytes

	tagResource           = 1<<3 | wireBytes
	tagResourceAttributes = 1<<3 | wireBytes
	tagScopeSpans         = 2<<3 | wireBytes

	tagScope     = 1<<3 | wireBytes
	tagScopeName = 1<<3 | wireBytes
	tagSpans     = 2<<3 | wireBytes

	tagTraceID        = 1<<3 | wireBytes
	tagSpanID         = 2<<3 | wireBytes
	tagTraceState     = 3<<3 | wireBytes
	tagParentID       = 4<<3 | wireBytes
	tagLinks          = 13<<3 | wireBytes
	tagLinkAttributes = 4<<3 | wireBytes
	tagKind           = 6<<3 | wireVarint
	tagStart          = 7<<3 | wireFixed64
	tagEnd            = 8<<3 | wireFixed64
	tagSpanAttributes = 9<<3 | wireBytes
	tagStatus         = 15<<3 | wireBytes
	tagStatusCode     = 3<<3 | wireVarint

	tagKey   = 1<<3 | wireBytes
	tagValue = 2<<3 | wireBytes

	tagString   = 1<<3 | wireBytes
	tagBool     = 2<<3 | wireVarint
	tagInt      = 3<<3 | wireVarint
	tagDouble   = 4<<3 | wireFixed64
	tagArray    = 5<<3 | wireBytes
	tagElements = 1<<3 | wireBytes
	tagMap      = 6<<3 | wireBytes
	tagBytes    = 7<<3 | wireBytes
)

// DecodeProto reads a protobuf ExportTraceServiceRequest. The batch does not refer to body.
func DecodeProto(body []byte) (schema.Batch, Tally, error) { return decodeProto(body, nil) }

func decodeProto(body []byte, held *share) (schema.Batch, Tally, error) {
	d := protoDecoder{builder: newBuilder(held)}
	defer d.release()
	f := protoFields{message: body}
	for d.stopped == nil && d.next(&f) {
		if f.tag == tagResourceSpans {
			d.readResourceSpans(f.bytes())
		}
	}
	if d.err != nil {
		return schema.Batch{}, Tally{}, fmt.Errorf("not a protobuf OTLP trace request: %w", d.err)
	}
	return d.finish()
}

// protoDecoder descends only into messages that can hold evidence, so its depth is fixed.
type protoDecoder struct {
	*builder
	err error
}

// protoFields is a cursor over the fields of one message. Declare it before its
// loop: as a loop variable it would be copied for every field.
type protoFields struct {
	message []byte
	// The current field begins at at. It has this tag, and either a number or the bytes from start to end.
	tag, number    uint64
	at, start, end int
}

func (f *protoFields) bytes() []byte { return f.message[f.start:f.end] }

// next moves to the next field. It is false at the end of the message, or of what can be read.
func (d *protoDecoder) next(f *protoFields) bool {
	return f.end < len(f.message) && d.advance(f)
}

func (d *protoDecoder) advance(f *protoFields) bool {
	rest := f.message[f.end:]
	f.at = f.end
	// Most fields are short strings or messages, with one byte each of tag and length.
	if len(rest) >= 2 && rest[0]&0x87 == byte(wireBytes) && rest[0] >= 1<<3 && rest[1] < 0x80 && int(rest[1]) <= len(rest)-2 {
		f.tag, f.start = uint64(rest[0]), f.end+2
		f.end = f.start + int(rest[1])
		return true
	}
	if len(rest) >= 9 && (uint64(rest[0]) == tagStart || uint64(rest[0]) == tagEnd) {
		f.tag, f.number, f.end = uint64(rest[0]), binary.LittleEndian.Uint64(rest[1:]), f.end+9
		return true
	}
	if len(rest) >= 2 && rest[0]&0x87 == byte(wireVarint) && rest[0] >= 1<<3 && rest[1] < 0x80 {
		f.tag, f.number, f.end = uint64(rest[0]), uint64(rest[1]), f.end+2
		return true
	}
	number, wireType, tagSize := protowire.ConsumeTag(rest)
	if tagSize < 0 {
		d.err = protowire.ParseError(tagSize)
		return false
	}
	var size int
	var content []byte
	rest = rest[tagSize:]
	switch wireType {
	case protowire.VarintType:
		f.number, size = protowire.ConsumeVarint(rest)
	case protowire.Fixed64Type:
		f.number, size = protowire.ConsumeFixed64(rest)
	case protowire.BytesType:
		content, size = protowire.ConsumeBytes(rest)
	default:
		size = protowire.ConsumeFieldValue(number, wireType, rest)
	}
	if size < 0 {
		d.err = protowire.ParseError(size)
		return false
	}
	f.tag = protowire.EncodeTag(number, wireType)
	f.end += tagSize + size
	f.start = f.end - len(content)
	return true
}

func (d *protoDecoder) readResourceSpans(message []byte) {
	f := protoFields{message: message}
	for d.next(&f) {
		switch f.tag {
		case tagResource:
			resource := protoFields{message: f.bytes()}
			for d.next(&resource) {
				if resource.tag == tagResourceAttributes {
					d.readAttribute(resource.bytes(), &d.resource)
				}
			}
		case tagScopeSpans:
			d.readScopeSpans(f.bytes())
		}
	}
	d.endResource()
}

func (d *protoDecoder) readScopeSpans(message []byte) {
	var name []byte
	f := protoFields{message: message}
	for d.stopped == nil && d.next(&f) {
		switch f.tag {
		case tagScope:
			scope := protoFields{message: f.bytes()}
			for d.next(&scope) {
				if scope.tag == tagScopeName {
					name = scope.bytes()
				}
			}
		case tagSpans:
			d.readSpan(f.bytes())
		}
	}
	d.endScope(name)
}

func (d *protoDecoder) readSpan(message []byte) {
	s := &d.span
	s.reset()
	f := protoFields{message: message}
	for d.next(&f) {
		switch f.tag {
		case tagSpanAttributes:
			if taken := readPlainAttributes(message[f.at:], &s.attributes); taken > 0 {
				f.end = f.at + taken
			} else {
				d.readAttribute(f.bytes(), &s.attributes)
			}
		case tagTraceID:
			s.traceID = f.bytes()
		case tagSpanID:
			s.spanID = f.bytes()
		case tagTraceState:
			s.sampled = showsSampling(f.bytes())
		case tagParentID:
			s.hasParent = f.end > f.start
		case tagLinks:
			s.link.reset()
			link := protoFields{message: f.bytes()}
			for d.next(&link) {
				if link.tag == tagLinkAttributes {
					d.readAttribute(link.bytes(), &s.link)
				}
			}
			s.endLink()
		case tagKind:
			s.kind = int32(f.number)
		case tagStart:
			s.start = f.number
		case tagEnd:
			s.end = f.number
		case tagStatus:
			status := protoFields{message: f.bytes()}
			for d.next(&status) {
				if status.tag == tagStatusCode {
					s.status = int32(status.number)
				}
			}
		}
	}
	d.endSpan()
}
