package broker

import (
	"slices"
	"time"
)

const (
	ratePeriod  = 5 * time.Minute
	maxEndMarks = 32
)

// reading is an offset at a time.
type reading struct {
	at     int64
	offset uint64
}

// meter measures how fast an offset rises, over between half of ratePeriod and all of it.
type meter struct{ oldest, middle, newest reading }

func (m *meter) add(r reading) {
	if m.newest.at == 0 || r.offset < m.newest.offset {
		*m = meter{r, r, r}
	}
	m.newest = r
	if time.Duration(r.at-m.middle.at) >= ratePeriod/2 {
		m.oldest, m.middle = m.middle, r
	}
}

func (m *meter) span() time.Duration { return time.Duration(m.newest.at - m.oldest.at) }

func (m *meter) perSecond() float64 {
	return float64(m.newest.offset-m.oldest.offset) / m.span().Seconds()
}

// growth holds earlier log ends, more sparsely the older they are.
type growth []reading

func (g *growth) add(r reading) {
	ends := *g
	n := len(ends)
	if n > 0 && r.offset < ends[n-1].offset {
		ends, n = nil, 0
	}
	// A pause needs only its first and last reading.
	if n >= 2 && ends[n-2].offset == r.offset {
		ends = ends[:n-1]
	}
	ends = append(ends, r)
	if len(ends) > maxEndMarks {
		// Dropping a reading leaves a gap, which matters less the longer ago it is.
		harm := func(i int) float64 { return float64(ends[i+1].at-ends[i-1].at) / float64(r.at-ends[i].at+1) }
		least := 1
		for i := 2; i < len(ends)-1; i++ {
			if harm(i) < harm(least) {
				least = i
			}
		}
		ends = slices.Delete(ends, least, least+1)
	}
	*g = ends
}

// appended estimates when an offset was written, or gives 0 if that was not during the watch.
func (g growth) appended(offset uint64) int64 {
	i := slices.IndexFunc(g, func(r reading) bool { return r.offset > offset })
	if i <= 0 {
		return 0
	}
	from, to := g[i-1], g[i]
	return from.at + int64(float64(to.at-from.at)*float64(offset+1-from.offset)/float64(to.offset-from.offset))
}
