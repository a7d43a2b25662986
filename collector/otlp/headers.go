package otlp

import (
	"bytes"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/commitaudit/commitaudit/schema"
)

// headerPrefix starts the attribute in which the Java agent captures a record header, as an array of strings.
const headerPrefix = "messaging.header."

// withHeaders adds the headers that name a record's origin: the exporters', then Spring Kafka's.
func withHeaders(all [fieldCount][]string) [fieldCount][]string {
	all[fieldOriginCluster] = append(all[fieldOriginCluster], headerPrefix+schema.AttrOriginCluster)
	for f, part := range map[field]string{
		fieldOriginGroup: "consumer-group", fieldOriginTopic: "topic", fieldOriginPartition: "partition", fieldOriginOffset: "offset",
	} {
		all[f] = append(all[f], headerPrefix+all[f][0])
		// Retry topics use the first, and plain dead letters the second. Agents before 3.0 write a dash as an underscore.
		for _, header := range []string{"kafka_original-" + part, "kafka_dlt-original-" + part} {
			all[f] = append(all[f], headerPrefix+header, headerPrefix+strings.ReplaceAll(header, "-", "_"))
		}
	}
	return all
}

// headerValue reads a captured header. Spring appends a value at each hop, so the first is the origin's.
func (k *key) headerValue(v *value, array *bounds) value {
	if v.kind == arrayValue {
		v = &array.first
	}
	width := 8
	if k.field == fieldOriginPartition {
		width = 4
	} else if k.field != fieldOriginOffset {
		return *v
	}
	if v.kind != textValue || !strings.HasPrefix(k.name, headerPrefix+"kafka_") {
		return *v
	}
	// Spring's numbers are big-endian, and the agent has replaced each byte that is no UTF-8.
	var n uint64
	for _, b := range v.text {
		n = n<<8 | uint64(b)
	}
	if len(v.text) != width || bytes.ContainsRune(v.text, utf8.RuneError) || n > math.MaxInt64 {
		return garbled
	}
	return value{kind: intValue, number: int64(n)}
}

var garbled = other("a binary number that was garbled as text")
