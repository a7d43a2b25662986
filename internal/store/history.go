package store

import (
	"context"
	"fmt"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// samplesRead bounds the answer of ReadSamples.
const samplesRead = 20_000

// ReadStart is ReadExtents for one extent, and stops once it has about that many events.
// It returns the offsets that it has read. A chunk may come twice.
func (s *Store) ReadStart(ctx context.Context, extent schema.Extent, events int) (read schema.Range, evidence []schema.Chunk, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	read.Start = extent.Start
	err = s.ReadExtents(ctx, []schema.Extent{extent}, func(part schema.Extent, chunks []schema.Chunk) {
		if events <= 0 {
			return
		}
		read.End, evidence = part.End, append(evidence, chunks...)
		for _, chunk := range chunks {
			// The chunks around a part come again with their own.
			if part.Contains(chunk.Events[0].Start) {
				events -= len(chunk.Events)
			}
		}
		if events <= 0 {
			stop()
		}
	})
	if events <= 0 {
		err = nil
	}
	return read, evidence, err
}

// ReadSamples returns the samples that arrived in a period and first show a commit
// within the extent, and the lowest one above it.
func (s *Store) ReadSamples(ctx context.Context, extent schema.Extent, from, until time.Time) ([]schema.Sample, error) {
	const (
		committed = "JSONExtractUInt(note, 'committed')"
		at        = "JSONExtractInt(note, 'at')"
	)
	var found schema.Batch
	for _, rest := range []string{
		fmt.Sprintf("%s BETWEEN %d AND %d ORDER BY %s LIMIT 1 BY %[1]s, JSONExtractRaw(note, 'commits') LIMIT %[5]d", committed, extent.Start, extent.End, at, samplesRead),
		fmt.Sprintf("%s > %d ORDER BY %[1]s, %[3]s LIMIT 1", committed, extent.End, at),
	} {
		err := s.eachRow(ctx, func(r *row) error { return r.addTo(&found) }, "stream = ? AND kind = 'sample' AND cluster = ? AND `group` = ? AND topic = ? AND partition = ? "+
			"AND arrived BETWEEN toDateTime(?, 'UTC') AND toDateTime(?, 'UTC') AND "+rest,
			notesKey, extent.Stream.Cluster, extent.Stream.Group, extent.Stream.Topic, extent.Stream.Partition, max(from.Unix(), 0), until.Unix())
		if err != nil {
			return nil, fmt.Errorf("read samples: %w", err)
		}
	}
	return found.Samples, nil
}

// SpansArrivedWithin reports whether any consumer's evidence has been stored that lately.
func (s *Store) SpansArrivedWithin(ctx context.Context, age time.Duration) (arrived bool, err error) {
	err = s.conn.QueryRow(ctx, "SELECT toBool(count()) FROM (SELECT 1 FROM evidence WHERE arrived >= now() - ? AND kind = 'events' AND run != ? LIMIT 1)",
		int64(age.Seconds()), schema.Watcher.Run).Scan(&arrived)
	return arrived, err
}
