// Package wait pauses a loop that runs until its context ends.
package wait

import (
	"context"
	"time"
)

// For waits that long or until ctx ends, and reports whether ctx goes on.
func For(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err() == nil
}
