package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// jsonTokens reads the values of OTLP JSON from a stream. Null reads as absent
// everywhere. The tokenizer bounds nesting at 10,000 levels.
type jsonTokens struct {
	tokens *jsontext.Decoder
	// err ends the request. Once it is set, every loop stops.
	err error
	// flaw points at the current span's flaw, and is nil between spans.
	flaw *error
	// kept holds copies of the strings that must outlive the next token.
	kept []byte
}

func newJSONTokens(r io.Reader) jsonTokens {
	// Names are checked one by one, so that bad UTF-8 costs one span and not the request.
	return jsonTokens{tokens: jsontext.NewDecoder(r, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))}
}

func (t *jsonTokens) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// misfit rejects the current span, or outside a span the request, for the value just read.
func (t *jsonTokens) misfit(got, want string) {
	problem := &t.err
	if t.flaw != nil {
		problem = t.flaw
	}
	if *problem == nil {
		*problem = fmt.Errorf("%s is %s, want %s", t.tokens.StackPointer(), got, want)
	}
}

// shown is a raw JSON value, fit for an error message.
func shown(raw []byte) string {
	switch jsontext.Value(raw).Kind() {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return fmt.Sprintf("%.*q", maxShown, unquote(raw))
	default:
		return fmt.Sprintf("%.*s", maxShown, raw)
	}
}

// raw is the next value, valid until the next read. It is nil for null.
func (t *jsonTokens) raw() []byte {
	raw, err := t.tokens.ReadValue()
	if err != nil {
		t.fail(err)
		return nil
	}
	if raw[0] == 'n' {
		return nil
	}
	return raw
}

// open enters an object or array, and skips anything else.
func (t *jsonTokens) open(kind jsontext.Kind, want string) bool {
	if t.tokens.PeekKind() == kind {
		t.delimiter()
		return true
	}
	if raw := t.raw(); raw != nil {
		t.misfit(shown(raw), want)
	}
	return false
}

func (t *jsonTokens) delimiter() {
	if _, err := t.tokens.ReadToken(); err != nil {
		t.fail(err)
	}
}

// more reports whether the open object or array goes on, and leaves it if not.
func (t *jsonTokens) more() bool {
	if t.err != nil {
		return false
	}
	switch t.tokens.PeekKind() {
	case '}', ']', 0: // Reading on after a failed peek yields its error.
		t.delimiter()
		return false
	default:
		return true
	}
}

// object yields each key. The loop's body must read the value.
func (t *jsonTokens) object() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if t.open('{', "an object") {
			for t.more() {
				if key := t.raw(); key == nil || !yield(unquote(key)) {
					return
				}
			}
		}
	}
}

// array yields before each element, which the loop's body must read.
func (t *jsonTokens) array() func(func() bool) {
	return func(yield func() bool) {
		if t.open('[', "an array") {
			for t.more() {
				if !yield() {
					return
				}
			}
		}
	}
}

// unquote returns the content of a raw string, and any other value as it is.
func unquote(raw []byte) []byte {
	if len(raw) == 0 || raw[0] != '"' {
		return raw
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	text, err := jsontext.AppendUnquote(nil, raw)
	if err != nil {
		// AppendUnquote has replaced the invalid UTF-8, which must not pass for a name.
		return append(text, 0xff)
	}
	return text
}

// text reads a string into kept.
func (t *jsonTokens) text() (text []byte, present bool) {
	raw := t.raw()
	if raw == nil {
		return nil, false
	}
	if raw[0] != '"' {
		t.misfit(shown(raw), "a string")
		return nil, false
	}
	start := len(t.kept)
	t.kept = append(t.kept, unquote(raw)...)
	return t.kept[start:], true
}

// id reads a hex string into kept.
func (t *jsonTokens) id() []byte {
	digits, _ := t.text()
	start := len(t.kept)
	var err error
	if t.kept, err = hex.AppendDecode(t.kept, digits); err != nil {
		t.misfit(fmt.Sprintf("%.*q", maxShown, digits), "pairs of hex digits")
		return nil
	}
	return t.kept[start:]
}

// fromBase64 decodes into kept. Protobuf's JSON allows either alphabet, with or without padding.
func (t *jsonTokens) fromBase64(text []byte) value {
	encoding, start := base64.RawStdEncoding, len(t.kept)
	if bytes.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	var err error
	if t.kept, err = encoding.AppendDecode(t.kept, bytes.TrimRight(text, "=")); err != nil {
		return other("not base64")
	}
	return value{kind: bytesValue, text: t.kept[start:]}
}

// parseInt reads a raw number or string exactly. Forms such as 1e3 are left to protojson.
func parseInt(raw []byte) (int64, bool) {
	if n, ok := parseDigits(unquote(raw)); ok {
		return int64(n), n <= math.MaxInt64
	}
	if digits, negative := bytes.CutPrefix(unquote(raw), []byte("-")); negative {
		if n, ok := parseDigits(digits); ok {
			return -int64(n), n <= 1<<63
		}
	}
	var n wrapperspb.Int64Value
	err := protojson.Unmarshal(raw, &n)
	return n.GetValue(), err == nil
}

func (t *jsonTokens) time() uint64 {
	raw := t.raw()
	if n, ok := parseDigits(unquote(raw)); ok || raw == nil {
		return n
	}
	var n wrapperspb.UInt64Value
	if protojson.Unmarshal(raw, &n) != nil {
		t.misfit(shown(raw), "Unix nanoseconds")
	}
	return n.GetValue()
}

// enum reads a number, or one of the names.
func (t *jsonTokens) enum(names map[string]int32) int32 {
	raw := t.raw()
	if n, named := names[string(unquote(raw))]; named || raw == nil {
		return n
	}
	n, ok := parseInt(raw)
	if !ok || n != int64(int32(n)) {
		t.misfit(shown(raw), "an enum's number or name")
		return 0
	}
	return int32(n)
}

// atEnd reports whether only white space is left.
func (t *jsonTokens) atEnd() bool {
	if t.tokens.PeekKind() != 0 {
		return false
	}
	_, err := t.tokens.ReadToken()
	if errors.Is(err, io.EOF) {
		return true
	}
	t.fail(err)
	return false
}
