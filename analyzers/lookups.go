package analyzers

import (
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// KeyLookups returns what the joins since the last call need from above their windows.
func (a *Auditor) KeyLookups() []schema.KeyLookup { return nil }

// JoinKeys takes the answer to a lookup.
func (a *Auditor) JoinKeys(schema.KeyLookup, []schema.Chunk) {}

// Successes returns the successes with an operation id that were observed since the last call.
func (a *Auditor) Successes() []schema.Success { return nil }

// JoinOperations takes every success of some operations.
func (a *Auditor) JoinOperations([]schema.Success, time.Time) {}
