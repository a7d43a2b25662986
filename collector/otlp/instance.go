package otlp

import (
	"cmp"
	"fmt"

	"github.com/commitaudit/commitaudit/schema"
)

// unknownService is OpenTelemetry's name for a service that gives none.
const unknownService = "unknown_service"

// instanceOf names the process that a resource describes.
func instanceOf(resource *attributes) (schema.Instance, error) {
	var problem error
	name := func(f field) string {
		var buffer [64]byte
		text, err := resource.appendName(buffer[:0], f)
		if err != nil && problem == nil {
			problem = fmt.Errorf("resource attribute %w", err)
		}
		return string(text)
	}
	instance := schema.Instance{
		Service: name(fieldService), Name: name(fieldInstance), Host: name(fieldHost), Run: name(fieldRun),
	}
	if instance.Name == "" {
		instance.Name = cmp.Or(instance.Host, instance.Service, unknownService)
		if pid := name(fieldPID); pid != "" {
			instance.Name += "/" + pid
		}
	}
	return instance, problem
}
