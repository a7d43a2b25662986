package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

// collectBatches and collectEvents bound one step of collecting parked evidence.
const (
	collectBatches = 1000
	collectEvents  = 200_000
)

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
	down := keeper.try(ctx, shardPatience, func(ctx context.Context) (err error) {
		ids, err = selectAll(ctx, keeper, oneColumn[string], "SELECT id FROM parked FINAL WHERE shard = ? AND delivered = 0 ORDER BY id", s.number)
		return err
	})
	if down != nil {
		return ctx.Err()
	}
	for some := range slices.Chunk(ids, collectBatches) {
		if err := s.deliver(ctx, keeper, some); err != nil {
			return err
		}
	}
	s.unasked.Delete(keeper)
	return nil
}

// mayLackParked reports whether a shard that does not answer may keep evidence from a time when this one had no analysis.
func (s *Store) mayLackParked() bool {
	for range s.unasked.Range {
		return true
	}
	return false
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
		gathered.Add(batch)
		if err == nil && events >= collectEvents {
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
