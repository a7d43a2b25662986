package broker

import (
	"fmt"
	"maps"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
)

// abandon leaves a commit of each kind that Kafka expires. It returns the bounds of the moment from which each counts.
func (r *rig) abandon() map[schema.Stream][2]time.Time {
	bases := map[schema.Stream][2]time.Time{}
	during := func(s schema.Stream, do func()) {
		// The pauses keep the candidates for that moment apart.
		time.Sleep(50 * time.Millisecond)
		began := time.Now()
		do()
		bases[s] = [2]time.Time{began, time.Now()}
		time.Sleep(50 * time.Millisecond)
	}
	manual, classic, consumer, retired := r.reading(1), r.reading(1), r.reading(1), r.reading(1)
	during(manual, func() { r.commit(manual, 10) })

	member := r.join(classic)
	r.commitAs(member, classic, 9)
	during(classic, member.Close)
	r.commit(classic, 10)

	member = r.join(consumer, protocols["consumer"]...)
	during(consumer, func() { r.commitAs(member, consumer, 10) })
	member.Close()

	during(retired, func() { r.commit(retired, 10) })
	elsewhere := manual
	elsewhere.Group = retired.Group
	r.join(elsewhere)
	return bases
}

func TestOffsetsExpireByKafkasRules(t *testing.T) {
	r := onKafka(t)
	// The commit feed comes too late for some, which the history of the offsets topic has to date.
	bases := r.abandon()
	r.awaitFeed()
	maps.Copy(bases, r.abandon())
	r.passes(1)
	for s, base := range bases {
		r.wantBetween(fmt.Sprint("the expiry of ", r.last(s).Members), r.last(s).OffsetsExpireAt, base[0].Add(7*day), base[1].Add(7*day))
	}
}

func TestRealOffsetsExpireWhenForetold(t *testing.T) {
	if os.Getenv("COMMITAUDIT_SLOW_TESTS") == "" {
		t.Skip("waits over a minute for Kafka; set COMMITAUDIT_SLOW_TESTS=1")
	}
	t.Parallel()
	properties := append([]string{"offsets.topic.num.partitions=7"}, kafkatest.ShortOffsetsRetention...)
	r := newRig(t, kafkatest.Dedicated(t, kafkatest.Options{Properties: properties}).Brokers())
	bases := r.abandon()
	r.awaitFeed()
	foretold := map[schema.Stream]int64{}
	for s, base := range bases {
		foretold[s] = r.last(s).OffsetsExpireAt
		r.wantBetween("the expiry", foretold[s], base[0].Add(time.Minute), base[1].Add(time.Minute))
	}
	time.Sleep(40 * time.Second)
	for s, expiry := range foretold {
		r.await(s, "the expiry", func(s schema.Sample) bool { return s.Gone != "" })
		assert.Equal(t, schema.OffsetsExpired, r.last(s).Gone)
		assert.GreaterOrEqual(t, r.last(s).At, expiry)
	}
}

func TestExpiryIsToldOnEnteringItsHorizon(t *testing.T) {
	r, _ := onFake(t)
	undated := r.reading(10)
	began := time.Now()
	r.passes(1)
	s := r.reading(10)
	r.passes(1)
	r.wantBetween("the expiry", r.last(s).OffsetsExpireAt, began.Add(7*day), time.Now().Add(7*day))

	r.setRetention(s, "-1")
	r.passes(1)
	r.advance(6*day - time.Hour)
	r.passes(2)
	r.wantCount(s, 2)
	assert.EqualValues(t, -1, r.last(undated).OffsetsExpireAt, "a commit of unknown age")
	r.advance(time.Hour)
	r.passes(2)
	r.wantCount(s, 3)
	r.wantBetween("the latest expiry", r.last(undated).OffsetsExpireAt, began.Add(7*day), time.Now().Add(7*day))

	r.deleteGroup(undated)
	r.passes(1)
	r.advance(day)
	r.deleteGroup(s)
	r.passes(1)
	r.wantCommits(undated, "deleted")
	r.wantCommits(s, "10* expired")
}

func TestRepeatedCommitPutsOffTheExpiryQuietly(t *testing.T) {
	r := onKafka(t)
	s := r.reading(10)
	r.awaitFeed()
	began := time.Now()
	r.commit(s, 10)
	r.passes(1)
	r.wantCount(s, 1)
	r.produce(s, 1, 0)
	r.passes(1)
	r.wantBetween("the expiry", r.last(s).OffsetsExpireAt, began.Add(7*day), time.Now().Add(7*day))
}

func TestOffsetsPartitionOf(t *testing.T) {
	// Java gives these the hash codes 99162322, -109829509, 1772899 and -2147483648.
	for group, want := range map[string]int32{"hello": 22, "billing": 9, "😀": 49, "polygenelubricants": 0} {
		assert.Equal(t, want, offsetsPartitionOf(group, 50), group)
	}
}
