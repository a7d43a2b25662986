package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// shardPatience is how long a shard may take over an insert before the evidence is parked. Senders commonly wait 10 s.
	shardPatience = 4 * time.Second
	// parkSpacing keeps a trickle of requests from making a part each.
	parkSpacing = 50 * time.Millisecond
)

// createParked is no migration, since only a shard has the table.
const createParked = `CREATE TABLE IF NOT EXISTS %s.parked
(
    written   DateTime('UTC') DEFAULT now(),
    shard     UInt32 COMMENT 'the one that could not take it',
    id        String,
    delivered UInt8,
    evidence  String CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(delivered)
ORDER BY (shard, id)
TTL written + INTERVAL 1 DAY WHERE delivered = 1
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576, old_parts_lifetime = 30,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1`

var errShardDown = errors.New("it has failed, and has not answered since")

// Spread is Append for a store that may be sharded. What a shard cannot take is parked on another:
// a refusal would hold up the sender, and with it the evidence of the groups on healthy shards.
func (s *Store) Spread(ctx context.Context, batch schema.Batch) error {
	if len(s.Shards()) == 1 {
		return s.Shards()[0].Append(ctx, batch)
	}
	parts := s.Split(batch)
	return errors.Join(s.onShards(func(i int, shard *Store) error {
		if err := shard.appendOrPark(ctx, parts[i]); err != nil {
			return fmt.Errorf("shard %d: %w", shard.number, err)
		}
		return nil
	})...)
}

func (s *Store) appendOrPark(ctx context.Context, batch schema.Batch) error {
	if batch.Empty() {
		return nil
	}
	appendHere := func(ctx context.Context) error { return s.Append(ctx, batch) }
	var err error
	if slices.ContainsFunc(s.others(), (*Store).isUp) {
		err = s.try(ctx, shardPatience, appendHere)
	} else {
		err = appendHere(ctx)
	}
	if err == nil || errors.Is(err, errBacklog) || ctx.Err() != nil {
		return err
	}
	if s.park(batch) == nil {
		return nil
	}
	// The shard may only have been slow.
	return appendHere(ctx)
}

// try spares work a shard that is down, and notes when one goes down.
func (s *Store) try(ctx context.Context, patience time.Duration, work func(context.Context) error) error {
	if !s.isUp() {
		return errShardDown
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := work(limited)
	if err != nil && ctx.Err() == nil && !errors.Is(err, errBacklog) {
		s.outage.begun.Store(true)
	}
	return err
}

// others lists the other shards, from the next one on.
func (s *Store) others() []*Store {
	return slices.Concat(s.cluster.shards[s.number:], s.cluster.shards[:s.number-1])
}

// parcel is a parked batch. The notes are JSON, as in the evidence table, since gob would drop a pointer to zero.
type parcel struct {
	Chunks []schema.Chunk
	Notes  []byte
}

func wrap(batch schema.Batch) (_ []byte, err error) {
	p := parcel{Chunks: batch.Chunks}
	batch.Chunks = nil
	var encoded bytes.Buffer
	if p.Notes, err = json.Marshal(batch); err == nil {
		err = gob.NewEncoder(&encoded).Encode(p)
	}
	return encoded.Bytes(), err
}

func unwrap(encoded []byte) (batch schema.Batch, err error) {
	var p parcel
	if err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(&p); err == nil {
		err = json.Unmarshal(p.Notes, &batch)
	}
	batch.Chunks = p.Chunks
	return batch, err
}

// parking shares one insert among the callers that arrive while another is under way.
type parking struct {
	mu   sync.Mutex
	next *parkedTogether
	// turn is held by the insert under way, and guards lastStart.
	turn      sync.Mutex
	lastStart time.Time
}

type parkedTogether struct {
	parcels [][]byte
	once    sync.Once
	err     error
}

// park puts this shard's evidence on the disk of another.
func (s *Store) park(batch schema.Batch) error {
	encoded, err := wrap(batch)
	if err != nil {
		return err
	}
	p := &s.parking
	p.mu.Lock()
	if p.next == nil {
		p.next = &parkedTogether{}
	}
	shared := p.next
	shared.parcels = append(shared.parcels, encoded)
	p.mu.Unlock()
	shared.once.Do(func() {
		p.turn.Lock()
		defer p.turn.Unlock()
		time.Sleep(time.Until(p.lastStart.Add(parkSpacing)))
		p.lastStart = time.Now()
		p.mu.Lock()
		p.next = nil
		p.mu.Unlock()
		shared.err = s.writeParcels(shared.parcels)
	})
	return shared.err
}

// writeParcels tries last the shards that have lately failed.
func (s *Store) writeParcels(parcels [][]byte) (err error) {
	var up, doubtful []*Store
	for _, keeper := range s.others() {
		if keeper.isUp() {
			up = append(up, keeper)
		} else {
			doubtful = append(doubtful, keeper)
		}
	}
	prefix := fmt.Sprintf("%016x%s", time.Now().UnixNano(), rand.Text())
	for _, keeper := range append(up, doubtful...) {
		ctx, cancel := context.WithTimeout(context.Background(), insertTimeout)
		err = keeper.insert(ctx, "parked (shard, id, evidence)", func(rows driver.Batch) (err error) {
			for i, parcel := range parcels {
				err = cmp.Or(err, rows.Append(uint32(s.number), fmt.Sprintf("%s%06x", prefix, i), parcel))
			}
			return err
		})
		cancel()
		if err == nil {
			break
		}
		keeper.outage.begun.Store(true)
	}
	return err
}
