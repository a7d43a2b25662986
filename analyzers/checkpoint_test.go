package analyzers

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/instance"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// storedNames adds the names under which a type is stored, and those of all that it holds, at the first path that leads to each.
func storedNames(t *testing.T, path string, of reflect.Type, seen map[reflect.Type]bool, names map[string][]string) {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, of.Kind()) {
		of = of.Elem()
	}
	if seen[of] || of.Kind() != reflect.Struct {
		return
	}
	seen[of] = true
	value := reflect.New(of)
	state, listed := value.Interface().(checkpoint.Stored)
	if !listed {
		for _, field := range reflect.VisibleFields(of) {
			if !field.Anonymous && field.Tag.Get("json") == "" {
				t.Errorf("%s has neither Fields nor a stored name for %s", of, field.Name)
			}
		}
		return
	}
	if store, holdsMarks := state.(*marks.Store); holdsMarks {
		store.Expect(rules.Hooks.Tables)
	}
	var addresses []uintptr
	for field := range slices.Chunk(state.Fields(nil), 2) {
		name := field[0].(string)
		assert.NotContains(t, names[path], name, "%s stores two things under one name", path)
		names[path], addresses = append(names[path], name), append(addresses, reflect.ValueOf(field[1]).Pointer())
		storedNames(t, path+"."+name, reflect.TypeOf(field[1]), seen, names)
	}
	if fact := value.Elem().FieldByName("Fact"); fact.IsValid() {
		for field, part := range fact.Fields() {
			assert.Contains(t, addresses, part.Addr().Pointer(), "the marks of %s do not store their %s", path, field.Name)
		}
	}
}

// A release must read what earlier ones stored. So a name can be added, but it goes only with a new version and an upgrade.
func TestEveryStoredNameIsStillRead(t *testing.T) {
	names, seen := map[string][]string{}, map[reflect.Type]bool{}
	storedNames(t, "stream", reflect.TypeFor[stream.Era](), seen, names)
	storedNames(t, "instance", reflect.TypeFor[instance.Instance](), seen, names)
	for line := range strings.Lines(string(must.Get(os.ReadFile("internal/checkpoint/testdata/version1.txt")))) {
		path, released, _ := strings.Cut(line, ":")
		for name := range strings.FieldsSeq(released) {
			assert.Contains(t, names[path], name, "nothing reads %s.%s", path, name)
		}
	}
}

func TestStateThatCannotBeReadWholeIsRefused(t *testing.T) {
	for state, want := range map[string]string{
		`{"version":1,"state":{"Summit":3}}`:               `nothing is stored as "Summit"`,
		`{"version":1,"state":{"Marks":{"unheard":[{}]}}}`: `nothing is stored as "unheard"`,
		`{"version":2,"state":{}}`:                         "a later release wrote it in version 2",
		`{"version":1,"state":{"Top":`:                     "unexpected EOF",
	} {
		_, err := Restore(testConfig, []schema.Saved{{Kind: "stream", State: []byte(state)}}, nil, scriptTime)
		assert.ErrorContains(t, err, want, state)
	}
}
