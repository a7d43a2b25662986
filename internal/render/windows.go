package render

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// window is one row of `windows`.
type window struct {
	schema.Stream
	schema.Owed
	// First is the clock that runs out first, of those that are known.
	First schema.Cause `json:"first,omitempty"`
	// MarginSeconds is the time left on it. It is 0 once it has run out, and null if no known clock runs.
	MarginSeconds *float64 `json:"margin_seconds"`
}

// Windows writes the records that are still owed with the time left on each clock, the nearest deadline first.
func Windows(w, notes io.Writer, format Format, coverage Coverage, now time.Time) error {
	windows := []window{}
	for _, stream := range coverage.Streams {
		for _, owed := range stream.Owed {
			row := window{Stream: stream.Stream, Owed: owed}
			if left, known := Margin(owed.Clocks[0], now); known {
				row.First, row.MarginSeconds = owed.Clocks[0].Name, new(left.Round(time.Millisecond).Seconds())
			}
			windows = append(windows, row)
		}
	}
	last := new(1e100)
	slices.SortStableFunc(windows, func(a, b window) int {
		return cmp.Compare(*cmp.Or(a.MarginSeconds, last), *cmp.Or(b.MarginSeconds, last))
	})
	if format == JSON {
		return Indented(w, map[string]any{"windows": windows, "clusters": append([]schema.WatchReport{}, coverage.Clusters...)})
	}
	header := []any{"group", "partition", "offsets", "records", "owed", "first"}
	for _, name := range schema.Clocks {
		header = append(header, string(name))
	}
	rows := newGrid(w, format, header...)
	for _, row := range windows {
		cells := []any{row.Group, PartitionName(row.Stream), row.Range.String(), row.Records, row.Reason, cmp.Or(row.First, "unknown")}
		for _, name := range schema.Clocks {
			clock := row.Clocks[slices.IndexFunc(row.Clocks, func(c schema.Clock) bool { return c.Name == name })]
			cells = append(cells, clockCell(clock, format, now))
		}
		rows.add(cells...)
	}
	return coverage.after(rows, w, notes, format)
}

func clockCell(clock schema.Clock, format Format, now time.Time) string {
	if format == CSV && clock.State == schema.ClockRunning {
		return clock.Deadline.Format(time.RFC3339)
	}
	return TimeLeft(clock, now)
}
