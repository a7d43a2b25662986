package engine

import (
	"fmt"
	"os"
)

// childVariable marks the child, and holds the path of its library.
const childVariable = "_COMMITAUDIT_ENGINE_CHILD"

func isChild() bool { return os.Getenv(childVariable) != "" }

// RunIfChild must be called first in main and in TestMain. In the engine's
// child process it runs the engine and never returns.
func RunIfChild() {
	if isChild() {
		fmt.Fprintln(os.Stderr, host(os.Getenv(childVariable)))
		os.Exit(1)
	}
}
