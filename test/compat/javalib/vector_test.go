package javalib

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// HashesTest in exporters/java requires the library to write the same file.
func TestPackedAttemptsVector(t *testing.T) {
	packed, err := hex.AppendDecode(nil, bytes.TrimSpace(read(t, "../../../exporters/java/src/test/resources/attempts.hex")))
	must.Succeed(t, err)
	var got []schema.Attempt
	for entry := (schema.Attempt{}); len(packed) > 0; got = append(got, entry) {
		entry, packed, err = schema.NextAttempt(packed, entry)
		must.Succeed(t, err)
	}
	want := []schema.Attempt{
		{Offset: 1 << 40, Ended: 300, Key: schema.KeyHash([]byte("Zoë"))},
		{Offset: 5, Began: 100, Ended: 200, Key: schema.KeyHash(binary.BigEndian.AppendUint64(nil, 7)), Operation: schema.OperationHash([]byte("payment-1"))},
		{Offset: 6, Began: 5e9, Ended: 5e9},
	}
	assert.Equal(t, want, got)
}
