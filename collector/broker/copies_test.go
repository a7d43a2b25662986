package broker

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

func placeOf(s schema.Stream) schema.Place {
	return schema.Place{Topic: s.Topic, Partition: s.Partition}
}

func (r *rig) askCopies(places []schema.Place, streams ...schema.Stream) {
	var questions []schema.Question
	for _, s := range streams {
		questions = append(questions, schema.Question{Stream: s, Copies: places})
	}
	r.watcher.Ask(questions)
}

func copiesIn(sample schema.Sample) string {
	var told []string
	for _, c := range sample.Copies {
		text := fmt.Sprint(c.Partition, " from ", c.LogStart)
		if c.Deleted {
			text = fmt.Sprint(c.Partition, " deleted")
		} else if c.Settings != nil {
			text += fmt.Sprint(" for ", c.Settings.Retention)
		}
		told = append(told, text)
	}
	return strings.Join(told, ", ")
}

func (r *rig) wantCopies(s schema.Stream, want string) {
	r.Helper()
	require.Equal(r, want, copiesIn(r.last(s)), "log:\n%s", &r.log)
}

func (r *rig) awaitCopies(s schema.Stream, want string) {
	r.Helper()
	r.await(s, want, func(sample schema.Sample) bool { return copiesIn(sample) == want })
}

func TestCopiesAreFollowedWhileAskedFor(t *testing.T) {
	onBoth(t, func(r *rig) {
		s, dead := r.reading(10), r.stream(anHour)
		r.produce(dead, 5, 0)
		r.await(s, "the commit", func(schema.Sample) bool { return true })
		places := []schema.Place{placeOf(dead), {Topic: dead.Topic, Partition: schema.AnyPartition}, placeOf(dead)}
		r.askCopies(places, s)
		r.awaitCopies(s, "-1 from 0 for 1h0m0s, 0 from 0 for 1h0m0s")
		r.deleteBelow(dead, 3)
		r.awaitCopies(s, "-1 from 0 for 1h0m0s, 0 from 3 for 1h0m0s")
		r.setRetention(dead, "7200000")
		const settled = "-1 from 0 for 2h0m0s, 0 from 3 for 2h0m0s"
		r.awaitCopies(s, settled)

		count := len(r.stored[s])
		r.produce(dead, 5, 0)
		r.passes(3)
		r.wantCount(s, count)

		// The analysis has yet to ask again.
		r.restart()
		r.commit(s, 9)
		r.await(s, "the commit", func(sample schema.Sample) bool { return sample.Committed == 9 })
		for _, sample := range r.stored[s][count:] {
			assert.Equal(r, settled, copiesIn(sample), "after a restart")
		}

		r.askCopies(places, s)
		r.deleteGroup(s)
		r.await(s, "the commit to go", func(sample schema.Sample) bool { return sample.Gone != "" })
		r.wantCopies(s, settled)
		_, err := r.admin.DeleteTopic(r.Context(), dead.Topic)
		must.Succeed(r, err)
		r.awaitCopies(s, "-1 deleted, 0 deleted")
		r.askCopies(nil, s)
		r.awaitCopies(s, "")
		assert.Nil(r, r.watcher.topics[dead.Topic], "the dead-letter topic is still described")
	})
}

func TestAMissingTopicIsDeletedAndNeverCreated(t *testing.T) {
	r, _ := onFake(t)
	s, missing := r.reading(10), kafkatest.Name("dead")
	r.passes(1)
	r.askCopies([]schema.Place{{Topic: missing}}, s)
	r.passes(1)
	r.wantCopies(s, "")
	r.passes(3)
	r.wantCopies(s, "0 deleted")
	r.wantCount(s, 2)
	if topics, err := r.admin.ListTopics(t.Context()); err != nil || topics.Has(missing) || r.report().Problems != nil {
		t.Errorf("got topics %v, error %v, problems %q", topics.Names(), err, r.report().Problems)
	}
}

func TestCopiesShareRequestsAndOutlastFailures(t *testing.T) {
	r, fake := onFake(t)
	streams, dead := []schema.Stream{r.reading(10), r.reading(10), r.reading(10)}, r.stream(anHour)
	r.produce(dead, 5, 0)
	r.deleteBelow(dead, 2)
	r.passes(1)
	var asked atomic.Int32
	fake.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		for _, topic := range request.(*kmsg.ListOffsetsRequest).Topics {
			if topic.Topic == dead.Topic {
				asked.Add(int32(len(topic.Partitions)))
			}
		}
		return nil, nil, false
	})
	r.askCopies([]schema.Place{placeOf(dead)}, streams...)
	r.passes(1)
	assert.EqualValues(t, 1, asked.Load(), "requests for the log start")

	fake.Fault(kfake.Fault{Topic: dead.Topic, Err: kerr.TopicAuthorizationFailed, Count: -1})
	r.restart()
	r.askCopies([]schema.Place{placeOf(dead)}, streams...)
	r.passes(3)
	for _, s := range streams {
		r.wantCopies(s, "0 from 2 for 1h0m0s")
		r.wantCount(s, 2)
	}
}
