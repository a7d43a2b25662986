package picture

import (
	"cmp"
	"slices"
	"time"

	str2duration "github.com/xhit/go-str2duration/v2"
)

const (
	maxBreaks   = 4
	shortestCut = int64(3 * time.Millisecond)
	breakWidth  = 33
	// labelWidth is the room that a time needs.
	labelWidth = 108
)

// axis maps time to x. A poll and its replay may be hours apart while the order of
// events a millisecond apart matters, so the longest waits are cut out.
type axis []stretch

type stretch struct {
	from, until int64
	left, right int
}

// newAxis takes when each mark begins and ends, and reorders both.
func newAxis(begins, ends []int64, left, right int) axis {
	slices.Sort(begins)
	slices.Sort(ends)
	// It is positive only where all that has begun has also ended.
	wait := func(i int) int64 { return begins[i] - ends[i-1] }
	var longest []int
	for i := 1; i < len(begins); i++ {
		if wait(i) >= shortestCut && (len(longest) < maxBreaks || wait(i) > wait(longest[maxBreaks-1])) {
			longest = append(longest, i)
			slices.SortStableFunc(longest, func(a, b int) int { return cmp.Compare(wait(b), wait(a)) })
			longest = longest[:min(len(longest), maxBreaks)]
		}
	}
	// A wait is cut only if it is longer than all the time that stays.
	var cuts []int
	rest := ends[len(ends)-1] - begins[0]
	kept := rest
	for n, i := range longest {
		rest -= wait(i)
		if wait(i) > rest {
			cuts, kept = longest[:n+1], rest
		}
	}
	slices.Sort(cuts)

	// All stretches have one scale, the largest at which they fit with their labels.
	for room := right - left; ; room -= column {
		var a axis
		x, first := left, 0
		for _, next := range append(cuts, len(begins)) {
			s := stretch{from: begins[first], until: ends[next-1], left: x}
			s.right = x + int(float64(s.until-s.from)/float64(max(kept, 1))*float64(room))
			a, x, first = append(a, s), max(s.right, x+labelWidth-breakWidth)+breakWidth, next
		}
		if x <= right+breakWidth && a[len(a)-1].left+labelWidth <= width || room <= 0 {
			return a
		}
	}
}

// x is a multiple of column. The moment is one of those that the axis was made from.
func (a axis) x(at int64) int {
	s := a[slices.IndexFunc(a, func(s stretch) bool { return at <= s.until })]
	return s.x(at) / column * column
}

func (s stretch) x(at int64) int {
	return s.left + int(float64(at-s.from)/float64(max(s.until-s.from, 1))*float64(s.right-s.left))
}

// ticks gives the time at the start of each stretch, and round steps from there.
func (a axis) ticks() (ticks []Label) {
	var day string
	for _, s := range a {
		start := time.Unix(0, s.from).UTC()
		tick := Label{X: a.x(s.from), Text: start.Format("15:04:05.000")}
		if date := start.Format(time.DateOnly) + " UTC"; date != day {
			day, tick.Detail = date, date
		}
		ticks = append(ticks, tick)
		for _, step := range steps {
			if int64(step) > s.until-s.from || s.x(s.from+int64(step))-s.left < labelWidth {
				continue
			}
			for since := step; int64(since) <= s.until-s.from && s.x(s.from+int64(since)) < s.right-breakWidth; since += step {
				ticks = append(ticks, Label{X: s.x(s.from + int64(since)), Text: "+" + brief(since)})
			}
			break
		}
	}
	return ticks
}

var steps = func() (steps []time.Duration) {
	for unit := time.Microsecond; unit <= time.Second; unit *= 10 {
		steps = append(steps, unit, 2*unit, 5*unit)
	}
	for _, unit := range []time.Duration{time.Second, time.Minute} {
		steps = append(steps, 10*unit, 30*unit, 60*unit, 120*unit, 300*unit)
	}
	steps = append(steps, 12*time.Hour, 24*time.Hour, 7*24*time.Hour)
	slices.Sort(steps)
	return steps
}()

func (a axis) breaks() (breaks []Label) {
	for i, s := range a[1:] {
		wait := time.Duration(s.from - a[i].until)
		for _, unit := range []time.Duration{time.Hour, time.Minute, time.Second, time.Millisecond} {
			if wait >= 3*unit {
				wait = wait.Round(unit)
				break
			}
		}
		breaks = append(breaks, Label{X: s.left - breakWidth/2 - 1, Text: brief(wait)})
	}
	return breaks
}

func brief(d time.Duration) string {
	if d < time.Minute {
		return d.String()
	}
	return str2duration.String(d)
}
