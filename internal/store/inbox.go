package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// overlap is how far behind its cursor a reader looks. Rows are stamped before
	// they become visible, but an insert slower than this is never acknowledged.
	overlap = insertTimeout + 10*time.Second
	// readEvents and readBatches bound one read of the inbox.
	readEvents  = 150_000
	readBatches = 5000
)

// Cursor is a reader's place in the inbox.
type Cursor struct {
	// At is the server's time up to which every visible row has been read.
	At time.Time
	// Read holds the batches within the overlap that have been read, with their arrival.
	Read map[uint64]int64
	// Heartbeat is the arrival of the last heartbeat that has been read.
	Heartbeat int64 `json:"Pulse,omitempty"`
}

// Now is the time on the server, whose clock stamps arrivals.
func (s *Store) Now(ctx context.Context) (now time.Time, err error) {
	err = s.conn.QueryRow(ctx, "SELECT now64(9)").Scan(&now)
	return now, err
}

// Inbox reads the evidence in order of arrival, by its receipts. It keeps what it has read for the joins
// that follow, so that it seldom reads a row back from ClickHouse. After an error it is not to be used again.
type Inbox struct {
	Cursor Cursor
	// WithoutHeartbeat is the longest time without a heartbeat that the last read has reached into.
	WithoutHeartbeat time.Duration
	// MayLackParked is set where the last read may lack evidence that is parked on a shard that does not answer.
	MayLackParked bool
	store         *Store
	cache         cache
	// latest holds the rows of the last read, while they stay unpacked.
	latest []*row
}

// OpenInbox starts reading at a cursor. A store has one open inbox at a time.
func (s *Store) OpenInbox(cursor Cursor) *Inbox {
	s.writer.handover.open()
	return &Inbox{Cursor: cursor, store: s, cache: cache{streams: map[schema.Stream]*cachedStream{}}}
}

// Close stops this process's inserts from being kept for the inbox.
func (in *Inbox) Close() { in.store.writer.handover.close() }

// Filled gets a value when this process has stored enough for a full read.
func (in *Inbox) Filled() <-chan struct{} { return in.store.writer.handover.filled }

// receipt stands for the rows of one insert.
type receipt struct {
	batch   uint64
	arrived int64
}

// Read returns evidence that the cursor has not passed, and moves the cursor. It reports whether more is waiting.
func (in *Inbox) Read(ctx context.Context) (news schema.Batch, more bool, err error) {
	for _, r := range in.latest {
		r.unpacked = nil
	}
	in.cache.trim()
	in.MayLackParked = in.store.mayLackParked()
	now, err := in.store.Now(ctx)
	if err != nil {
		return news, false, err
	}
	unread, more, err := in.unread(ctx, now)
	if err == nil {
		in.latest, err = in.fetch(ctx, unread)
	}
	for i := 0; err == nil && i < len(in.latest); i++ {
		r := in.latest[i]
		err = r.addTo(&news)
		if r.kind == kindEvents {
			r.unpacked = news.Chunks[len(news.Chunks)-1].Events
			in.cache.add(r)
		}
	}
	if err != nil {
		return news, false, fmt.Errorf("read the inbox: %w", err)
	}
	if more {
		now = time.Unix(0, unread[len(unread)-1].arrived)
	}
	read := map[uint64]int64{}
	maps.Copy(read, in.Cursor.Read)
	for _, one := range unread {
		read[one.batch] = one.arrived
	}
	maps.DeleteFunc(read, func(_ uint64, arrived int64) bool { return arrived < now.Add(-overlap).UnixNano() })
	in.Cursor = Cursor{At: now, Read: read, Heartbeat: in.followHeartbeats(now)}
	return news, more, nil
}

// unread lists the receipts for one read, oldest first.
func (in *Inbox) unread(ctx context.Context, now time.Time) (unread []receipt, more bool, err error) {
	var from int64
	if !in.Cursor.At.IsZero() {
		from = min(in.Cursor.At.UnixNano(), now.UnixNano()) - int64(overlap)
	}
	var weight uint64
	err = in.store.each(with(ctx, clickhouse.Settings{"max_threads": 1}), func(rows driver.Rows) error {
		var batch uint64
		var arrived time.Time
		var events uint32
		if err := rows.Scan(&batch, &arrived, &events); err != nil {
			return err
		}
		if _, read := in.Cursor.Read[batch]; read {
			return nil
		}
		more = weight >= readEvents || len(unread) == readBatches
		if !more {
			unread, weight = append(unread, receipt{batch, arrived.UnixNano()}), weight+uint64(events)
		}
		return nil
	}, "SELECT DISTINCT batch, arrived, events FROM evidence WHERE stream = ? AND arrived >= fromUnixTimestamp64Nano(toInt64(?)) ORDER BY arrived LIMIT ?",
		receiptsKey, from, len(in.Cursor.Read)+readBatches+1)
	return unread, more, err
}

// fetch returns the rows of some inserts, in order of arrival.
func (in *Inbox) fetch(ctx context.Context, receipts []receipt) (rows []*row, err error) {
	var others []uint64
	first, last := int64(math.MaxInt64), int64(0)
	for _, one := range receipts {
		own, kept := in.store.writer.handover.take(one.batch)
		for _, r := range own {
			r.arrived = one.arrived
		}
		rows = append(rows, own...)
		if !kept {
			others, first, last = append(others, one.batch), min(first, one.arrived), one.arrived
		}
	}
	if len(others) > 0 {
		err = in.store.eachRow(ctx, func(r *row) error { rows = append(rows, r); return nil },
			"arrived BETWEEN fromUnixTimestamp64Nano(toInt64(?)) AND fromUnixTimestamp64Nano(toInt64(?)) AND batch IN ?", first, last, others)
		slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(a.arrived, b.arrived) })
	}
	return rows, err
}

// ReadExtents is Store.ReadExtents, but may leave out evidence that Read has yet to return.
func (in *Inbox) ReadExtents(ctx context.Context, extents []schema.Extent, visit func(schema.Extent, []schema.Chunk)) error {
	var missed []schema.Extent
	for _, extent := range extents {
		if rows, held := in.cache.around(extent); !held {
			missed = append(missed, extent)
		} else if err := visitRows(extent, rows, visit); err != nil {
			return err
		}
	}
	// Without this bound, each pass through a backlog would read all the rest of it.
	until := in.Cursor.At.UnixNano()
	for _, arrived := range in.Cursor.Read {
		until = max(until, arrived)
	}
	return in.store.readExtents(ctx, missed, until, func(extent schema.Extent, rows []*row) error {
		if extent.AtHead {
			in.cache.start(extent, rows)
		}
		return visitRows(extent, rows, visit)
	})
}
