package rig

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Contains names each part that the text lacks, and lets the test go on.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		assert.Contains(t, text, part)
	}
}
