//go:build !linux && !darwin

package journal

import (
	"errors"
	"os"
)

// Other systems can read a journal that was copied to them, and write none.

var errUnsupported = errors.New("a journal needs Linux or macOS")

func lockAsWriter(*os.File) error           { return errUnsupported }
func lockAsReader(*os.File) error           { return nil }
func mapFile(*os.File, int) ([]byte, error) { return nil, errUnsupported }
func unmap([]byte) error                    { return nil }
func bootID() string                        { return "" }
func inodeOf(*os.File) string               { return "" }
