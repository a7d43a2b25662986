package render

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/commitaudit/commitaudit/schema"
)

// Standing is a row of `groups`, for reports and metrics.
type Standing struct {
	Cluster, Group string
	// Coverage is "audited", "partial" or "unaudited". Partitions counts the partitions by theirs.
	Coverage   string
	Partitions map[string]int
	// Lag and LagSeconds are nil where unknown.
	Lag        *uint64
	LagSeconds *float64
}

// Standings lists the groups, the one with the worst finding first.
func (a Audit) Standings(now time.Time) (all []Standing) {
	for _, g := range GroupsOf(a, now) {
		s := Standing{g.Cluster, g.Group, g.Coverage, map[string]int{}, g.Lag, g.LagSeconds}
		for _, p := range g.Partitions {
			s.Partitions[p.coverage()]++
		}
		all = append(all, s)
	}
	return all
}

// Shortfall is one way in which evidence falls short, and the streams where it does.
type Shortfall struct {
	Label   string
	Streams []schema.Stream
}

// Shortfalls leaves out records in flight, which every working consumer has.
func (c Coverage) Shortfalls() (all []Shortfall) {
	for _, doubt := range doubts {
		d := Shortfall{Label: doubt.label}
		for _, s := range c.Streams {
			s.Pending = 0
			if _, found := doubt.of(s); found {
				d.Streams = append(d.Streams, s.Stream)
			}
		}
		if len(d.Streams) > 0 {
			all = append(all, d)
		}
	}
	return all
}

// Place names a stream in a sentence.
func Place(s schema.Stream) string {
	return Clip(s.Group, NameLength) + " on " + Clip(partitionName(s), NameLength)
}

// NameLength is as much of a name as a message or a label holds. Kafka's topic names fit.
const NameLength = 300

// Clip is Plain, cut short after so many characters.
func Clip(text string, length int) string {
	if utf8.RuneCountInString(text) > length {
		text = strings.TrimSpace(string([]rune(text)[:length])) + "…"
	}
	return Plain(text)
}
