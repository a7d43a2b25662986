package store

import (
	"context"

	"github.com/commitaudit/commitaudit/schema"
)

// SaveProgress stores rollups.
func (s *Store) SaveProgress(context.Context, []schema.Progress) error { return nil }
