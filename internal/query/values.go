package query

import (
	"math"
	"strconv"
	"time"

	str2duration "github.com/xhit/go-str2duration/v2"

	"github.com/commitaudit/commitaudit/internal/config"
)

// ParseDuration also takes days and weeks, as in 30d.
func ParseDuration(text string) (time.Duration, error) {
	parsed, err := str2duration.ParseDuration(text)
	if err != nil || parsed < 0 {
		return 0, Mistakef("%q is not a duration such as 90s, 2h or 30d", text)
	}
	return parsed, nil
}

// ParseTime reads an age, a date or time in UTC, or RFC 3339.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if age, err := ParseDuration(text); err == nil {
		return now.Add(-age), nil
	}
	if at, err := config.ParseTime(text); err == nil {
		return at, nil
	}
	return time.Time{}, Mistakef("%q is not a time such as 2h, 2026-12-24 or 2026-12-24T18:00:00Z", text)
}

// ParseOffset reads a record's offset.
func ParseOffset(text string) (uint64, error) {
	offset, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, Mistakef("offset %q is not a whole number from 0 to %d", text, math.MaxInt64)
	}
	return offset, nil
}
