// Package checkpoint is the format in which the state of the analysis is stored.
//
// A piece of state is {"version": N, "state": {...}}. No Go name is part of it: each stored type
// lists its stored names in a Fields method. A name that the code does not know is an error, so
// state is never dropped in silence. To rename or remove one, raise Version and add an upgrade.
package checkpoint

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Version is that of the state that Encode writes.
const Version = 1

// Fields holds a stored name and then a pointer to its value, for each field. Zero values are left out.
type Fields []any

// Stored is a type that checkpoints hold. It appends its fields to a list, which is lent because a checkpoint needs millions.
type Stored interface{ Fields(list Fields) Fields }

var lists = sync.Pool{New: func() any { return new(Fields) }}

type envelope[State any] struct {
	Version int   `json:"version"`
	State   State `json:"state"`
}

var options = json.JoinOptions(
	json.WithMarshalers(json.MarshalToFunc(encodeFields)), json.WithUnmarshalers(json.UnmarshalFromFunc(decodeFields)),
	// The schema's types are stored as exports write them.
	jsonv1.FormatDurationAsNano(true), jsonv1.OmitEmptyWithLegacySemantics(true), jsontext.AllowInvalidUTF8(true),
	json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true),
)

func Encode(state Stored) ([]byte, error) {
	return json.Marshal(envelope[Stored]{Version, state}, options)
}

// Decode reads state of any version up to Version.
func Decode(data []byte, into Stored) error {
	var stored envelope[jsontext.Value]
	err := json.Unmarshal(data, &stored)
	switch {
	case err != nil:
	case stored.Version == 0:
		stored.State, err = upgradeUnversioned(data)
	case stored.Version > Version:
		err = fmt.Errorf("a later release wrote it in version %d, and this one reads up to version %d", stored.Version, Version)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(stored.State, into, options)
}

func encodeFields(out *jsontext.Encoder, state Stored) error {
	if err := out.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	list := lists.Get().(*Fields)
	defer lists.Put(list)
	*list = state.Fields((*list)[:0])
	for field := range slices.Chunk(*list, 2) {
		if reflect.ValueOf(field[1]).Elem().IsZero() {
			continue
		}
		if err := cmp.Or(out.WriteToken(jsontext.String(field[0].(string))), encodeValue(out, field[1])); err != nil {
			return err
		}
	}
	return out.WriteToken(jsontext.EndObject)
}

// encodeValue spares the commonest types the library's search for their marshaler, which costs more than writing them.
func encodeValue(out *jsontext.Encoder, pointer any) error {
	switch value := pointer.(type) {
	case *int64:
		return out.WriteToken(jsontext.Int(*value))
	case *uint64:
		return out.WriteToken(jsontext.Uint(*value))
	}
	return json.MarshalEncode(out, pointer)
}

func decodeFields(in *jsontext.Decoder, state Stored) error {
	fields := state.Fields(nil)
	token, err := in.ReadToken()
	if err == nil && token.Kind() != '{' {
		return fmt.Errorf("%s is not an object", token)
	}
	for err == nil {
		if token, err = in.ReadToken(); err != nil || token.Kind() == '}' {
			break
		}
		i := slices.Index(fields, any(token.String()))
		if i < 0 {
			return fmt.Errorf("nothing is stored as %q", token.String())
		}
		err = json.UnmarshalDecode(in, fields[i+1])
	}
	return err
}
