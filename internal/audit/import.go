package audit

import (
	"context"
	"maps"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// importEvents is about how many events of an import share an insert.
const importEvents = 200_000

// Import stores a whole history, and returns once it has been judged without waiting for more.
func (l *Loop) Import(ctx context.Context, history schema.Batch) error {
	// The watcher's word goes first, since a reset of the log decides what the spans mean.
	part, events := schema.Batch{Samples: history.Samples, Stamps: history.Stamps, WatchReports: history.WatchReports}, 0
	for _, chunk := range history.Chunks {
		if events >= importEvents {
			if err := l.Store.Append(ctx, part); err != nil {
				return err
			}
			part, events = schema.Batch{}, 0
		}
		part.Chunks, events = append(part.Chunks, chunk), events+len(chunk.Events)
	}
	// Presence goes last, since it can declare an instance's evidence complete.
	part.Presence, part.Seals = history.Presence, slices.Collect(maps.Keys(history.Streams()))
	if err := l.Store.Append(ctx, part); err != nil {
		return err
	}
	return l.CatchUp(ctx)
}
