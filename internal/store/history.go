package store

import (
	"context"
	"fmt"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// samplesRead bounds the answer of ReadSamples.
const samplesRead = 20_000

// ReadStart is ReadWindows for as much of one window as a join would hold at once. It returns that part.
func (s *Store) ReadStart(ctx context.Context, window schema.Window) (part schema.Range, evidence []schema.Chunk, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err = s.ReadWindows(ctx, []schema.Window{window}, func(first schema.Window, chunks []schema.Chunk) {
		if part.Empty() {
			part, evidence = first.Range, chunks
			stop()
		}
	})
	if !part.Empty() {
		err = nil
	}
	return part, evidence, err
}

// ReadSamples returns the samples that arrived in a period and first show a commit
// within the window, and the lowest one above it.
func (s *Store) ReadSamples(ctx context.Context, window schema.Window, from, until time.Time) ([]schema.Sample, error) {
	const (
		committed = "JSONExtractUInt(note, 'committed')"
		at        = "JSONExtractInt(note, 'at')"
	)
	var found schema.Batch
	for _, rest := range []string{
		fmt.Sprintf("%s BETWEEN %d AND %d ORDER BY %s LIMIT 1 BY %[1]s, JSONExtractRaw(note, 'commits') LIMIT %[5]d", committed, window.Start, window.End, at, samplesRead),
		fmt.Sprintf("%s > %d ORDER BY %[1]s, %[3]s LIMIT 1", committed, window.End, at),
	} {
		err := s.each(ctx, scanInto(&found), selectEvidence+"stream = 0 AND kind = 'sample' AND cluster = ? AND `group` = ? AND topic = ? AND partition = ? "+
			"AND arrived BETWEEN toDateTime(?, 'UTC') AND toDateTime(?, 'UTC') AND "+rest,
			window.Stream.Cluster, window.Stream.Group, window.Stream.Topic, window.Stream.Partition, max(from.Unix(), 0), until.Unix())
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
