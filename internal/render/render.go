// Package render writes results for people and for programs. Names come from
// users, so none of them can act as a terminal code or a spreadsheet formula.
package render

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jedib0t/go-pretty/v6/table"
)

// Format is a way to write results.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	CSV   Format = "csv"
)

// UnmarshalText takes text as another name for Table.
func (f *Format) UnmarshalText(name []byte) error {
	*f = Format(name)
	if *f == "text" {
		*f = Table
	}
	return nil
}

// Plain spells out the characters that a terminal would act on, and replaces bytes that are no text.
func Plain(text string) string {
	return escape(text, actsOnTerminal, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// plainJSON escapes those of them that encoding/json lets through.
func plainJSON(text string) string {
	return escape(text, func(r rune) bool { return r >= ' ' && actsOnTerminal(r) }, func(r rune) string { return fmt.Sprintf(`\u%04x`, r) })
}

func actsOnTerminal(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

func escape(text string, unsafe func(rune) bool, spell func(rune) string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var plain strings.Builder
	for _, r := range text {
		if unsafe(r) {
			plain.WriteString(spell(r))
		} else {
			plain.WriteRune(r)
		}
	}
	return plain.String()
}

// Indented writes JSON for people to read too.
func Indented(w io.Writer, value any) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, plainJSON(encoded.String()))
	return err
}

// grid is a table or a CSV file in the making.
type grid interface {
	add(cells ...any)
	flush() error
}

func newGrid(w io.Writer, format Format, header ...any) grid {
	if format == CSV {
		g := csvGrid{csv.NewWriter(w)}
		g.add(header...)
		return g
	}
	g := tableGrid{table.NewWriter(), w}
	g.SetStyle(table.StyleLight)
	g.Style().Options = table.OptionsNoBordersAndSeparators
	g.Style().Box.PaddingLeft, g.Style().Box.PaddingRight = "", "  "
	g.SuppressTrailingSpaces()
	g.AppendHeader(plainCells(header))
	return g
}

type tableGrid struct {
	table.Writer
	out io.Writer
}

func (g tableGrid) add(cells ...any) { g.AppendRow(plainCells(cells)) }

func (g tableGrid) flush() error {
	_, err := fmt.Fprintln(g.out, g.Render())
	return err
}

func plainCells(cells []any) table.Row {
	for i, cell := range cells {
		if text, isText := cell.(string); isText {
			cells[i] = Plain(text)
		}
	}
	return cells
}

type csvGrid struct{ *csv.Writer }

func (g csvGrid) add(cells ...any) {
	record := make([]string, len(cells))
	for i, cell := range cells {
		record[i] = fmt.Sprint(cell)
		if text, isText := cell.(string); isText {
			record[i] = Plain(text)
			if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
				record[i] = "'" + record[i]
			}
		}
	}
	_ = g.Write(record) // flush reports it
}

func (g csvGrid) flush() error {
	g.Flush()
	return g.Error()
}
