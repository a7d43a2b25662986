// Package faults breaks the built binary's surroundings while it is under load,
// and checks that nothing acknowledged is lost. It holds only tests, for Linux.
package faults
