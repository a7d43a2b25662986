package web

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// params reads a query string, and keeps the first mistake in it. An empty value is none, as forms send them.
type params struct {
	url.Values
	read    []string
	mistake error
}

func paramsOf(r *http.Request) *params {
	values, err := url.ParseQuery(r.URL.RawQuery)
	p := &params{Values: url.Values{}}
	if err != nil {
		p.note(query.Mistakef("bad query string: %v", err))
	}
	for name, given := range values {
		given = slices.DeleteFunc(given, func(value string) bool { return value == "" })
		if len(given) > 0 {
			p.Values[name] = given
		}
	}
	return p
}

func (p *params) note(err error) { p.mistake = cmp.Or(p.mistake, err) }

// done also refuses what was not read: a misspelt filter would pick everything.
func (p *params) done() error {
	for _, name := range slices.Sorted(maps.Keys(p.Values)) {
		if !slices.Contains(p.read, name) {
			p.note(query.Mistakef("unknown parameter %q; those here are %q", name, p.read))
		}
	}
	return p.mistake
}

func (p *params) all(name string) []string {
	p.read = append(p.read, name)
	return p.Values[name]
}

func (p *params) one(name string) string {
	if len(p.all(name)) > 1 {
		p.note(query.Mistakef("%s is given twice", name))
	}
	return p.Get(name)
}

func (p *params) require(names ...string) {
	for _, name := range names {
		if !p.Has(name) {
			p.note(query.Mistakef("%s is missing", name))
		}
	}
}

// list also parts values at commas.
func (p *params) list(name string) []string {
	return strings.FieldsFunc(strings.Join(p.all(name), ","), func(r rune) bool { return r == ',' })
}

func among[Word ~string](p *params, name string, allowed []Word) []string {
	words := p.list(name)
	for _, word := range words {
		if !slices.Contains(allowed, Word(word)) {
			p.note(query.Mistakef("%s %q is not one of %q", name, word, allowed))
		}
	}
	return words
}

func (p *params) number(name string, least, fallback, most int) int {
	n, err := strconv.Atoi(cmp.Or(p.one(name), strconv.Itoa(fallback)))
	if err != nil || n < least || n > most {
		p.note(query.Mistakef("%s is not a whole number from %d to %d", name, least, most))
		return fallback
	}
	return n
}

// offset is nil if none is given.
func (p *params) offset(name string) *uint64 {
	if p.one(name) == "" {
		return nil
	}
	offset, err := query.ParseOffset(strings.TrimSpace(p.Get(name)))
	p.note(err)
	return &offset
}

func (p *params) time(name string) (at time.Time) {
	if text := p.one(name); text != "" {
		var err error
		at, err = query.ParseTime(text, time.Now())
		p.note(err)
	}
	return at
}

// streams does not part groups at commas, which their names may hold.
func (p *params) streams() store.Filter {
	return store.Filter{Groups: p.all("group"), Topics: p.list("topic")}
}

var stateChoices = append(slices.Clone(schema.States), "all")

func (p *params) filter() store.Filter {
	filter := p.streams()
	filter.Kinds, filter.Severities, filter.States = among(p, "kind", analyzers.Kinds()), among(p, "severity", schema.Severities), among(p, "state", stateChoices)
	filter.Since, filter.Until = p.time("since"), p.time("until")
	return filter
}

// with is a relative URL of the same parameters, and these pairs of name and value.
func (p *params) with(pairs ...string) string {
	values := maps.Clone(p.Values)
	for pair := range slices.Chunk(pairs, 2) {
		values.Set(pair[0], pair[1])
		if pair[1] == "" {
			values.Del(pair[0])
		}
	}
	return "?" + values.Encode()
}

// paging is one page of a list.
type paging struct {
	number, size int
	// First and Last count from 1.
	First, Last, Total int
	Previous, Next     string
}

func (p *params) paging(size int) *paging {
	return &paging{number: p.number("page", 1, 1, 1_000_000), size: p.number("limit", 1, size, 1000)}
}

func (g *paging) cut(findings []schema.Finding, p *params) []schema.Finding {
	g.Total = len(findings)
	g.First, g.Last = min((g.number-1)*g.size, g.Total)+1, min(g.number*g.size, g.Total)
	if g.number > 1 {
		g.Previous = p.with("page", strconv.Itoa(min(g.number-1, (g.Total-1)/g.size+1)))
	}
	if g.Last < g.Total {
		g.Next = p.with("page", strconv.Itoa(g.number+1))
	}
	return findings[g.First-1 : g.Last]
}
