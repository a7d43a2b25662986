// Package assert holds the checks that the service's tests share.
package assert

import (
	"strings"
	"testing"
)

// Contains names each part that the text lacks.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in\n%s", part, text)
		}
	}
}
