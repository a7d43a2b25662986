package render

import (
	"io"

	"github.com/commitaudit/commitaudit/schema"
)

// PartitionName is "orders/0", with the cluster in front unless that is the default.
func PartitionName(s schema.Stream) string { return partitionName(s) }

// VerdictSentence explains the verdict on a record that no finding names.
func VerdictSentence(verdict string) string { return verdicts[verdict] }

// Count is "1 record" or "2 records".
func Count[N int | int64 | uint64](n N, noun string) string { return count(n, noun) }

// WriteJSON writes a value as --format json does.
func WriteJSON(w io.Writer, value any) error { return writeJSON(w, value) }
