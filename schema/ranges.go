package schema

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
)

// MaxEnd ends every range. Offsets are unsigned so that the range of Kafka's
// highest offset, 2^63-1, has an end.
const MaxEnd uint64 = 1 << 63

// Range is the half-open run of offsets [Start, End).
type Range struct {
	Start uint64 `json:"start,string"`
	End   uint64 `json:"end,string"`
}

// Empty reports whether r holds no offset.
func (r Range) Empty() bool { return r.End <= r.Start }

// Len is the number of offsets in r.
func (r Range) Len() uint64 { return max(r.End, r.Start) - r.Start }

// Contains reports whether offset is in r.
func (r Range) Contains(offset uint64) bool { return r.Start <= offset && offset < r.End }

// Intersect is the part of r that is also in other. It may be empty.
func (r Range) Intersect(other Range) Range {
	return Range{max(r.Start, other.Start), min(r.End, other.End)}
}

// Hull is the shortest range that holds r and other.
func (r Range) Hull(other Range) Range {
	return Range{min(r.Start, other.Start), max(r.End, other.End)}
}

// String gives the first and last offset, as people write them: "106-110".
func (r Range) String() string {
	if r.Len() == 1 {
		return fmt.Sprint(r.Start)
	}
	return fmt.Sprintf("%d-%d", r.Start, r.End-1)
}

// Ranges is a set of offsets: ascending ranges that are not empty and do not touch.
type Ranges []Range

// SetOf is the set of the offsets in r.
func SetOf(r Range) Ranges { return Ranges(nil).Append(r) }

// Normalize turns any ranges into a set, reusing their storage.
func Normalize(ranges []Range) Ranges {
	slices.SortFunc(ranges, byStart)
	set := Ranges(ranges[:0])
	for _, r := range ranges {
		set = set.Append(r)
	}
	return set
}

// Append adds a range that starts at or after the last one's start.
func (s Ranges) Append(r Range) Ranges {
	if r.Empty() {
		return s
	}
	if n := len(s); n > 0 && r.Start <= s[n-1].End {
		s[n-1].End = max(s[n-1].End, r.End)
		return s
	}
	return append(s, r)
}

// Insert adds any range, in place.
func (s Ranges) Insert(r Range) Ranges {
	if r.Empty() {
		return s
	}
	from := sort.Search(len(s), func(i int) bool { return s[i].End >= r.Start })
	to := sort.Search(len(s), func(i int) bool { return s[i].Start > r.End })
	if from < to {
		r = r.Hull(s[from:to].Hull())
	}
	return slices.Replace(s, from, to, r)
}

// Overlap is the set of offsets that two or more of the ranges hold. It reorders them.
func Overlap(ranges []Range) Ranges {
	slices.SortFunc(ranges, byStart)
	var twice Ranges
	var end uint64
	for _, r := range ranges {
		twice, end = twice.Append(Range{r.Start, min(r.End, end)}), max(end, r.End)
	}
	return twice
}

func byStart(a, b Range) int { return cmp.Compare(a.Start, b.Start) }

// Union is the set of offsets in s or other.
func (s Ranges) Union(other Ranges) Ranges { return Normalize(slices.Concat(s, other)) }

// Subtract is the set of offsets in s and not in other.
func (s Ranges) Subtract(other Ranges) Ranges {
	var rest Ranges
	for _, r := range s {
		other = other.from(r.Start)
		for _, cut := range other {
			if cut.Start >= r.End {
				break
			}
			rest = rest.Append(Range{r.Start, cut.Start})
			r.Start = cut.End
		}
		rest = rest.Append(r)
	}
	return rest
}

// Intersect is the set of offsets in both s and other.
func (s Ranges) Intersect(other Ranges) Ranges { return s.Subtract(s.Subtract(other)) }

// Overlaps reports whether s holds any offset of r.
func (s Ranges) Overlaps(r Range) bool {
	s = s.from(r.Start)
	return len(s) > 0 && !s[0].Intersect(r).Empty()
}

// Contains reports whether offset is in s.
func (s Ranges) Contains(offset uint64) bool { return s.Overlaps(Range{offset, offset + 1}) }

// from drops the ranges that end at or before offset.
func (s Ranges) from(offset uint64) Ranges {
	return s[sort.Search(len(s), func(i int) bool { return s[i].End > offset }):]
}

// Hull is the shortest range that holds s.
func (s Ranges) Hull() Range {
	if len(s) == 0 {
		return Range{}
	}
	return Range{s[0].Start, s[len(s)-1].End}
}

// Len is the number of offsets in s.
func (s Ranges) Len() uint64 {
	var n uint64
	for _, r := range s {
		n += r.Len()
	}
	return n
}

// String lists the first few ranges and counts the others.
func (s Ranges) String() string {
	const shown = 3
	var parts []string
	for _, r := range s[:min(len(s), shown)] {
		parts = append(parts, r.String())
	}
	text := strings.Join(parts, ", ")
	if len(s) > shown {
		text += fmt.Sprintf(" and %d more", s[shown:].Len())
	}
	return text
}

// Below is the set of the offsets under end.
func Below(end uint64) Ranges { return SetOf(Range{End: end}) }
