package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// Trace tells a record's story and its origin's, and whether the store knows its partition at all. The cluster may be left out.
func Trace(ctx context.Context, db *store.Store, record schema.Record) (trail render.Trail, known bool, err error) {
	trail.Clocks = render.Clocks{}
	if trail.Story, known, err = tellStored(ctx, db, record, trail.Clocks); err == nil && trail.Origin != nil {
		trail.OriginStory = new(analyzers.Story)
		*trail.OriginStory, _, err = tellStored(ctx, db, *trail.Origin, trail.Clocks)
	}
	return trail, known, err
}

// tellStored adds the clocks of the stream's findings to clocks.
func tellStored(ctx context.Context, db *store.Store, record schema.Record, clocks render.Clocks) (story analyzers.Story, known bool, err error) {
	audit, err := Audit(ctx, db, store.Filter{Groups: []string{record.Group}, Topics: []string{record.Topic}})
	if err != nil {
		return story, false, err
	}
	if record.Cluster == "" {
		if record.Cluster, err = onlyCluster(audit.Coverage.Streams, record.Partition); err != nil {
			return story, false, err
		}
	}
	evidence, err := Evidence(ctx, db, record, audit.Findings)
	if err != nil {
		return story, false, err
	}
	eras := Eras(audit.Coverage.Streams, record.Stream)
	maps.Copy(clocks, render.ClocksOf(eras))
	return Tell(record, eras, evidence, audit.Findings), len(eras)+len(evidence) > 0, nil
}

// rereadReach is how far around a record the commits of its second reading are looked for.
const rereadReach = 1 << 14

// Evidence reads what Tell needs.
func Evidence(ctx context.Context, db *store.Store, record schema.Record, findings []schema.Finding) (evidence []schema.Chunk, err error) {
	extent := schema.Extent{Stream: record.Stream, Range: schema.Range{Start: record.Offset, End: record.Offset + 1}}
	// The nearest commits may all be those of the first reading.
	if slices.ContainsFunc(findings, func(f schema.Finding) bool {
		return f.Stream == record.Stream && f.Ranges.Contains(record.Offset) && (f.Kind == schema.Duplicate || f.Kind == schema.Rewind || f.State == schema.Recovered)
	}) {
		extent.Range = schema.Range{Start: max(record.Offset, rereadReach) - rereadReach, End: min(record.Offset+rereadReach, schema.MaxEnd)}
	}
	err = db.ReadExtents(ctx, []schema.Extent{extent}, func(_ schema.Extent, chunks []schema.Chunk) { evidence = chunks })
	return evidence, err
}

// Tell is analyzers.Tell, also for a stream that has no coverage yet.
func Tell(record schema.Record, eras []schema.Coverage, evidence []schema.Chunk, findings []schema.Finding) analyzers.Story {
	if len(eras) == 0 {
		eras = []schema.Coverage{{Stream: record.Stream, Skew: time.Minute}}
	}
	return analyzers.Tell(eras, record.Offset, evidence, findings)
}

func onlyCluster(known []schema.Coverage, partition int32) (string, error) {
	var clusters []string
	for _, stream := range known {
		if stream.Partition == partition && !stream.Superseded {
			clusters = append(clusters, stream.Cluster)
		}
	}
	if len(clusters) > 1 {
		return "", Mistakef("several clusters have this partition: give --cluster as one of %q", clusters)
	}
	return cmp.Or(cmp.Or(clusters...), schema.DefaultCluster), nil
}
