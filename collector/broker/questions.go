package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// readLogs probes the commits that need it and works on the questions. It returns the answers.
func (w *Watcher) readLogs(ctx context.Context, at int64) schema.Batch {
	r, errands := w.reader, map[partition][]errand{}
	for key, s := range w.streams {
		if p := partitionOf(key); s.exists {
			r.probe(position{p, s.committed}, s.needsProbe(w.logs[p]), errands)
		}
	}
	for key, q := range r.inquiries {
		q.holes, q.stamps = nil, nil
		q.answers = slices.DeleteFunc(q.answers, func(a answer) bool { return time.Duration(at-a.at) >= answerLife })
		if w.streams[key] == nil {
			delete(r.inquiries, key)
		}
	}
	for _, question := range *cmp.Or(w.questions.Load(), new([]schema.Question)) {
		key := question.Stream
		if w.streams[key] == nil {
			continue
		}
		for _, offset := range question.Stamps {
			w.streams[key].mark(offset)
		}
		if r.inquiries[key] == nil {
			r.inquiries[key] = &inquiry{served: r.turns}
		}
		// While the sink refuses evidence, the question is bound to come again.
		if w.outbox.pending.Empty() {
			r.inquiries[key].pose(question, w.logs[partitionOf(key)])
		}
	}
	for key, q := range r.inquiries {
		p := partitionOf(key)
		errands[p] = append(errands[p], q)
		for _, offset := range q.stamps {
			r.probe(position{p, offset}, true, errands)
		}
	}
	r.sweepProbes()
	r.serve(ctx, errands, w.logs, w.described)

	var batch schema.Batch
	for _, key := range slices.SortedFunc(maps.Keys(r.inquiries), schema.Stream.Compare) {
		w.answer(key, at, &batch)
	}
	return batch
}

// answer is timed by the pass, in which the log was still the one that its samples describe.
func (w *Watcher) answer(key schema.Stream, at int64, batch *schema.Batch) {
	q, log := w.reader.inquiries[key], w.logs[partitionOf(key)]
	chunks, verified := q.found.chunks(key, at)
	batch.Chunks, q.found = append(batch.Chunks, chunks...), findings{}
	given := answer{at: at, holes: verified}
	for _, offset := range q.stamps {
		if p := w.reader.probes[position{partitionOf(key), offset}]; p.met || log.current && p.next < log.start {
			batch.Stamps = append(batch.Stamps, schema.Stamp{Stream: key, Offset: offset, At: at, Appended: p.firstStamp})
			given.stamps = append(given.stamps, offset)
		}
	}
	if len(given.holes)+len(given.stamps) > 0 {
		q.answers = append(q.answers, given)
	}
	if len(q.holes)+len(q.stamps)+len(q.trails)+len(q.answers) == 0 {
		delete(w.reader.inquiries, key)
	}
}
