package store

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
)

var (
	// token finds, in a statement as the server formats it, a string or else a name and any bracket that calls it.
	token = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|(\w+|` + "`(?:[^`\\\\]|\\\\.)*`" + `)(\(?)`)

	queryWords = []string{"SELECT", "WITH", "DESCRIBE", "SHOW", "EXPLAIN", "EXISTS"}
	// refusedWords bring in a file, another statement, or a function that is named without a call.
	refusedWords = []string{"OUTFILE", "PARALLEL", "SETTINGS", "APPLY"}
	// Of the table functions, only these are let through.
	generators = []string{"numbers", "zeros", "generate_series", "generateseries", "view"}
	// outward matches the other functions that open a file or a connection.
	outward = regexp.MustCompile(`^(ai.*|addressto.*|catboostevaluate|file|hascolumnintable)$`)
)

// UserQuery is Query for a statement that a person wrote, with values for its {name:Type} parameters.
// The setting readonly alone would leave file() open, and under readonly=2 url() and the like as well.
func (s *Store) UserQuery(ctx context.Context, sql string, parameters map[string]string, header func(columns []string), each func(values []any) error) error {
	var formatted string
	var tableFunctions []string
	err := s.conn.QueryRow(ctx, "SELECT formatQuerySingleLine({statement:String}), groupArray(lower(name)) FROM system.table_functions",
		clickhouse.Named("statement", sql)).Scan(&formatted, &tableFunctions)
	if err != nil {
		return err
	}
	if err := vet(formatted, tableFunctions); err != nil {
		return err
	}
	var bound []any
	for name, value := range parameters {
		if strings.Contains(formatted, "{"+name+":") || strings.Contains(formatted, "{`"+name+"`:") {
			bound = append(bound, clickhouse.Named(name, value))
		}
	}
	return s.Query(ctx, formatted, header, each, bound...)
}

func vet(formatted string, tableFunctions []string) error {
	for i, match := range token.FindAllStringSubmatch(formatted, -1) {
		word, name, called := match[1], strings.ToLower(strings.Trim(match[1], "`")), match[2] != ""
		switch {
		case i == 0 && !slices.Contains(queryWords, word):
			return fmt.Errorf("only queries can be run, and %s begins none", word)
		case slices.Contains(refusedWords, word):
			return fmt.Errorf("a query may not use %s, which could reach beyond the store", word)
		case called && (outward.MatchString(name) || slices.Contains(tableFunctions, name) && !slices.Contains(generators, name)):
			return fmt.Errorf("a query may not use %s(), which could reach beyond the store", word)
		}
	}
	return nil
}
