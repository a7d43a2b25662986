package server

import (
	"context"
	"log/slog"
	"time"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/internal/wait"
)

const (
	censusInterval = 3 * time.Second
	censusTimeout  = 5 * time.Second
)

// keepCensus stores what the receiver has counted, until stop is called. That stores the rest.
func keepCensus(ctx context.Context, receiver *otlp.Receiver, db *store.Store, log *slog.Logger) (stop func()) {
	var unsaved otlp.Census
	failing := false
	save := func() {
		unsaved.Merge(receiver.TakeCensus())
		if len(unsaved) == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), censusTimeout)
		defer cancel()
		err := db.SaveCensus(ctx, unsaved)
		if err == nil {
			unsaved = nil
		} else if !failing {
			log.Warn("could not store the counts that doctor shows", "error", err)
		}
		failing = err != nil
	}
	var saving job
	saving.start(context.WithoutCancel(ctx), func(running context.Context) {
		for wait.For(running, censusInterval) {
			save()
		}
	})
	return func() { saving.stop(); save() }
}
