// Package collector turns what consumers and brokers say into evidence. Its
// subpackages keep no state: they hand each batch to a Sink.
package collector

import (
	"context"

	"github.com/commitaudit/commitaudit/schema"
)

// Sink stores evidence.
type Sink interface {
	// Append returns nil once the batch is on disk. Any error is retryable.
	// The sink may keep the batch, even after returning early on ctx.
	Append(ctx context.Context, batch schema.Batch) error
}
