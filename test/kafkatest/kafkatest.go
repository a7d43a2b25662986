// Package kafkatest runs a real Apache Kafka broker on loopback for tests. It
// needs a JDK, version 17 or later, and Maven.
package kafkatest

import (
	"context"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/test/must"
)

// startTimeout allows for the first download.
const startTimeout = 5 * time.Minute

var shared struct {
	sync.Mutex
	broker *Broker
	err    error
}

// Brokers returns the address of this test binary's broker, starting it on
// first use. A test that fails logs the end of the broker's log. Without Java
// or Maven the test is skipped, or fails if CI=true.
func Brokers(t testing.TB) []string {
	t.Helper()
	requireTools(t)
	shared.Lock()
	defer shared.Unlock()
	if shared.broker == nil && shared.err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
		defer cancel()
		shared.broker, shared.err = start(ctx, Options{})
	}
	if shared.err != nil {
		t.Fatalf("start Kafka: %v", shared.err)
	}
	broker := shared.broker
	if _, watched := broker.tests.LoadOrStore(t, true); !watched {
		t.Cleanup(func() { broker.logIfFailed(t) })
	}
	return []string{broker.address}
}

// Stop ends the broker, if one was started, and deletes its data. Call it from TestMain.
func Stop() {
	shared.Lock()
	defer shared.Unlock()
	if shared.broker != nil {
		shared.broker.stop()
		shared.broker = nil
	}
}

func requireTools(t testing.TB) {
	t.Helper()
	for _, tool := range []string{"java", "javac", "jar", "mvn"} {
		_, err := exec.LookPath(tool)
		must.Have(t, "JDK 17 or later and Maven, to run Apache Kafka", err)
	}
}
