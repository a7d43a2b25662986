package store

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// overlap is how far behind its cursor a reader looks. Rows are stamped before
	// they become visible, but an insert slower than this is never acknowledged.
	overlap = insertTimeout + 10*time.Second
	// readEvents and readBatches bound one read of the inbox.
	readEvents  = 500_000
	readBatches = 5000
)

// Cursor is a reader's place in the inbox.
type Cursor struct {
	// At is the server's time up to which every visible row has been read.
	At time.Time
	// Read holds the batches within the overlap that have been read, with their arrival.
	Read map[uint64]int64
}

// Now is the time on the server, whose clock stamps arrivals.
func (s *Store) Now(ctx context.Context) (now time.Time, err error) {
	err = s.conn.QueryRow(ctx, "SELECT now64(9)").Scan(&now)
	return now, err
}

// ReadInbox returns evidence that the cursor has not passed, without span ids, and
// moves the cursor. It reports whether more is waiting.
func (s *Store) ReadInbox(ctx context.Context, cursor *Cursor) (news schema.Batch, more bool, err error) {
	now, err := s.Now(ctx)
	if err != nil {
		return news, false, err
	}
	from := int64(0)
	if !cursor.At.IsZero() {
		from = min(cursor.At.UnixNano(), now.UnixNano()) - int64(overlap)
	}
	unread, first, last, weight := map[uint64]int64{}, int64(0), int64(0), uint64(0)
	var ids []uint64
	err = s.each(ctx, func(rows driver.Rows) error {
		var batch, events uint64
		var arrived int64
		if err := rows.Scan(&batch, &arrived, &events); err != nil {
			return err
		}
		if _, read := cursor.Read[batch]; read {
			return nil
		}
		if more = weight >= readEvents || len(ids) == readBatches; more {
			return nil
		}
		if len(ids) == 0 {
			first = arrived
		}
		unread[batch], ids, last, weight = arrived, append(ids, batch), arrived, weight+events
		return nil
	}, `SELECT batch, toUnixTimestamp64Nano(arrived), sum(events + 4) FROM inbox WHERE arrived >= fromUnixTimestamp64Nano(toInt64(?))
		GROUP BY arrived, batch ORDER BY arrived LIMIT ?`, from, len(cursor.Read)+readBatches+1)
	if err == nil && len(ids) > 0 {
		err = s.each(inSmallBlocks(ctx), scanInto(&news), "SELECT "+rowColumns+`, arrived, '' FROM inbox
			WHERE arrived BETWEEN fromUnixTimestamp64Nano(toInt64(?)) AND fromUnixTimestamp64Nano(toInt64(?)) AND batch IN ? ORDER BY arrived`, first, last, ids)
	}
	if err != nil {
		return news, false, fmt.Errorf("read the inbox: %w", err)
	}
	if cursor.At = now; more {
		cursor.At = time.Unix(0, last)
	}
	maps.Copy(unread, cursor.Read)
	maps.DeleteFunc(unread, func(_ uint64, arrived int64) bool { return arrived < cursor.At.Add(-overlap).UnixNano() })
	cursor.Read = unread
	return news, more, nil
}

// TrimInbox drops the hours of the inbox that a saved cursor has passed.
func (s *Store) TrimInbox(ctx context.Context, saved Cursor) error {
	var hours []string
	err := s.each(ctx, func(rows driver.Rows) error {
		var hour string
		err := rows.Scan(&hour)
		hours = append(hours, hour)
		return err
	}, "SELECT DISTINCT _partition_id FROM inbox WHERE arrived < toStartOfHour(toDateTime(?, 'UTC'))", saved.At.Add(-2*overlap).Unix())
	for _, hour := range hours {
		if err == nil {
			err = s.conn.Exec(ctx, "ALTER TABLE inbox DROP PARTITION ID ?", hour)
		}
	}
	return err
}
