package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
)

type explainCommand struct {
	Kind string `arg:"" optional:"" help:"A kind of finding, such as lost."`
}

func (c explainCommand) Run() error {
	if c.Kind == "" {
		return render.Kinds(os.Stdout)
	}
	name := schema.Kind(strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(c.Kind))))
	if analyzers.Kind(name) == nil {
		return fmt.Errorf("%q is no kind of finding. The kinds are %s", c.Kind, strings.ReplaceAll(words(analyzers.Kinds()), ",", ", "))
	}
	return render.Kind(os.Stdout, name)
}
