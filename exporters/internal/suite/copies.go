package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// Failure is what a Consumer says of a record that it dead-letters.
var Failure = recorder.Failure{Stage: "handle", Attempts: 1}

// deadLetters fails an ordinary record, and one that comes from Spring Kafka's retry topic.
func deadLetters(r *Rig, consume Consumer) {
	r.deadLetters, r.hashKeys = kafkatest.CreateTopic(r, r.client, 1, nil), true
	for _, record := range []*kgo.Record{
		{Key: []byte("a")},
		{Key: []byte("b"), Headers: []kgo.RecordHeader{{Key: "tenant", Value: []byte("7")}}},
		{Key: []byte("c"), Headers: []kgo.RecordHeader{
			{Key: "kafka_original-topic", Value: []byte("first")},
			{Key: "kafka_original-partition", Value: []byte{0, 0, 0, 2}},
			{Key: "kafka_original-offset", Value: []byte{0, 0, 0, 0, 0, 0, 1, 0}},
		}},
	} {
		record.Topic = r.topic
		must.Succeed(r, r.client.ProduceSync(r.Context(), record).FirstErr())
		r.ends[0]++
	}
	r.Consume("a", consume, func(_ int32, offset int64) error {
		if offset > 0 {
			return errors.New("refused")
		}
		return nil
	})
	r.CheckClean()

	var attempts []string
	for _, s := range r.Spans.Spans(schema.OperationProcess) {
		if len(s.Attempts) != 1 || s.Attempts[0].Key != schema.KeyHash([]byte{"abc"[s.Attempts[0].Offset]}) {
			r.Errorf("the span of %s has the entries %v", s.Offsets, s.Attempts)
		}
		attempts = append(attempts, fmt.Sprint(s.Offsets, " ", s.Outcome, " ", s.Text(schema.AttrOriginOffset)))
	}
	slices.Sort(attempts)
	assert.Equal(r, []string{"0 ok ", "1 dead_lettered ", "1 failed ", "2 dead_lettered 256", "2 failed 256"}, attempts)
	if got, want := r.readDeadLetters(2), []string{
		fmt.Sprintf("b 7 %s %s 0 1 handle 1", r.group, r.topic),
		fmt.Sprintf("c first \x00\x00\x00\x02 \x00\x00\x00\x00\x00\x00\x01\x00 %s first 2 256 handle 1", r.group),
	}; !slices.Equal(got, want) {
		r.Errorf("the dead letters are %q, want %q", got, want)
	}
}

// readDeadLetters gives each one's key and header values.
func (r *Rig) readDeadLetters(n int) (lines []string) {
	reader := kafkatest.Client(r, r.brokers, kgo.ConsumeTopics(r.deadLetters))
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	for len(lines) < n && ctx.Err() == nil {
		for record := range reader.PollFetches(ctx).RecordsAll() {
			line := string(record.Key)
			for _, h := range record.Headers {
				line += " " + string(h.Value)
			}
			lines = append(lines, line)
		}
	}
	return lines
}
