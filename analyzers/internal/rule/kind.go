// Package rule says what a kind of finding consists of, and runs a set of kinds over a stream.
package rule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/commitaudit/commitaudit/analyzers/internal/publish"
	"github.com/commitaudit/commitaudit/analyzers/internal/replay"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/schema"
)

// Kind is one kind of finding: everything that detects it, words it and documents it.
type Kind struct {
	Name schema.Kind
	// Severity is that of a fault that gives none of its own.
	Severity schema.Severity
	// Doc says in Markdown what the kind means. `commitaudit explain` and the docs show it.
	Doc    string
	Causes []Cause
	// Excuses lists the policies that make a finding mere information. The first that fits is named.
	Excuses []Excuse

	// State holds the kind's own marks, and Habits what it lets the rules know about a whole group.
	State  []stream.AnyMarker
	Habits []*stream.Habit
	// Rule reports faults. No rule sees another's, so their order does not matter.
	Rule func(*stream.View, Report)
	// DebtRule reports on each debt, once the findings of all Rules are settled.
	DebtRule func(*stream.View, replay.Debt, Report)

	// Summary tells what happened.
	Summary func(*Draft, Cause) string
	// Advise, if set, can fit the cause's advice to one finding.
	Advise func(d *Draft, advice string) string
	// Owed is set if the records of an open finding are to be replayed.
	Owed bool
	// Ownerless is set if a finding that no span points at names nobody, instead of the stream's owner.
	Ownerless bool
}

// Cause is one likely mechanism behind a kind.
type Cause struct {
	Name schema.Cause
	// Doc says in Markdown what happened, and Words are the cause's part of a summary, if it has one.
	Doc, Words string
	// Advice says what to change. WhileOwed, if set, replaces it and the advice to replay.
	Advice, WhileOwed string
	// InCode is set for a fault in the code, which is one finding whichever instances run it.
	InCode bool
	// CanEnd is set for a condition, whose finding is resolved and not retracted once it no longer holds.
	CanEnd bool
}

type (
	Fault = publish.Fault
	Draft = publish.Draft
)

func (k *Kind) cause(name schema.Cause) Cause {
	if i := slices.IndexFunc(k.Causes, func(c Cause) bool { return c.Name == name }); i >= 0 {
		return k.Causes[i]
	}
	return Cause{Name: name}
}

// Advice is what a finding with this cause advises, unless Advise changes it.
func (k *Kind) Advice(c Cause, recovered bool) string {
	if !k.Owed || recovered {
		return c.Advice
	}
	return cmp.Or(c.WhileOwed, c.Advice+" Replay these records before they expire.")
}

// Gist is the first sentence of the Doc.
func (k *Kind) Gist() string {
	gist, _, _ := strings.Cut(strings.ReplaceAll(k.Doc, "\n", " "), ". ")
	return strings.TrimSuffix(gist, ".") + "."
}

// Excused says in Markdown which policies excuse the kind.
func (k *Kind) Excused() string {
	var policies []string
	for _, e := range k.Excuses {
		policies = append(policies, strings.TrimSpace("`"+e.Policy+"` "+e.Where))
	}
	if len(policies) == 0 {
		return "No policy lowers its severity."
	}
	return "These policies lower it to info: " + strings.Join(policies, "; ") + "."
}

// Validate names all that a kind lacks.
func (k *Kind) Validate() error {
	var errs []error
	require := func(has bool, what string) {
		if !has {
			errs = append(errs, fmt.Errorf("the kind %q lacks %s", k.Name, what))
		}
	}
	require(k.Name != "", "a name")
	require(k.Severity.Rank() >= 0, "a severity")
	require(k.Doc != "", "a Doc")
	require(k.Rule != nil || k.DebtRule != nil, "a rule")
	require(k.Summary != nil, "a summary")
	require(len(k.Causes) > 0, "a cause")
	for _, c := range k.Causes {
		require(c.Name != "" && k.cause(c.Name) == c, fmt.Sprintf("a name of its own for the cause %q", c.Name))
		require(c.Doc != "" && c.Advice != "", fmt.Sprintf("a Doc or advice for the cause %q", c.Name))
	}
	for _, e := range k.Excuses {
		require(e.only == nil || e.Where != "", fmt.Sprintf("a word on where the %s policy excuses it", e.Policy))
	}
	return errors.Join(errs...)
}
