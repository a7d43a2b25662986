package kafkatest

import (
	"context"
	"testing"
)

// Restart kills the broker, calls whileDown, and starts it again on the same data and address.
func (b *Broker) Restart(t testing.TB, whileDown func()) {
	t.Helper()
	b.process.kill()
	whileDown()
	if err := b.process.shortenSession(); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	if err := b.process.launch(ctx); err != nil {
		t.Fatalf("restart Kafka: %v", err)
	}
}
