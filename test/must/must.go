// Package must ends a test at an error that the test is not about.
package must

import (
	"os"
	"testing"
)

// Succeed fails the test on an error.
func Succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Get panics on an error. It is for fixtures, which have no test at hand.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Have skips the test at an error that shows a tool to be missing. Under CI=true it fails the test.
func Have(t testing.TB, what string, err error) {
	t.Helper()
	if err == nil {
		return
	}
	leave := t.Skipf
	if os.Getenv("CI") == "true" {
		leave = t.Fatalf
	}
	leave("this test needs %s: %v", what, err)
}
