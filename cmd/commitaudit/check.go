package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/web"
	"github.com/commitaudit/commitaudit/schema"
)

type checkCommand struct {
	fileArguments
	FailOn schema.Severity `default:"warning" enum:"${severities},never" help:"Exit with 1 on an open finding of this severity or above: ${enum}."`
	HTML   string          `name:"html" placeholder:"FILE" help:"Also write the findings, their pictures and their records' stories as one .html file."`
	formatFlag
	verdictFlags
}

func (checkCommand) Help() string {
	return `The files are taken as the whole history. Exits with 0 when clean, 1 with findings, and 2 on an error.

Examples:

  commitaudit check spans.jsonl
  commitaudit check worker-*.jsonl --fail-on critical --format json
  commitaudit check incident.jsonl --html incident.html
  zcat spans.jsonl.gz | commitaudit check -`
}

// Validate keeps "--html *.jsonl" from writing over the first file of spans.
func (c checkCommand) Validate() error {
	if suffix := strings.ToLower(filepath.Ext(c.HTML)); c.HTML != "" && suffix != ".html" && suffix != ".htm" {
		return fmt.Errorf("--html names the file to write, and %q does not end in .html", c.HTML)
	}
	return nil
}

func (c checkCommand) Run(ctx context.Context, file *config.File) error {
	history, spans, err := c.read(ctx)
	if err != nil {
		return err
	}
	evidenceNames(file).Apply(history)
	// The analysis has no context, and an interrupt should not wait for it.
	judged := make(chan *analyzers.Auditor, 1)
	go func() { judged <- analyzers.Check(c.analysis(file), history) }()
	var auditor *analyzers.Auditor
	select {
	case auditor = <-judged:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	result := render.Audit{Findings: auditor.Findings(), Coverage: render.Coverage{Spans: spans, Streams: auditor.Coverage(), Clusters: auditor.WatchReports()}}
	if c.HTML != "" {
		var page bytes.Buffer
		if err := web.WriteFile(&page, result, history, time.Now()); err != nil {
			return err
		}
		if err := os.WriteFile(c.HTML, page.Bytes(), 0o666); err != nil {
			return err
		}
	}
	if err := result.Write(os.Stdout, os.Stderr, c.Format); err != nil {
		return err
	}
	for _, f := range result.Findings {
		if c.FailOn != "never" && f.State == schema.Open && f.Severity.Rank() >= c.FailOn.Rank() {
			return errFindings
		}
	}
	return nil
}
