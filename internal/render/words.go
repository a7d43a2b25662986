package render

import (
	"fmt"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// NameLength is as much of a name as a message or a label holds. Kafka's topic names fit.
	NameLength = 300
	// runsListed bounds a list of offsets in text.
	runsListed = 50
)

// Clip is Plain, cut short after so many characters.
func Clip(text string, length int) string {
	if utf8.RuneCountInString(text) > length {
		text = strings.TrimSpace(string([]rune(text)[:length])) + "…"
	}
	return Plain(text)
}

// PartitionName is "orders/0", with the cluster in front unless that is the default.
func PartitionName(s schema.Stream) string {
	name := fmt.Sprintf("%s/%d", s.Topic, s.Partition)
	if s.Cluster != schema.DefaultCluster {
		name = s.Cluster + ":" + name
	}
	return name
}

// Place names a stream in a sentence.
func Place(s schema.Stream) string {
	return Clip(s.Group, NameLength) + " on " + Clip(PartitionName(s), NameLength)
}

// Number writes a count with commas between its thousands.
func Number[N int | int64 | uint64](n N) string {
	return humanize.BigComma(new(big.Int).SetUint64(uint64(n)))
}

// Quantity is a count with its noun: "1 record", "1,200 records".
func Quantity[N int | int64 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Runs lists a set of offsets at length, where its own String gives only the first few runs.
func Runs(set schema.Ranges) string {
	var runs []string
	for _, run := range set[:min(len(set), runsListed)] {
		runs = append(runs, run.String())
	}
	if len(set) > runsListed {
		return fmt.Sprintf("%s and %d more, which the JSON lists", strings.Join(runs, ", "), set[runsListed:].Len())
	}
	return strings.Join(runs, ", ")
}
