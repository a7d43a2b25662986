package e2e

import (
	"flag"
	"log"
	"os"
	"testing"

	"github.com/commitaudit/commitaudit/test/rig"
)

var seed = flag.Uint64("seed", 1, "chooses the moments at which consumers are killed")

func TestMain(m *testing.M) {
	settings := os.Getenv(consumerVariable)
	if settings == "" {
		rig.Main(m, 64)
	} else if err := runConsumer(settings); err != nil {
		log.Fatal(err)
	}
}

// turns bounds the tests that run beside TestIncidents. That one is the longest, and -parallel could make it wait.
var turns = make(chan struct{}, 10)

func takeTurn(t *testing.T) {
	t.Parallel()
	turns <- struct{}{}
	t.Cleanup(func() { <-turns })
}
