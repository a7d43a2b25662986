package render

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"
)

// Rows writes the result of a query as it streams in. JSON is an array with an object for each row.
type Rows struct {
	out     *bufio.Writer
	format  Format
	columns []string
	grid    grid
	written int
}

// NewRows returns a writer that expects Header, then any number of Row, then Close.
func NewRows(w io.Writer, format Format) *Rows { return &Rows{out: bufio.NewWriter(w), format: format} }

// Header names the columns.
func (r *Rows) Header(columns []string) {
	r.columns = columns
	if r.format == JSON {
		r.out.WriteString("[") //nolint:errcheck // Close reports it
		return
	}
	header := make([]any, len(columns))
	for i, column := range columns {
		header[i] = column
	}
	r.grid = newGrid(r.out, r.format, header...)
	if table, ok := r.grid.(tableGrid); ok {
		// Case matters in a column's name.
		table.Style().Format.Header = text.FormatDefault
	}
}

// Row adds one row.
func (r *Rows) Row(values []any) error {
	if r.format != JSON {
		for i, value := range values {
			values[i] = cell(value)
		}
		r.grid.add(values...)
		return nil
	}
	members := make([]string, len(values))
	for i, value := range values {
		member, err := json.Marshal(map[string]any{r.columns[i]: exact(value)})
		if err != nil {
			return fmt.Errorf("column %s: %w", r.columns[i], err)
		}
		members[i] = plainJSON(string(member[1 : len(member)-1]))
	}
	_, err := fmt.Fprintf(r.out, "%s\n  {%s}", ","[:min(r.written, 1)], strings.Join(members, ", "))
	r.written++
	return err
}

// Close ends the result.
func (r *Rows) Close() error {
	if r.format == JSON {
		fmt.Fprintln(r.out, "\n]")
	} else if err := r.grid.flush(); err != nil {
		return err
	}
	return r.out.Flush()
}

// exact makes a value safe for JSON, whose numbers are 53 bits wide and finite.
func exact(value any) any {
	return convert(reflect.ValueOf(value), func(leaf any) any {
		switch number := leaf.(type) {
		case int64, uint64:
			return fmt.Sprint(number)
		case float32, float64:
			if f := reflect.ValueOf(number).Float(); math.IsNaN(f) || math.IsInf(f, 0) {
				return nil
			}
		}
		return leaf
	})
}

// cell leaves numbers as they are, and turns anything else into text.
func cell(value any) any {
	switch plain := convert(reflect.ValueOf(value), func(leaf any) any { return leaf }).(type) {
	case nil:
		return ""
	case []any, map[string]any:
		return fmt.Sprint(plain)
	default:
		return plain
	}
}

// convert rebuilds a value from the driver out of slices, maps and leaves.
func convert(v reflect.Value, leaf func(any) any) any {
	if !v.IsValid() || ((v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && v.IsNil()) {
		return nil
	}
	switch value := v.Interface().(type) {
	case time.Time:
		return value.Format(time.RFC3339Nano)
	case *time.Time:
		return value.Format(time.RFC3339Nano)
	case fmt.Stringer:
		return value.String()
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return convert(v.Elem(), leaf)
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = convert(v.Index(i), leaf)
		}
		return items
	case reflect.Map:
		members := map[string]any{}
		for key, member := range v.Seq2() {
			members[fmt.Sprint(key)] = convert(member, leaf)
		}
		return members
	default:
		return leaf(v.Interface())
	}
}
