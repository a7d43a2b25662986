package recorder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/commitaudit/commitaudit/exporters/internal/journal"
	"github.com/commitaudit/commitaudit/schema"
)

// The journal mirrors all that the collector has not acknowledged: open batches, commits in flight, a transaction's
// attempts, a gap, the queue, and the running handlers. When evidence moves on, its new entry is written before
// the old one is freed, and both happen before the sender can see it. So a kill leaves at least one of the two.

const (
	// journalVariable stands in for Options.Journal.
	journalVariable = "COMMITAUDIT_JOURNAL"
	// JournalSuffix ends the name of every journal.
	JournalSuffix = ".journal"

	// journalSlack is the room for what waits outside the queue.
	journalSlack = 4 << 20
	// maxStepBytes bounds an open batch's share of it.
	maxStepBytes = 16 << 10
)

// state is the journal's State word.
type state uint64

const (
	inTransaction state = 1 << iota
	endSent
	// aborted holds from the end of a transaction until the next commit or transaction starts.
	aborted
	// startsKnown holds while every handler that runs is known to.
	startsKnown
	sealed
)

// run is whose evidence some spans are. It labels the journal.
type run struct {
	ID, Group, Cluster string
	Texts              map[string]string
	Numbers            map[string]int64
}

func newRun(consumer Consumer, options Options) (*run, error) {
	if consumer.Group == "" {
		return nil, errors.New("the consumer has no group")
	}
	instance, err := newResource(consumer, options)
	if err != nil {
		return nil, err
	}
	r := &run{Group: validText(consumer.Group), Cluster: validText(options.Cluster), Texts: map[string]string{}, Numbers: map[string]int64{}}
	for _, a := range instance.Attributes() {
		if a.Value.Type() == attribute.INT64 {
			r.Numbers[string(a.Key)] = a.Value.AsInt64()
		} else {
			r.Texts[string(a.Key)] = validText(a.Value.AsString())
		}
	}
	r.ID = r.Texts[schema.AttrRun]
	return r, nil
}

func (r *run) resource() *resource.Resource {
	var attributes []attribute.KeyValue
	for key, value := range r.Texts {
		attributes = append(attributes, attribute.String(key, value))
	}
	for key, value := range r.Numbers {
		attributes = append(attributes, attribute.Int64(key, value))
	}
	return resource.NewSchemaless(attributes...)
}

// journalPrefix begins the names of a group's journals. Another group's may be meant for another collector.
func (r *run) journalPrefix() string { return fmt.Sprintf("%016x-", schema.Hash(r.Cluster, r.Group)) }

// newJournal returns nil if none is wanted, or if the disk is full, which must not keep a consumer from starting.
func newJournal(r *run, options Options) (*journal.Writer, error) {
	if options.Journal == "" {
		return nil, nil
	}
	report := func(err error) { options.OnError(fmt.Errorf("commitaudit: %w", err)) }
	var w *journal.Writer
	err := os.MkdirAll(options.Journal, 0o700)
	if err == nil {
		size := options.BufferBytes + options.BufferBytes/4 + journalSlack
		w, err = journal.Create(filepath.Join(options.Journal, r.journalPrefix()+r.ID+JournalSuffix), size, r, report)
	}
	switch {
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		report(fmt.Errorf("this run has no journal: %w", err))
	case err != nil:
		return nil, fmt.Errorf("making the journal: %w", err)
	}
	return w, nil
}

// save gives s a new entry, in place of any that it had. The caller holds mu.
func (q *queue) save(s *span) {
	if q.journal == nil {
		return
	}
	old := s.entry
	s.entry, q.scratch = journal.Entry{}, appendSpan(q.scratch[:0], s)
	q.journal.Append(&s.entry, q.scratch)
	q.journal.Free(&old)
	if s.end > q.latest {
		q.latest = s.end
		q.journal.Set(journal.Clock, uint64(s.end))
	}
}

// change sets and clears bits of the state at once. The caller holds mu.
func (q *queue) change(set, unset state) {
	q.state = q.state&^unset | set
	q.journal.Set(journal.State, uint64(q.state))
}

// sending journals the spans of a commit that is about to be sent.
func (q *queue) sending(commit []span) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held != nil {
		q.change(endSent, 0)
	} else {
		q.change(0, aborted)
	}
	for i := range commit {
		q.save(&commit[i])
	}
}

func (q *queue) knowStarts(known bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if known {
		q.change(startsKnown, 0)
	} else {
		q.change(0, startsKnown)
	}
}

// closeJournal keeps the file only if the collector lacks some of it.
func (q *queue) closeJournal() (kept bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	kept = q.journal != nil && len(q.spans) > 0
	return kept, q.journal.Close(kept)
}

// saveStep journals what is about to be added to an open batch.
func (p *partition) saveStep(to *batch, op schema.Op, outcome schema.Outcome, next *step) {
	p.scratch = p.scratch[:0]
	if to.entry.Len() == 0 {
		to.saved = step{at: next.at}
		p.scratch = appendSpan(p.scratch, &span{op: op, outcome: outcome, partition: p.name, start: next.at, end: next.at})
	}
	p.scratch = appendStep(p.scratch, &to.saved, next)
	p.recorder.journal.Append(&to.entry, p.scratch)
	to.saved = *next
}
