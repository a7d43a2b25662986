package render

import (
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/schema"
)

// Coverage says what the findings rest on.
type Coverage struct {
	// Spans is set when the evidence was just read from files.
	Spans   *SpanCounts       `json:"spans,omitempty"`
	Streams []schema.Coverage `json:"streams"`
	// Clusters says how well each watched cluster is seen.
	Clusters []schema.WatchReport `json:"clusters,omitempty"`
	// Live is set for a store, whose watchers should have spoken lately.
	Live bool `json:"-"`
	// UnjudgedAfter is set while a store's analysis is stopped or behind.
	UnjudgedAfter time.Time `json:"unjudged_after,omitzero"`
}

// SpanCounts counts spans by what became of them.
type SpanCounts struct {
	Evidence int64 `json:"evidence"`
	Other    int64 `json:"other"`
	Rejected int64 `json:"rejected"`
}

// doubts are the ways in which a stream's evidence can fall short.
var doubts = []struct {
	label string
	of    func(schema.Coverage) (detail string, found bool)
}{
	{"Not audited, since no spans arrived", func(c schema.Coverage) (string, bool) { return "", !c.Spans && !c.Superseded }},
	{"No commit seen, so nothing can be called early or lost", func(c schema.Coverage) (string, bool) { return "", c.Spans && !c.Commits }},
	{"Spans end when the poll loop moves on, so failures and work handed to other threads go unseen", func(c schema.Coverage) (string, bool) { return "", c.LoopSpans }},
	{"Spans are missing", func(c schema.Coverage) (string, bool) { return "", c.Gaps > 0 }},
	{"Delivered, with no outcome and no verdict yet", func(c schema.Coverage) (string, bool) { return Quantity(c.Pending, "record"), c.Pending > 0 }},
	{"Processed in a transaction whose end nobody has shown", func(c schema.Coverage) (string, bool) { return Quantity(c.InDoubt, "record"), c.InDoubt > 0 }},
	{"Committed inside a stock process span, so undecided", func(c schema.Coverage) (string, bool) { return Quantity(c.Undecided, "record"), c.Undecided > 0 }},
	{"Begun after the broker's commit, by less than the clocks may differ; where they are in sync, lower --skew to judge", func(c schema.Coverage) (string, bool) {
		return Quantity(c.WithinSkew, "record"), c.WithinSkew > 0
	}},
	{"Unverified offsets that no span names, such as markers or compacted records", func(c schema.Coverage) (string, bool) {
		return c.UnverifiedRanges.String(), c.Unverified > 0
	}},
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

// Watched reports whether a watcher speaks for the cluster.
func (c Coverage) Watched(cluster string, now time.Time) bool {
	return slices.ContainsFunc(c.Clusters, func(w schema.WatchReport) bool {
		return w.Cluster == cluster && (!c.Live || now.Sub(time.Unix(0, w.At)) < health.WatcherSilence)
	})
}

// Summary says in a sentence how much was audited.
func (c Coverage) Summary() string {
	if len(c.Streams) == 0 {
		return "Coverage: none. There is no evidence here, so nothing was audited."
	}
	groups, partitions, delivered := map[[2]string]bool{}, 0, new(big.Int)
	for _, s := range c.Streams {
		if s.Spans {
			groups[[2]string{s.Cluster, s.Group}] = true
			if !s.Superseded {
				partitions++
			}
			delivered.Add(delivered, new(big.Int).SetUint64(s.Delivered))
		}
	}
	return fmt.Sprintf("Coverage: %s, %s, delivered records: %s.", Quantity(len(groups), "group"), Quantity(partitions, "partition"), delivered)
}

// Doubts has a sentence for each way in which the evidence or a watcher falls short.
func (c Coverage) Doubts(now time.Time) (notes []string) {
	if !c.UnjudgedAfter.IsZero() {
		notes = append(notes, Unjudged(c.UnjudgedAfter))
	}
	if c.Spans != nil && c.Spans.Rejected > 0 {
		notes = append(notes, fmt.Sprintf("Rejected as malformed: %s.", Quantity(c.Spans.Rejected, "span")))
	}
	notes = append(notes, StreamDoubts(c.Streams)...)
	if len(c.Clusters) == 0 && len(c.Streams) > 0 {
		notes = append(notes, "No broker is watched, so skipped records, lag and the time left to replay are unknown.")
	}
	for _, report := range c.Clusters {
		if !c.Watched(report.Cluster, now) {
			notes = append(notes, fmt.Sprintf("Cluster %s has not been watched since %s.", report.Cluster, time.Unix(0, report.At).UTC().Format(time.RFC3339)))
			continue
		}
		if !report.SeesEveryCommit {
			notes = append(notes, fmt.Sprintf("Cluster %s is polled, since its offsets topic cannot be read: commits between two samples go unseen.", report.Cluster))
		}
		for _, problem := range report.Problems {
			notes = append(notes, fmt.Sprintf("Cluster %s: %s", report.Cluster, problem))
		}
	}
	return notes
}

// StreamDoubts is the part of Doubts that needs no word on the watcher or the analysis.
func StreamDoubts(streams []schema.Coverage) (notes []string) {
	for _, doubt := range doubts {
		const shown = 3
		var places []string
		for _, s := range streams {
			if detail, found := doubt.of(s); found {
				places = append(places, strings.TrimSuffix(fmt.Sprintf("%s on %s (%s)", s.Group, PartitionName(s.Stream), detail), " ()"))
			}
		}
		if len(places) > shown {
			places = append(places[:shown], fmt.Sprintf("%d more (see --format json)", len(places)-shown))
		}
		if len(places) > 0 {
			notes = append(notes, doubt.label+": "+strings.Join(places, "; ")+".")
		}
	}
	return notes
}

// Unjudged warns of an analysis that has come no further than this.
func Unjudged(after time.Time) string {
	return fmt.Sprintf("The analysis is stopped or behind: what arrived after %s UTC has not been judged.", after.UTC().Format(time.DateTime))
}

func (c Coverage) write(w io.Writer) {
	fmt.Fprintln(w, c.Summary())
	for _, doubt := range c.Doubts(time.Now()) {
		paragraph(w, "  ", doubt)
	}
}
