package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
)

// readJournalFolder reads the journals of a folder's dead consumers.
func readJournalFolder(ctx context.Context, folder string, emit func(schema.Batch) error) (total otlp.Tally, err error) {
	files, err := os.ReadDir(folder)
	if err != nil {
		return total, err
	}
	found := false
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), recorder.JournalSuffix) {
			continue
		}
		found = true
		tally, err := readJournal(ctx, filepath.Join(folder, file.Name()), emit)
		// One that is gone has just been shipped.
		if errors.Is(err, recorder.ErrLiveJournal) || errors.Is(err, recorder.ErrEmptyJournal) || errors.Is(err, os.ErrNotExist) {
			fmt.Fprintln(os.Stderr, "commitaudit: skipped", render.Plain(err.Error()))
		} else if err != nil {
			return total, err
		}
		total.Add(tally)
	}
	if !found {
		return total, fmt.Errorf("%s is a directory with no *%s file; name each OTLP JSON file", folder, recorder.JournalSuffix)
	}
	return total, nil
}

func readJournal(ctx context.Context, name string, emit func(schema.Batch) error) (total otlp.Tally, err error) {
	doubt, err := recorder.ReadJournal(ctx, name, func(request []byte) error {
		batch, tally, err := otlp.DecodeProto(request)
		if err != nil {
			return err
		}
		for i := range batch.Chunks {
			batch.Chunks[i].Imported = true
		}
		total.Add(tally)
		return emit(batch)
	})
	if doubt != "" {
		fmt.Fprintf(os.Stderr, "commitaudit: read the journal %s without its run's last moments, since %s\n", render.Plain(name), doubt)
	}
	return total, err
}
