package recorder

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
)

var inRetries = schema.Record{Stream: schema.Stream{Group: "billing-retry", Topic: "retries", Partition: 1}, Offset: 50}

func textHeaders(pairs ...string) (headers []Header) {
	for pair := range slices.Chunk(pairs, 2) {
		headers = append(headers, Header{pair[0], []byte(pair[1])})
	}
	return headers
}

func ourHop(topic, partition, offset string) []Header {
	return textHeaders("commitaudit.origin.topic", topic, "commitaudit.origin.partition", partition, "commitaudit.origin.offset", offset)
}

// springHop has the order and the encodings of Spring Kafka's DeadLetterRecordManager.
func springHop(prefix, topic string, partition int32, offset int64, group string) []Header {
	headers := []Header{
		{prefix + "topic", []byte(topic)},
		{prefix + "partition", binary.BigEndian.AppendUint32(nil, uint32(partition))},
		{prefix + "offset", binary.BigEndian.AppendUint64(nil, uint64(offset))},
		{prefix + "timestamp-type", []byte("CreateTime")},
	}
	if group != "" {
		headers = append(headers, Header{"kafka_dlt-original-consumer-group", []byte(group)})
	}
	return headers
}

const springDead, springRetry = "kafka_dlt-original-", "kafka_original-"

func TestOriginInHeaders(t *testing.T) {
	first, second := springHop(springDead, "orders", 3, 1<<40, "billing"), springHop(springDead, "later", 4, 9, "other")
	const fromFirst = "{{ billing orders 3} 1099511627776}"
	for name, c := range map[string]struct {
		headers []Header
		want    string
	}{
		"ours":                       {ourHop("orders", "3", "7"), "{{ billing-retry orders 3} 7}"},
		"ours, in full":              {append(textHeaders(schema.AttrOriginCluster, "eu", schema.AttrOriginGroup, "билинг"), ourHop("orders", "0", "0")...), "{{eu билинг orders 0} 0}"},
		"Spring's dead letter":       {first, fromFirst},
		"Spring's retry":             {springHop(springRetry, "orders", 3, 1<<40, "billing"), fromFirst},
		"two hops":                   {slices.Concat(first, second), fromFirst},
		"a retry, then a dead one":   {slices.Concat(springHop(springRetry, "orders", 3, 1<<40, "billing"), second), fromFirst},
		"only hop 2 names its group": {slices.Concat(springHop(springDead, "orders", 3, 7, ""), second), "{{ billing-retry orders 3} 7}"},
		"ours, written after a hop":  {slices.Concat(second, ourHop("orders", "3", "7")), "{{ billing-retry orders 3} 7}"},
		"another group's redrive":    {springHop(springDead, "retries", 0, 70, "shipping"), "{{ billing-retry retries 0} 70}"},

		"no headers":             {},
		"no offset":              {headers: ourHop("orders", "3", "7")[:2]},
		"hop 1 has no topic":     {headers: slices.Concat(first[1:], second)},
		"hop 1 has no offset":    {headers: slices.Concat(first[:2], second)},
		"ours are broken":        {headers: slices.Concat(ourHop("orders", "3", "x"), second)},
		"signed":                 {headers: ourHop("orders", "-1", "7")},
		"padded":                 {headers: ourHop("orders", "3", "7 ")},
		"empty":                  {headers: ourHop("", "", "")},
		"partition too high":     {headers: ourHop("orders", "2147483648", "7")},
		"offset too high":        {headers: ourHop("orders", "3", "9223372036854775807")},
		"a quoted topic":         {headers: ourHop(`"orders"`, "3", "7")},
		"an endless topic":       {headers: ourHop(strings.Repeat("o", 250), "3", "7")},
		"a group that is binary": {headers: springHop(springDead, "orders", 3, 7, "\xff")},
		"negative in binary":     {headers: springHop(springDead, "orders", 3, -1, "billing")},
		"digits for binary":      {headers: textHeaders(springDead+"topic", "orders", springDead+"partition", "1000", springDead+"offset", "12345678")},
		"too few bytes":          {headers: textHeaders(springDead+"topic", "orders", springDead+"partition", "\x00", springDead+"offset", "\x07")},
		"later than its copy":    {headers: ourHop("retries", "1", "50")},
	} {
		var got string
		if origin, ok := readOrigin(c.headers, inRetries); ok {
			got = fmt.Sprint(origin)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestCopiesKeepTheFirstOriginAndCountAttempts(t *testing.T) {
	source := schema.Record{Stream: schema.Stream{Cluster: "eu", Group: "billing", Topic: "orders", Partition: 3}, Offset: 7}
	show := func(headers []Header) string {
		return strings.ReplaceAll(fmt.Sprintf("%s", headers), "commitaudit.", "")
	}
	retry := copyHeaders(textHeaders("tenant", "7", schema.AttrOriginTopic, "half an origin", schema.HeaderAttempts, "many"), source, Failure{"charge", 2})
	dead := copyHeaders(retry, inRetries, Failure{Attempts: 3})
	const want = "[{tenant 7} {origin.cluster eu} {origin.group billing} {origin.topic orders} {origin.partition 3} {origin.offset 7} {failure.stage charge} {attempt.count 5}]"
	assert.Equal(t, want, show(dead))

	// Spring appends the number of each attempt that is to come.
	spring := append(springHop(springRetry, "orders", 3, 7, "billing"), textHeaders(springAttempt, "\x00\x00\x00\x02", springAttempt, "\x00\x00\x00\x03")...)
	if got := show(copyHeaders(spring, inRetries, Failure{"ship", 1})); !strings.HasSuffix(got, "{origin.group billing} {origin.topic orders} {origin.partition 3} {origin.offset 7} {failure.stage ship} {attempt.count 3}]") {
		t.Errorf("after Spring's retries: %q", got)
	}
}
