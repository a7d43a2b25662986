package otlp

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
)

// springHeaders are those of a record that has made two hops, as the Java agent captures them.
func springHeaders(prefix, offset string) []any {
	prefix = "messaging.header." + prefix
	return []any{
		prefix + "topic", []any{"first", "second"}, prefix + "partition", []any{"\x00\x00\x00\x01", "\x00\x00\x00\x00"},
		prefix + "offset", []any{offset, strings.Repeat("\x00", 8)}, prefix + "consumer" + prefix[len(prefix)-1:] + "group", []any{"g"},
	}
}

func TestCapturedHeadersNameTheOrigin(t *testing.T) {
	const own, offset = "messaging.header.commitaudit.origin.", "\x00\x00\x00\x00\x00\x01\xc3\xa9"
	for _, pairs := range [][]any{
		springHeaders("kafka_dlt_original_", offset), springHeaders("kafka_dlt-original-", offset),
		springHeaders("kafka_original_", offset), springHeaders("kafka_original-", offset),
		{own + "topic", []any{"first"}, own + "partition", []any{"1"}, own + "offset", []any{"115625"}, own + "group", "g"},
	} {
		batch, _ := decodeBoth(t, fromWorker(attempt(pairs...)))
		links := batch.Chunks[1]
		require.Equal(t, schema.Record{Stream: schema.Stream{Cluster: "default", Group: "g", Topic: "first", Partition: 1}, Offset: 0x01c3a9},
			schema.Record{Stream: links.Stream, Offset: links.Events[0].Start}, "origin")
	}
	for _, offset := range []string{"\x00\x00\x00\x00\x00\x00\x00\ufffd", "\x00\x00\x00\x00\x00\ufffd", "12"} {
		batch, tally := decodeBoth(t, fromWorker(attempt(springHeaders("kafka_original_", offset)...)))
		assert.Len(t, batch.Chunks, 1, "%q", offset)
		assert.Contains(t, tally.FirstUnlinked, "garbled", "%q", offset)
	}
}
