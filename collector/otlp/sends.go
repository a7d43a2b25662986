package otlp

import (
	"bytes"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// maxSends bounds an instance's Presence.Sends in one request.
const maxSends = 64

// send is a message that may be the dead letter of a failed attempt in its trace.
type send struct {
	instance schema.Instance
	trace    [16]byte
	began    int64
	toRetry  bool
}

// sends reports whether the span produced a Kafka message on behalf of another span.
func (s *span) sends() bool {
	if !s.hasParent || s.status == statusError || !s.ofKafka() {
		return false
	}
	operation := string(s.word(fieldOperation))
	return operation == "send" || operation == "publish" || s.kind == kindProducer && operation != "create"
}

var retryWords = [][]byte{[]byte("dlt"), []byte("dlq"), []byte("dead"), []byte("retry"), []byte("error"), []byte("fail")}

func suggestsRetry(topic []byte) bool {
	if slices.ContainsFunc(topic, func(c byte) bool { return 'A' <= c && c <= 'Z' }) {
		topic = bytes.ToLower(topic)
	}
	return slices.ContainsFunc(retryWords, func(word []byte) bool { return bytes.Contains(topic, word) })
}

// addSends keeps the sends that may clear a failure, the likeliest first.
func (b *builder) addSends() {
	if len(b.sends) == 0 {
		return
	}
	// failed has a key for each trace with an attempt.
	failed := map[[16]byte]bool{}
	for i := range b.statements {
		if c := &b.statements[i]; c.accepted && c.event.Op == schema.OpProcess {
			failed[c.event.TraceID] = failed[c.event.TraceID] || c.event.Outcome == schema.Failed
		}
	}
	consumes := map[schema.Instance]bool{}
	for i := range b.batch.Chunks {
		consumes[b.batch.Chunks[i].Instance] = true
	}
	var tiers [3][]*send
	for i := range b.sends {
		s := &b.sends[i]
		switch failure, attempted := failed[s.trace]; {
		case failure:
			tiers[0] = append(tiers[0], s)
		case attempted:
		case s.toRetry:
			tiers[1] = append(tiers[1], s)
		case consumes[s.instance]:
			// Without this condition, every request of a service that only produces would be stored.
			tiers[2] = append(tiers[2], s)
		}
	}
	kept := map[schema.Instance]int{}
	for _, s := range slices.Concat(tiers[:]...) {
		kept[s.instance]++
		if kept[s.instance] <= maxSends {
			b.presences.add(&b.batch, schema.Presence{Instance: s.instance, Sends: []schema.Send{{Trace: schema.TraceKey(s.trace), Began: s.began}}})
		}
	}
}
