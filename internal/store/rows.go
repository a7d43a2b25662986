package store

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	kindEvents   = "events"
	kindPresence = "presence"
	kindSample   = "sample"
	kindSeal     = "seal"
	kindStamp    = "stamp"
	kindWitness  = "witness"

	// imported is the note of events that came from a file.
	imported = "imported"

	// rowEvents bounds a row, which is the least that a query can read.
	rowEvents = 2048
	// rowColumns are in both evidence and inbox, in the order of row.fields.
	rowColumns = "kind, cluster, `group`, topic, partition, service, instance, host, run, events, timeline, note, " +
		"ties, peer_cluster, peer_group, peer_topic, peer_partition"
)

// row is a row of the evidence table.
type row struct {
	kind          string
	stream, peer  schema.Stream
	instance      schema.Instance
	events        uint32
	timeline, ids []byte
	ties, note    []byte
	offsets       schema.Range
	ops           uint8
}

func (r *row) fields() []any {
	return []any{
		&r.kind, &r.stream.Cluster, &r.stream.Group, &r.stream.Topic, &r.stream.Partition,
		&r.instance.Service, &r.instance.Name, &r.instance.Host, &r.instance.Run, &r.events, &r.timeline, &r.note,
		&r.ties, &r.peer.Cluster, &r.peer.Group, &r.peer.Topic, &r.peer.Partition,
	}
}

func (r *row) values(more ...any) []any {
	return append([]any{
		r.kind, r.stream.Cluster, r.stream.Group, r.stream.Topic, r.stream.Partition,
		r.instance.Service, r.instance.Name, r.instance.Host, r.instance.Run, r.events, r.timeline, r.note,
		r.ties, r.peer.Cluster, r.peer.Group, r.peer.Topic, r.peer.Partition,
	}, more...)
}

// key is 0 for notes, which keeps them out of the way of reads by stream and offset.
func (r *row) key() uint64 {
	if r.kind != kindEvents {
		return 0
	}
	return uint64(r.stream.ID())
}

func rowsOf(batch schema.Batch) (rows []row, err error) {
	for _, chunk := range batch.Chunks {
		for events := range slices.Chunk(chunk.Events, rowEvents) {
			r := row{kind: kindEvents, stream: chunk.Stream, instance: chunk.Instance, events: uint32(len(events)), offsets: events[0].Range}
			r.peer, r.ties = chunk.Peer, packTies(events)
			if r.timeline, r.ids = pack(events); chunk.Imported {
				r.note = []byte(imported)
			}
			for i := range events {
				r.offsets, r.ops = r.offsets.Hull(events[i].Range), r.ops|events[i].OpBit()
			}
			rows = append(rows, r)
		}
	}
	note := func(r row, content any) {
		if err == nil {
			r.note, err = json.Marshal(content)
			rows = append(rows, r)
		}
	}
	for _, presence := range batch.Presence {
		note(row{kind: kindPresence, instance: presence.Instance}, presence)
	}
	for _, sample := range batch.Samples {
		note(row{kind: kindSample, stream: sample.Stream}, sample)
	}
	for _, stamp := range batch.Stamps {
		note(row{kind: kindStamp, stream: stamp.Stream}, stamp)
	}
	for _, witness := range batch.Witnesses {
		note(row{kind: kindWitness, stream: schema.Stream{Cluster: witness.Cluster}}, witness)
	}
	for _, stream := range batch.Seals {
		rows = append(rows, row{kind: kindSeal, stream: stream})
	}
	return rows, err
}

// inSmallBlocks is for reading packed rows. The driver grows a block's strings by copying, so a large block costs many times its size.
func inSmallBlocks(ctx context.Context) context.Context {
	return with(ctx, clickhouse.Settings{"max_block_size": 64})
}

// scanInto adds a result row of rowColumns, arrived and ids to a batch.
func scanInto(batch *schema.Batch) func(driver.Rows) error {
	return func(rows driver.Rows) (err error) {
		var r row
		var arrived time.Time
		if err := rows.Scan(append(r.fields(), &arrived, &r.ids)...); err != nil {
			return err
		}
		switch r.kind {
		case kindEvents:
			chunk := schema.Chunk{Stream: r.stream, Instance: r.instance, Peer: r.peer, Arrived: arrived.UnixNano(), Imported: string(r.note) == imported}
			chunk.Events, err = unpack(r.timeline, r.ids)
			unpackTies(r.ties, chunk.Events)
			batch.Chunks = append(batch.Chunks, chunk)
		case kindPresence:
			batch.Presence, err = appendNote(batch.Presence, r.note)
		case kindSample:
			batch.Samples, err = appendNote(batch.Samples, r.note)
		case kindStamp:
			batch.Stamps, err = appendNote(batch.Stamps, r.note)
		case kindWitness:
			batch.Witnesses, err = appendNote(batch.Witnesses, r.note)
		case kindSeal:
			batch.Seals = append(batch.Seals, r.stream)
		}
		return err
	}
}

func appendNote[T any](notes []T, text []byte) ([]T, error) {
	var note T
	err := json.Unmarshal(text, &note)
	return append(notes, note), err
}
