package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/commitaudit/commitaudit/schema"
)

// A sharded store is a complete store on each shard, which holds whole groups and is analyzed alone,
// and a front of Distributed tables through which readers see them as one.

const (
	// groupHash is hashGroup for ClickHouse. Stored rows rest on it, so it never changes.
	groupHash = "reinterpretAsUInt32(SHA256(concat(cluster, '\\0', `group`)))"

	probeTimeout  = 2 * time.Second
	probeInterval = 500 * time.Millisecond
)

func hashGroup(cluster, group string) uint32 {
	sum := sha256.Sum256([]byte(cluster + "\x00" + group))
	return binary.LittleEndian.Uint32(sum[:])
}

func (s *Store) isFront() bool { return s.cluster != nil && s.number == 0 }

// Shards returns the stores that take evidence and are analyzed. A store that is not sharded is its own only one.
func (s *Store) Shards() []*Store {
	if s.isFront() {
		return s.cluster.shards
	}
	return []*Store{s}
}

// ShardOf is the index in Shards of the one that holds a group.
func (s *Store) ShardOf(cluster, group string) int {
	return int(hashGroup(cluster, group) % uint32(len(s.Shards())))
}

// Split gives each of Shards its groups' part of a batch. All get the presence, since an
// instance numbers its spans across its groups, and all get the watch reports.
func (s *Store) Split(batch schema.Batch) []schema.Batch {
	parts := make([]schema.Batch, len(s.Shards()))
	for i := range parts {
		parts[i].Presence, parts[i].WatchReports = batch.Presence, batch.WatchReports
	}
	partOf := func(stream schema.Stream) *schema.Batch { return &parts[s.ShardOf(stream.Cluster, stream.Group)] }
	for _, chunk := range batch.Chunks {
		part := partOf(chunk.Stream)
		part.Chunks = append(part.Chunks, chunk)
	}
	for _, sample := range batch.Samples {
		part := partOf(sample.Stream)
		part.Samples = append(part.Samples, sample)
	}
	for _, stamp := range batch.Stamps {
		part := partOf(stamp.Stream)
		part.Stamps = append(part.Stamps, stamp)
	}
	for _, stream := range batch.Seals {
		part := partOf(stream)
		part.Seals = append(part.Seals, stream)
	}
	return parts
}

// Probe says, for each of Shards, why it does not answer.
func (s *Store) Probe(ctx context.Context) []error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return s.onShards(func(_ int, shard *Store) error {
		_, err := shard.Now(ctx)
		return err
	})
}

// onShards works on all shards side by side.
func (s *Store) onShards(work func(index int, shard *Store) error) []error {
	errs := make([]error, len(s.Shards()))
	var working sync.WaitGroup
	for i, shard := range s.Shards() {
		working.Go(func() { errs[i] = work(i, shard) })
	}
	working.Wait()
	return errs
}

// outage keeps callers from waiting on a shard that has just failed.
type outage struct {
	begun   atomic.Bool
	probing sync.Mutex
}

// isUp is false from a failure until a probe in the background has been answered.
func (s *Store) isUp() bool {
	down := s.outage.begun.Load()
	if down && s.outage.probing.TryLock() {
		go func() {
			defer s.outage.probing.Unlock()
			if s.Probe(context.Background())[0] == nil {
				s.outage.begun.Store(false)
			}
			time.Sleep(probeInterval)
		}()
	}
	return !down
}

// analyzed is ErrLocked if every shard has its analyzer. Nobody can analyze through the front.
func (c *cluster) analyzed(ctx context.Context) error {
	for _, shard := range c.shards {
		err := shard.conn.Exec(clickhouse.Context(ctx, shard.lockID(analysisLock)), "SELECT 1")
		if err == nil {
			err = errors.New("no process is analyzing it: start serve")
		}
		if !hasCode(err, queryIDInUse) {
			return fmt.Errorf("shard %d: %w", shard.number, err)
		}
	}
	return ErrLocked
}
