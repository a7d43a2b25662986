package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/commitaudit/commitaudit/schema"
)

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
		instance.Name = cmp.Or(instance.Host, instance.Service, schema.UnknownService)
		if pid := name(fieldPID); pid != "" {
			instance.Name += "/" + pid
		}
	}
	if instance == schema.Watcher {
		problem = errors.New("the resource names the instance that is reserved for the broker watcher")
	}
	return instance, problem
}

// resetSynonyms holds the words of librdkafka and of Kafka's old consumer.
var resetSynonyms = map[string]string{
	"smallest": schema.ResetEarliest, "beginning": schema.ResetEarliest,
	"largest": schema.ResetLatest, "end": schema.ResetLatest,
	"error": schema.ResetNone,
}

// settingsOf reads the client's settings. An unusable one is unknown, and costs no span.
func settingsOf(resource *attributes) (isolation, resetPolicy string) {
	word := func(f field) string {
		text, _ := resource.appendName(nil, f)
		return strings.ToLower(strings.TrimSpace(string(text)))
	}
	resetPolicy = word(fieldResetPolicy)
	return word(fieldIsolation), cmp.Or(resetSynonyms[resetPolicy], resetPolicy)
}
