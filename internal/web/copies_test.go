package web

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/browsertest"
	"github.com/commitaudit/commitaudit/test/rig"
)

// keyed makes an attempt at a record with a key. Either of origin and copied may be none.
func (s *script) keyed(offset, key uint64, outcome schema.Outcome, origin, copied schema.Record) *script {
	s.span(schema.OpProcess, offset, offset+1, outcome)
	events := s.Chunks[len(s.Chunks)-1].Events
	attempt := &events[len(events)-1]
	attempt.Key = key
	schema.Link(attempt, s.stream, origin, copied, func(on, peer schema.Stream, link schema.Event) {
		s.Chunks = append(s.Chunks, schema.Chunk{Stream: on, Peer: peer, Instance: s.instance, Imported: true, Events: []schema.Event{link}})
	})
	return s
}

func (s *script) record(topic string, offset uint64) schema.Record {
	at := schema.Record{Stream: s.stream, Offset: offset}
	at.Topic = topic
	return at
}

func TestARecordIsFollowedThroughItsCopies(t *testing.T) {
	t.Parallel()
	var none schema.Record
	h := newScript().in("billing")
	h.poll(5, 15).each(5, 10, schema.OK).commit(10).keyed(10, 0, schema.DeadLettered, none, h.record("orders.dlt", 70))
	h.wait(45*time.Second).by("worker-2", "node-2").poll(10, 15).keyed(10, 0, schema.DeadLettered, none, h.record("orders.dlt", 71)).each(11, 15, schema.OK).commit(15)

	const key = 7
	h.in("shipping").poll(5, 15).each(5, 10, schema.OK).keyed(10, key, schema.Deferred, none, h.record("orders.retry", 3))
	h.each(11, 12, schema.OK).keyed(12, key, schema.OK, none, none).each(13, 15, schema.OK).commit(15)
	origin := h.record("orders", 10)
	h.stream.Topic = "orders.retry"
	h.wait(5*time.Minute).poll(3, 4).keyed(3, key, schema.OK, origin, none).commit(4)

	s := serve(t).load(h)
	p, file := browsertest.Open(t, s.url, browsertest.Light), h.file(t)
	for _, c := range []struct {
		finding schema.Finding
		told    []string
	}{
		{s.only("billing", schema.DuplicateDeadLetter), []string{"dead lettered to offset 70 of orders.dlt/0", "dead lettered to offset 71 of orders.dlt/0", "worker-2 on node-2", "commit 15"}},
		{s.only("shipping", schema.OrderInversion), []string{"deferred to offset 3 of orders.retry/0", "at offset 3 of orders.retry/0", "commit 15", "process ok"}},
	} {
		for name, location := range map[string]string{"live": s.url + "?finding=" + c.finding.ID, "file": file} {
			p.Go(location)
			if name == "file" {
				p.Click(`.row[href="#` + anchor(c.finding.ID, 10) + `"]`)
			}
			p.Wait(shownStory + `.includes("` + c.finding.ID + `")`)
			rig.Contains(t, storyOf(p, 10), c.told...)
			assert.Equal(t, 1, count(p, "#finding-"+c.finding.ID+" .marks .forwarded"), "marks of a copy")
			look(t, p, string(c.finding.Kind)+"-"+name)
		}
	}
}
