package config

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/gobwas/glob"
	str2duration "github.com/xhit/go-str2duration/v2"
	"go.yaml.in/yaml/v3"
)

func text(value string) (string, error) { return value, nil }

func boolean(value string) (on bool, err error) {
	if (&yaml.Node{Kind: yaml.ScalarNode, Value: value}).Decode(&on) != nil {
		err = fmt.Errorf("%q is not true or false", value)
	}
	return on, err
}

// oneOf forgives case, and - for _.
func oneOf(words ...string) parser[string] {
	plain := func(word string) string { return strings.ToLower(strings.ReplaceAll(word, "_", "-")) }
	return func(value string) (string, error) {
		i := slices.IndexFunc(words, func(word string) bool { return plain(word) == plain(value) })
		if i < 0 {
			return "", fmt.Errorf("%q is not one of %v", value, words)
		}
		return words[i], nil
	}
}

func upTo(limit uint64) parser[uint64] {
	return func(value string) (uint64, error) {
		n, err := strconv.ParseUint(value, 10, 64)
		if err != nil || n > limit {
			return 0, fmt.Errorf("%q is not an integer from 0 to %d", value, limit)
		}
		return n, nil
	}
}

// duration refuses zero, which a Policy would read as not given.
func duration(value string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(value)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a duration above zero, such as 90s, 2h or 30d", value)
	}
	return d, nil
}

// ParseTime reads a date or time in UTC, or RFC 3339.
func ParseTime(value string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if at, err := time.Parse(layout, value); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time such as 2026-12-24 or 2026-12-24T18:00:00Z", value)
}

func byteRate(value string) (int64, error) {
	n, err := humanize.ParseBytes(strings.TrimSuffix(value, "/s"))
	if err != nil || n == 0 || n > math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a rate above zero, such as 500KB/s or 4MiB/s", value)
	}
	return int64(n), nil
}

// pattern knows no separators, so * matches dots and slashes too.
func pattern(value string) (*glob.Pattern, error) {
	compiled, err := glob.Compile(value)
	if err != nil {
		return nil, fmt.Errorf("%q is not a pattern: %w", value, err)
	}
	return compiled, nil
}

func matchesAny(patterns []*glob.Pattern, name string) bool {
	return slices.ContainsFunc(patterns, func(p *glob.Pattern) bool { return p.Match(name) })
}
