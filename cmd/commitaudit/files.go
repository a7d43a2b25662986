package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
)

type fileArguments struct {
	Files []string `arg:"" name:"file" help:"OTLP JSON: one request a line, or one document. - is standard input. Or a dead consumer's journal, or a folder of them."`
}

// read returns the evidence of all the files, or an error if any is broken.
func (a fileArguments) read(ctx context.Context) (schema.Batch, *render.SpanCounts, error) {
	var history schema.Batch
	var spans otlp.Tally
	for _, name := range a.Files {
		tally, err := readFile(ctx, name, func(batch schema.Batch) error {
			history.Add(batch)
			return ctx.Err()
		})
		if err != nil {
			return history, nil, err
		}
		spans.Add(tally)
	}
	if spans.Rejected > 0 {
		fmt.Fprintf(os.Stderr, "commitaudit: rejected %d of %d spans as malformed; the first: %s\n", spans.Rejected, spans.Spans, render.Plain(spans.FirstRejection))
	}
	if spans.Unlinked > 0 {
		fmt.Fprintf(os.Stderr, "commitaudit: kept %d spans without their malformed origin or copy; the first: %s\n", spans.Unlinked, render.Plain(spans.FirstUnlinked))
	}
	if len(history.Chunks)+len(history.Samples) == 0 {
		return history, nil, fmt.Errorf("no Kafka consumer evidence in %s (spans read: %d); it takes spans with %s=%s, an operation type, a topic, a partition and an offset",
			strings.Join(a.Files, ", "), spans.Spans, schema.AttrSystem, schema.SystemKafka)
	}
	return history, &render.SpanCounts{Evidence: spans.Evidence, Other: spans.Other, Rejected: spans.Rejected}, nil
}

func readFile(ctx context.Context, name string, emit func(schema.Batch) error) (otlp.Tally, error) {
	if name == "-" {
		// A signal cannot end a read of standard input, but it can close a pipe.
		stdin, feed := io.Pipe()
		go func() {
			_, err := io.Copy(feed, os.Stdin)
			feed.CloseWithError(err)
		}()
		defer context.AfterFunc(ctx, func() { feed.CloseWithError(context.Cause(ctx)) })()
		return otlp.ReadFile("stdin", stdin, emit)
	}
	file, err := os.Open(name)
	if err != nil {
		return otlp.Tally{}, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return readJournalFolder(ctx, name, emit)
	}
	text := bufio.NewReader(file)
	// A read error comes again with the next read.
	if head, _ := text.Peek(16); recorder.IsJournal(head) || strings.HasSuffix(name, recorder.JournalSuffix) {
		return readJournal(ctx, name, emit)
	}
	return otlp.ReadFile(name, text, emit)
}
