package recorder

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/commitaudit/commitaudit/schema"
)

// newResource describes this instance: defaults, then the environment, then what the code chose.
func newResource(consumer Consumer, options Options) (*resource.Resource, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("reading the host name: %w", err)
	}
	var chosen []attribute.KeyValue
	for key, value := range map[string]string{
		schema.AttrRun:         rand.Text(),
		schema.AttrService:     options.Service,
		schema.AttrInstance:    options.Instance,
		schema.AttrIsolation:   consumer.Isolation,
		schema.AttrResetPolicy: consumer.ResetPolicy,
	} {
		if value != "" {
			chosen = append(chosen, text(key, value))
		}
	}
	instance, err := resource.New(context.Background(),
		resource.WithAttributes(
			text(schema.AttrService, consumer.Group),
			text(schema.AttrInstance, fmt.Sprintf("%s-%d", host, os.Getpid())),
			text(schema.AttrHost, host),
			attribute.Int(schema.AttrPID, os.Getpid()),
		),
		resource.WithFromEnv(),
		resource.WithAttributes(chosen...),
	)
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	return instance, nil
}
