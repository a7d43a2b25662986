package otlp

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/commitaudit/commitaudit/schema"
)

// maxShown is how many characters of a bad value an error repeats.
const maxShown = 64

type valueKind uint8

const (
	absent valueKind = iota
	textValue
	intValue
	boolValue
	bytesValue
	// arrayValue has its elements in attributes.array.
	arrayValue
	// otherValue fits no field. Its text describes it for an error message.
	otherValue
)

// value is an OTLP AnyValue. Its text borrows the decoder's memory.
type value struct {
	kind   valueKind
	number int64
	text   []byte
}

func other(format string, args ...any) value {
	return value{kind: otherValue, text: fmt.Appendf(nil, format, args...)}
}

var mapOrBytes = other("a map or bytes")

func (v value) String() string {
	switch v.kind {
	case textValue:
		return fmt.Sprintf("%.*q", maxShown, v.text)
	case intValue:
		return strconv.FormatInt(v.number, 10)
	case boolValue:
		return fmt.Sprintf("the bool %t", v.number != 0)
	case bytesValue:
		return mapOrBytes.String()
	case arrayValue:
		return "an array"
	case otherValue:
		return string(v.text)
	default:
		return "empty"
	}
}

// natural reads an int, or a string of digits, that is at most limit.
func (v *value) natural(limit uint64) (uint64, bool) {
	if v.kind == intValue {
		return uint64(v.number), v.number >= 0 && uint64(v.number) <= limit
	}
	n, ok := parseDigits(v.text)
	return n, ok && v.kind == textValue && n <= limit
}

// parseDigits reads up to 19 digits, which always fit. Unlike strconv it needs no string.
func parseDigits(text []byte) (uint64, bool) {
	var n uint64
	for _, c := range text {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	return n, len(text) > 0 && len(text) <= 19
}

// bounds is an array read as the starts and ends of offset ranges.
type bounds struct {
	numbers []uint64
	// misfit describes the first element that is no offset.
	misfit string
	first  value
	// length counts the elements. Those past the limit are not kept.
	length int
}

func (b *bounds) reset() { *b = bounds{numbers: b.numbers[:0]} }

func (b *bounds) add(element *value) {
	b.length++
	if b.length == 1 {
		b.first = *element
	}
	if n, ok := element.natural(schema.MaxEnd); ok && b.length <= 2*maxSpanEvents {
		b.numbers = append(b.numbers, n)
	} else if !ok && b.misfit == "" {
		b.misfit = element.String()
	}
}

// attributes holds the known fields of one span or resource.
type attributes struct {
	present fieldSet
	// keys has the spelling of each field that is present.
	keys   [fieldCount]*key
	values [fieldCount]value
	// array is filled by a decoder as it reads an array, before it calls set.
	array   bounds
	offsets bounds
}

func (a *attributes) reset() { a.present = 0 }

func (a *attributes) set(k *key, v *value) {
	if v.kind == absent || !a.takes(k) {
		return
	}
	a.values[k.field] = *v
	if k.header {
		a.values[k.field] = k.headerValue(v, &a.array)
	} else if k.field == fieldOffsets {
		a.offsets, a.array = a.array, a.offsets
	}
}

// takes reports whether k outranks what its field holds. If so, the caller sets the value.
func (a *attributes) takes(k *key) bool {
	if a.has(k.field) && a.keys[k.field].rank < k.rank {
		return false
	}
	a.present |= 1 << (k.field % 64)
	a.keys[k.field] = k
	return true
}

func (a *attributes) has(f field) bool { return a.present.has(f) }

// word is the field's string, or nil if it holds none.
func (a *attributes) word(f field) []byte {
	if !a.has(f) || a.values[f].kind != textValue {
		return nil
	}
	return a.values[f].text
}

// invalid names a present field as it was spelled, its value, and what was wanted.
func (a *attributes) invalid(f field, want string) error {
	return fmt.Errorf("%s is %s, want %s", a.keys[f].name, a.values[f], want)
}

func missing(f field) error { return fmt.Errorf("%s is missing", spellings[f][0]) }

// natural reads a required number from 0 to limit.
func (a *attributes) natural(f field, limit uint64) (uint64, error) {
	if !a.has(f) {
		return 0, missing(f)
	}
	n, ok := a.values[f].natural(limit)
	if !ok {
		return 0, a.invalid(f, fmt.Sprintf("an integer from 0 to %d", limit))
	}
	return n, nil
}

// truth reads an optional bool, or its name.
func (a *attributes) truth(f field) (bool, error) {
	switch word := string(a.word(f)); {
	case !a.has(f) || word == "false":
		return false, nil
	case word == "true":
		return true, nil
	case a.values[f].kind == boolValue:
		return a.values[f].number != 0, nil
	}
	return false, a.invalid(f, "a bool")
}

// content is the field's text or bytes, or its int in decimal. It is empty for anything else.
func (a *attributes) content(f field, digits []byte) []byte {
	switch v := &a.values[f]; {
	case !a.has(f):
		return nil
	case v.kind == textValue || v.kind == bytesValue:
		return v.text
	case v.kind == intValue:
		return strconv.AppendInt(digits[:0], v.number, 10)
	}
	return nil
}

// appendName appends the field as text, and nothing if it is absent.
func (a *attributes) appendName(dst []byte, f field) ([]byte, error) {
	switch v := &a.values[f]; {
	case !a.has(f):
		return dst, nil
	case v.kind == intValue:
		return strconv.AppendInt(dst, v.number, 10), nil
	case v.kind != textValue:
		return dst, a.invalid(f, "a string")
	case len(v.text) > maxNameBytes:
		return dst, a.invalid(f, fmt.Sprintf("at most %d bytes, not %d", maxNameBytes, len(v.text)))
	case !utf8.Valid(v.text):
		return dst, a.invalid(f, "valid UTF-8")
	default:
		return append(dst, v.text...), nil
	}
}
