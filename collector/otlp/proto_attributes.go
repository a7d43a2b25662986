package otlp

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// readPlainAttributes is a short cut through a run of a span's attributes as every SDK writes them: a short key,
// then one short string or int. It returns how many bytes it took, and leaves anything else to readAttribute.
func readPlainAttributes(fields []byte, into *attributes) int {
	at := 0
	for at+4 <= len(fields) {
		// The bytes are: the attribute's tag and size, the key's tag and size, the key, the value's tag and size, the value.
		head := binary.LittleEndian.Uint32(fields[at:])
		size, keySize := int(head>>8&0xff), int(head>>24)
		end, valueAt := at+2+size, at+6+keySize
		if uint64(head&0x80ff80ff) != tagKey<<16|tagSpanAttributes || end > len(fields) || valueAt+2 > end ||
			uint64(fields[valueAt-2]) != tagValue || int(fields[valueAt-1]) != end-valueAt {
			break
		}
		if k := findKey(fields[at+4 : valueAt-2]); k != nil {
			if k.header {
				break
			}
			switch tag, content := uint64(fields[valueAt]), fields[valueAt+1:end]; {
			case tag == tagString && int(content[0]) == len(content)-1:
				if into.takes(k) {
					v := &into.values[k.field]
					v.kind, v.text = textValue, content[1:]
				}
			case tag == tagInt:
				number, n := protowire.ConsumeVarint(content)
				if n != len(content) {
					return at
				}
				if into.takes(k) {
					v := &into.values[k.field]
					v.kind, v.number = intValue, int64(number)
				}
			default:
				return at
			}
		}
		at = end
	}
	return at
}

func (d *protoDecoder) readAttribute(message []byte, into *attributes) {
	var name, content []byte
	f := protoFields{message: message}
	for d.next(&f) {
		switch {
		case f.tag == tagKey:
			name = f.bytes()
		case f.tag == tagValue && content == nil:
			// Without spare capacity, the append below copies and leaves the request alone.
			content = message[f.start:f.end:f.end]
		case f.tag == tagValue:
			// Protobuf merges a message that comes in parts, as concatenation does.
			content = append(content, f.bytes()...)
		}
	}
	if k := findKey(name); k != nil {
		var v value
		d.readValue(content, &v, &into.array)
		into.set(k, &v)
	}
}

// readValue reads an AnyValue. The elements of an array go to array, unless that is nil.
func (d *protoDecoder) readValue(message []byte, v *value, array *bounds) {
	f := protoFields{message: message}
	for d.next(&f) {
		switch f.tag {
		case tagString:
			v.kind, v.text = textValue, f.bytes()
		case tagInt:
			v.kind, v.number = intValue, int64(f.number)
		case tagArray:
			if array != nil {
				if v.kind != arrayValue {
					array.reset()
				}
				d.readElements(f.bytes(), array)
			}
			v.kind = arrayValue
		case tagBool:
			v.kind, v.number = boolValue, int64(f.number)
		case tagDouble:
			*v = other("the double %v", math.Float64frombits(f.number))
		case tagBytes:
			v.kind, v.text = bytesValue, f.bytes()
		case tagMap:
			*v = mapOrBytes
		}
	}
}

func (d *protoDecoder) readElements(message []byte, array *bounds) {
	f := protoFields{message: message}
	for d.next(&f) {
		if f.tag == tagElements {
			var element value
			d.readValue(f.bytes(), &element, nil)
			array.add(&element)
		}
	}
}
