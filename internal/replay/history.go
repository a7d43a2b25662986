package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// history is what the store knows of one group on one topic.
type history struct {
	db  *store.Store
	now time.Time
	// eras holds each era of each partition, in order.
	eras     []schema.Coverage
	findings []schema.Finding
	reports  []schema.WatchReport
	auditor  *analyzers.Auditor
}

// NoEvidence is the error for a group that the store has not seen where it was asked for.
type NoEvidence string

func (n NoEvidence) Error() string { return string(n) }

func noEvidence(group, where string) error {
	return NoEvidence(fmt.Sprintf("the store has no evidence of group %q on %s: `commitaudit groups --partitions` lists what it has", group, where))
}

// readHistory takes every cluster, unless one is named.
func readHistory(ctx context.Context, db *store.Store, config analyzers.Config, cluster, group, topic string) (*history, error) {
	filter := store.Filter{Groups: []string{group}, Topics: []string{topic}, States: store.AllStates}
	now, nowErr := db.Now(ctx)
	findings, findingsErr := db.Findings(ctx, filter)
	eras, erasErr := db.Coverage(ctx, filter)
	reports, reportsErr := db.WatchReports(ctx)
	saved, savedErr := db.Checkpoint(ctx)
	if err := cmp.Or(nowErr, findingsErr, erasErr, reportsErr, savedErr); err != nil {
		return nil, err
	}
	where := ""
	if cluster != "" {
		eras, where = slices.DeleteFunc(eras, func(c schema.Coverage) bool { return c.Cluster != cluster }), fmt.Sprintf(" in cluster %q", cluster)
	}
	if len(eras) == 0 {
		return nil, noEvidence(group, fmt.Sprintf("topic %q%s", topic, where))
	}
	auditor, err := analyzers.Recall(config, saved, eras, now)
	return &history{db: db, now: now.UTC(), eras: eras, findings: findings, reports: reports, auditor: auditor}, err
}

func (h *history) clusters() (names []string) {
	for _, era := range h.eras {
		names = append(names, era.Cluster)
	}
	return slices.Compact(names)
}

// watchReport is the watcher's last word on the cluster, or none.
func (h *history) watchReport() schema.WatchReport {
	if i := slices.IndexFunc(h.reports, func(w schema.WatchReport) bool { return w.Cluster == h.eras[0].Cluster }); i >= 0 {
		return h.reports[i]
	}
	return schema.WatchReport{}
}

// incarnation is the topic as the broker last showed it.
func (h *history) incarnation() Incarnation {
	found := Incarnation{Cluster: h.eras[0].Cluster, ClusterID: h.watchReport().ClusterID, Topic: h.eras[0].Topic}
	var latest time.Time
	for _, era := range h.eras {
		if p := era.Position; p != nil && p.TopicID != "" && p.SampledAt.After(latest) {
			found.TopicID, latest = p.TopicID, p.SampledAt
		}
	}
	return found
}

// living is the offsets that still name the records of an era.
func (h *history) living(era schema.Coverage) schema.Range {
	own := schema.Range{End: schema.MaxEnd}
	if id := topicID(era); id != "" && id != h.incarnation().TopicID {
		return schema.Range{}
	}
	if era.Began != nil {
		own.Start = era.Began.From
	}
	for _, later := range h.erasOf(era.Stream) {
		if later.Era > era.Era && later.Began != nil {
			own.End = min(own.End, later.Began.From)
		}
	}
	return own
}

func topicID(era schema.Coverage) string {
	if era.Position == nil {
		return ""
	}
	return era.Position.TopicID
}

func (h *history) erasOf(stream schema.Stream) []schema.Coverage {
	first, _ := slices.BinarySearchFunc(h.eras, stream, func(c schema.Coverage, s schema.Stream) int { return c.Compare(s) })
	end := first
	for end < len(h.eras) && h.eras[end].Stream == stream {
		end++
	}
	return h.eras[first:end]
}

// position is the last sample of an era's partition, whichever era that was of.
func (h *history) position(era schema.Coverage) *schema.Position {
	eras := h.erasOf(era.Stream)
	return eras[len(eras)-1].Position
}

// held is the offsets of an era that the log is not known to have lost.
func (h *history) held(era schema.Coverage) schema.Ranges {
	held := h.living(era)
	if p := h.position(era); p != nil && p.Gone == schema.TopicDeleted {
		return nil
	} else if p != nil {
		held.Start = max(held.Start, p.LogStart)
	}
	return schema.SetOf(held)
}

// standing lists an era's open and acknowledged findings of these kinds.
func (h *history) standing(era schema.Coverage, kinds ...schema.Kind) (found []schema.Finding) {
	for i := range h.findings {
		if f := &h.findings[i]; f.Stream == era.Stream && f.Era == era.Era && stands(f) && slices.Contains(kinds, f.Kind) {
			found = append(found, *f)
		}
	}
	return found
}

func stands(f *schema.Finding) bool { return f.State == schema.Open || f.State == schema.Acknowledged }

// read hands over the evidence on some offsets of an era, in rising parts.
func (h *history) read(ctx context.Context, era schema.Coverage, offsets schema.Range, visit func(schema.Extent, []schema.Chunk)) error {
	return h.db.ReadExtents(ctx, []schema.Extent{{Stream: era.Stream, Era: era.Era, Range: offsets}}, visit)
}
