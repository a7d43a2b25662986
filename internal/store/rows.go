package store

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	kindEvents      = "events"
	kindPresence    = "presence"
	kindReceipt     = "receipt"
	kindSample      = "sample"
	kindSeal        = "seal"
	kindStamp       = "stamp"
	kindWatchReport = "witness"

	// Notes and receipts have keys of their own, which keep them out of the way of reads by stream and offset.
	notesKey    = 0
	receiptsKey = 1

	// imported is the note of events that came from a file.
	imported = "imported"

	// rowEvents bounds a row, which is the least that a query can read.
	rowEvents = 2048
	// rowBytes is about what a row takes in memory, beside its contents.
	rowBytes = 384
	// rowColumns are in the order of row.values and scanRow.
	rowColumns = "kind, cluster, `group`, topic, partition, service, instance, host, run, " +
		"peer_cluster, peer_group, peer_topic, peer_partition, low, high, ops, events, packed, ids, note"
	selectEvidence = "SELECT " + rowColumns + ", arrived FROM evidence WHERE "
)

// source is what the events of a row have in common.
type source struct {
	stream, peer schema.Stream
	instance     schema.Instance
}

// row is a row of the evidence table.
type row struct {
	source
	kind              string
	offsets           schema.Range
	ops               uint8
	events            uint32
	packed, ids, note []byte
	arrived           int64
	// unpacked, if set, saves unpacking the row again.
	unpacked []schema.Event
}

func (r *row) values(more ...any) []any {
	return append([]any{
		r.kind, r.stream.Cluster, r.stream.Group, r.stream.Topic, r.stream.Partition,
		r.instance.Service, r.instance.Name, r.instance.Host, r.instance.Run, r.peer.Cluster, r.peer.Group, r.peer.Topic, r.peer.Partition,
		r.offsets.Start, r.offsets.End, r.ops, r.events, r.packed, r.ids, r.note,
	}, more...)
}

// eachRow visits the rows of the evidence that meet a condition.
func (s *Store) eachRow(ctx context.Context, visit func(*row) error, condition string, args ...any) error {
	// The driver grows a block's strings by copying, so a large block costs many times its size.
	return s.each(with(ctx, clickhouse.Settings{"max_block_size": 1024, "preferred_block_size_bytes": 1 << 19}), scanRow(visit), selectEvidence+condition, args...)
}

// scanRow visits a result row of selectEvidence.
func scanRow(visit func(*row) error) func(driver.Rows) error {
	return func(rows driver.Rows) error {
		var r row
		var arrived time.Time
		err := rows.Scan(&r.kind, &r.stream.Cluster, &r.stream.Group, &r.stream.Topic, &r.stream.Partition,
			&r.instance.Service, &r.instance.Name, &r.instance.Host, &r.instance.Run, &r.peer.Cluster, &r.peer.Group, &r.peer.Topic, &r.peer.Partition,
			&r.offsets.Start, &r.offsets.End, &r.ops, &r.events, &r.packed, &r.ids, &r.note, &arrived)
		if err != nil {
			return err
		}
		r.arrived = arrived.UnixNano()
		return visit(&r)
	}
}

func (r *row) key() uint64 {
	switch r.kind {
	case kindEvents:
		return uint64(r.stream.ID())
	case kindReceipt:
		return receiptsKey
	}
	return notesKey
}

func (r *row) bytes() int {
	return rowBytes + len(r.packed) + len(r.ids) + len(r.note)
}

// weight is the memory that the unpacked row takes, counted in events.
func (r *row) weight() uint32 { return r.events + 4 }

// eventRows packs chunks, and puts those of one source together: a row costs more than many events do.
func eventRows(chunks []schema.Chunk) (rows []*row) {
	type kin struct {
		source
		imported bool
	}
	var order []kin
	together := map[kin][][]schema.Event{}
	for _, chunk := range chunks {
		if key := (kin{source{chunk.Stream, chunk.Peer, chunk.Instance}, chunk.Imported}); len(chunk.Events) > 0 {
			if together[key] == nil {
				order = append(order, key)
			}
			together[key] = append(together[key], chunk.Events)
		}
	}
	var gathered []schema.Event
	for _, key := range order {
		flush := func() {
			for events := range slices.Chunk(gathered, rowEvents) {
				rows = append(rows, eventRow(key.source, key.imported, events))
			}
			gathered = gathered[:0]
		}
		slices.SortStableFunc(together[key], func(a, b []schema.Event) int { return cmp.Compare(a[0].Start, b[0].Start) })
		for _, events := range together[key] {
			// The watcher's events speak of the others in their chunk.
			if len(gathered)+len(events) > rowEvents || key.instance == schema.Watcher {
				flush()
			}
			gathered = append(gathered, events...)
		}
		flush()
	}
	return rows
}

func eventRow(from source, fromFile bool, events []schema.Event) *row {
	r := &row{kind: kindEvents, source: from, events: uint32(len(events)), offsets: events[0].Range}
	r.packed, r.ids = pack(events)
	if fromFile {
		r.note = []byte(imported)
	}
	for i := range events {
		r.offsets, r.ops = r.offsets.Hull(events[i].Range), r.ops|events[i].OpBit()
	}
	return r
}

// noteRows holds all of a batch but its chunks.
func noteRows(batch schema.Batch) (rows []*row, err error) {
	note := func(kind string, about source, content any) {
		if r := (row{kind: kind, source: about}); err == nil {
			r.note, err = json.Marshal(content)
			rows = append(rows, &r)
		}
	}
	for _, presence := range batch.Presence {
		note(kindPresence, source{instance: presence.Instance}, presence)
	}
	for _, sample := range batch.Samples {
		note(kindSample, source{stream: sample.Stream}, sample)
	}
	for _, stamp := range batch.Stamps {
		note(kindStamp, source{stream: stamp.Stream}, stamp)
	}
	for _, report := range batch.WatchReports {
		note(kindWatchReport, source{stream: schema.Stream{Cluster: report.Cluster}}, report)
	}
	for _, stream := range batch.Seals {
		rows = append(rows, &row{kind: kindSeal, source: source{stream: stream}})
	}
	return rows, err
}

func (r *row) chunk() (chunk schema.Chunk, err error) {
	chunk = schema.Chunk{Stream: r.stream, Instance: r.instance, Peer: r.peer, Events: r.unpacked, Arrived: r.arrived, Imported: string(r.note) == imported}
	if r.unpacked == nil {
		chunk.Events, err = unpack(r.packed, r.ids)
	}
	return chunk, err
}

func (r *row) addTo(batch *schema.Batch) (err error) {
	switch r.kind {
	case kindEvents:
		var chunk schema.Chunk
		chunk, err = r.chunk()
		batch.Chunks = append(batch.Chunks, chunk)
	case kindPresence:
		batch.Presence, err = appendNote(batch.Presence, r.note)
	case kindSample:
		batch.Samples, err = appendNote(batch.Samples, r.note)
	case kindStamp:
		batch.Stamps, err = appendNote(batch.Stamps, r.note)
	case kindWatchReport:
		batch.WatchReports, err = appendNote(batch.WatchReports, r.note)
	case kindSeal:
		batch.Seals = append(batch.Seals, r.stream)
	}
	return err
}

func appendNote[T any](notes []T, text []byte) ([]T, error) {
	var note T
	err := json.Unmarshal(text, &note)
	return append(notes, note), err
}
