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
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// shardPatience is how long a shard may take over an insert before the evidence is parked. Senders commonly wait 10 s.
	shardPatience = 4 * time.Second
	// collectBatches and collectEvents bound one step of collecting parked evidence.
	collectBatches = 1000
	collectEvents  = 200_000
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
		if parts[i].Empty() {
			return nil
		}
		err := shard.try(ctx, shardPatience, func(ctx context.Context) error { return shard.Append(ctx, parts[i]) })
		if err != nil && !errors.Is(err, errBacklog) && shard.park(ctx, parts[i]) == nil {
			return nil
		}
		if err != nil {
			err = fmt.Errorf("shard %d: %w", shard.number, err)
		}
		return err
	})...)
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

// park puts this shard's evidence on the disk of another.
func (s *Store) park(ctx context.Context, batch schema.Batch) error {
	encoded, err := wrap(batch)
	if err != nil {
		return err
	}
	id := fmt.Sprintf("%016x%s", time.Now().UnixNano(), rand.Text())
	// The server gathers many requests into a part, and answers once that is written.
	gathered := clickhouse.Settings{"async_insert": 1, "wait_for_async_insert": 1}
	for _, keeper := range s.others() {
		err = keeper.try(ctx, insertTimeout, func(ctx context.Context) error {
			return keeper.insertWith(ctx, gathered, "parked (shard, id, evidence)", func(rows driver.Batch) error {
				return rows.Append(uint32(s.number), id, encoded)
			})
		})
		if err == nil {
			break
		}
	}
	return err
}

// collectParked moves to this shard what the others keep for it. It does not wait for one that is down.
func (s *Store) collectParked(ctx context.Context) error {
	others := s.others()
	errs := make(chan error, len(others))
	for _, keeper := range others {
		go func() { errs <- s.collectFrom(ctx, keeper) }()
	}
	var err error
	for range others {
		err = cmp.Or(err, <-errs)
	}
	if err != nil {
		return fmt.Errorf("collect the evidence that is parked on other shards: %w", err)
	}
	return nil
}

func (s *Store) collectFrom(ctx context.Context, keeper *Store) error {
	var ids []string
	down := keeper.try(ctx, shardPatience, func(ctx context.Context) error {
		return keeper.each(ctx, func(rows driver.Rows) error {
			ids = append(ids, "")
			return rows.Scan(&ids[len(ids)-1])
		}, "SELECT id FROM parked FINAL WHERE shard = ? AND delivered = 0 ORDER BY id", s.number)
	})
	if down != nil {
		return ctx.Err()
	}
	for some := range slices.Chunk(ids, collectBatches) {
		if err := s.deliver(ctx, keeper, some); err != nil {
			return err
		}
	}
	return nil
}

// deliver may be cut off and repeated: evidence that is stored twice counts once.
func (s *Store) deliver(ctx context.Context, keeper *Store, ids []string) error {
	var gathered schema.Batch
	events := 0
	err := keeper.each(with(ctx, clickhouse.Settings{"max_block_size": 64}), func(rows driver.Rows) error {
		var encoded []byte
		if err := rows.Scan(&encoded); err != nil {
			return err
		}
		batch, err := unwrap(encoded)
		for _, chunk := range batch.Chunks {
			events += len(chunk.Events)
		}
		if gathered.Add(batch); err == nil && events >= collectEvents {
			err = s.Append(ctx, gathered)
			gathered, events = schema.Batch{}, 0
		}
		return err
	}, "SELECT evidence FROM parked WHERE shard = ? AND id IN ? AND delivered = 0 ORDER BY shard, id", s.number, ids)
	if err == nil {
		err = s.Append(ctx, gathered)
	}
	if err != nil {
		return err
	}
	return keeper.insert(ctx, "parked (shard, id, delivered)", func(rows driver.Batch) (err error) {
		for _, id := range ids {
			err = cmp.Or(err, rows.Append(uint32(s.number), id, uint8(1)))
		}
		return err
	})
}
