package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const nullTag = "!!null"

// reader stores one YAML value. The library's own strict mode would name Go types
// instead of keys, and would quote values, which may be misplaced secrets.
type reader func(*yaml.Node) error

// placedError is a cause with its line and key.
type placedError struct {
	line  int
	key   string
	cause error
}

func (e *placedError) Error() string { return fmt.Sprintf("%d: %s: %v", e.line, e.key, e.cause) }

// read follows an alias, and blames the innermost value for an error. Nested keys are joined by dots.
func (r reader) read(key string, node *yaml.Node) error {
	node = cmp.Or(node.Alias, node)
	err := errors.New("has no value")
	if node.Tag != nullTag {
		err = r(node)
	}
	if placed, ok := errors.AsType[*placedError](err); ok {
		placed.key = strings.Trim(key+"."+placed.key, ".")
	} else if err != nil {
		return &placedError{node.Line, key, err}
	}
	return err
}

// fields reads a mapping, by the kebab-case names of its keys.
type fields map[string]reader

func (f fields) read(node *yaml.Node, required ...string) error {
	seen := map[string]bool{}
	err := entries(node, func(key string, value *yaml.Node) error {
		name := strings.ReplaceAll(key, "_", "-")
		switch {
		case f[name] == nil:
			return &placedError{keyLine(node, key, value), key, fmt.Errorf("unknown key, want one of %v", slices.Sorted(maps.Keys(f)))}
		case seen[name]:
			return &placedError{keyLine(node, key, value), key, errors.New("is given twice")}
		}
		seen[name] = true
		return f[name].read(key, value)
	})
	for _, name := range required {
		if err == nil && !seen[name] {
			err = fmt.Errorf("%s is missing", name)
		}
	}
	return err
}

// entries visits a mapping in the file's order, with merge keys applied.
func entries(node *yaml.Node, visit func(key string, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode {
		return errors.New("want keys and values")
	}
	var values map[string]yaml.Node
	if err := node.Decode(&values); err != nil {
		return errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	for _, key := range slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(values[a].Line-values[b].Line, values[a].Column-values[b].Column)
	}) {
		if err := visit(key, new(values[key])); err != nil {
			return err
		}
	}
	return nil
}

// keyLine is the value's line for a key that was merged in.
func keyLine(mapping *yaml.Node, key string, value *yaml.Node) int {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[0].Line
		}
	}
	return value.Line
}

// each reads a list.
func each(element reader) reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.SequenceNode {
			return errors.New("want a list")
		}
		for _, item := range node.Content {
			if err := element.read("", item); err != nil {
				return err
			}
		}
		return nil
	}
}

// parser reads the text of a single value.
type parser[T any] func(string) (T, error)

func (p parser[T]) then(store func(T)) reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.ScalarNode || node.Value == "" {
			return errors.New("want a single value that is not empty")
		}
		value, err := p(node.Value)
		store(value)
		return err
	}
}

func one[T any](into *T, parse parser[T]) reader {
	return parse.then(func(value T) { *into = value })
}

// optional leaves nil for a key that is not given.
func optional[T any](into **T, parse parser[T]) reader {
	return parse.then(func(value T) { *into = &value })
}

// several reads one value or a list of them.
func several[T any](into *[]T, parse parser[T]) reader {
	add := parse.then(func(value T) { *into = append(*into, value) })
	return func(node *yaml.Node) error {
		switch {
		case node.Kind != yaml.SequenceNode:
			return add(node)
		case len(node.Content) == 0:
			return errors.New("the list is empty")
		default:
			return each(add)(node)
		}
	}
}
