package kafkagoaudit

import (
	"testing"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
)

func TestRefusedConfigurations(t *testing.T) {
	for want, config := range map[string]kafka.ReaderConfig{
		"no GroupID":           {Topic: "orders"},
		"empty list of broker": {Topic: "orders", GroupID: "billing"},
	} {
		_, err := NewReader(config)
		assert.ErrorContains(t, err, want)
	}
}
