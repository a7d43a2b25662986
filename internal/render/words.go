package render

import "github.com/commitaudit/commitaudit/schema"

// PartitionName is "orders/0", with the cluster in front unless that is the default.
func PartitionName(s schema.Stream) string { return partitionName(s) }

// VerdictSentence explains the verdict on a record that no finding names.
func VerdictSentence(verdict string) string { return verdicts[verdict] }
