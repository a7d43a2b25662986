package kafkagoaudit

import (
	"strings"
	"testing"

	"github.com/segmentio/kafka-go"
)

func TestRefusedConfigurations(t *testing.T) {
	for want, config := range map[string]kafka.ReaderConfig{
		"no GroupID":           {Topic: "orders"},
		"empty list of broker": {Topic: "orders", GroupID: "billing"},
	} {
		if _, err := NewReader(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}
