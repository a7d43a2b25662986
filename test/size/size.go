// Package size gives a test whose cost is a matter of size a short form and a long one.
package size

import "os"

// Pick returns long if LONG_TESTS is set, and otherwise short.
func Pick[T any](short, long T) T {
	if os.Getenv("LONG_TESTS") != "" {
		return long
	}
	return short
}
