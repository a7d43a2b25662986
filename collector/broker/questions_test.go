package broker

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// found gathers what the watcher's chunks say of a stream.
func (r *rig) found(s schema.Stream) map[schema.Op]schema.Ranges {
	r.Helper()
	found := map[schema.Op]schema.Ranges{}
	for _, chunk := range r.evidence.ByStream()[s] {
		for _, e := range chunk.Events {
			if chunk.Instance != schema.Watcher || e.Empty() || e.Began == 0 || e.Op == schema.OpVerified && found[e.Op].Overlaps(e.Range) ||
				e.Op == schema.OpLogged && chunk.Events[0].Intersect(e.Range) != e.Range {
				r.Errorf("%+v is wrong in %+v", e, chunk)
			}
			found[e.Op] = found[e.Op].Union(schema.Ranges{e.Range})
		}
	}
	return found
}

func (r *rig) wantFound(s schema.Stream, verified, logged, aborted schema.Ranges) {
	r.Helper()
	found := r.found(s)
	for op, want := range map[schema.Op]schema.Ranges{schema.OpVerified: verified, schema.OpLogged: logged, schema.OpAborted: aborted} {
		if !slices.Equal(found[op], want) {
			r.Errorf("%s: got %v, want %v", op, []schema.Range(found[op]), []schema.Range(want))
		}
	}
}

// runs makes a set from pairs of a start and an end.
func runs(bounds ...uint64) schema.Ranges {
	var set schema.Ranges
	for pair := range slices.Chunk(bounds, 2) {
		set = set.Append(schema.Range{Start: pair[0], End: pair[1]})
	}
	return set
}

func TestHolesMatchTheProducersLedger(t *testing.T) {
	onBoth(t, func(r *rig) {
		random, log := rand.New(rand.NewPCG(1, 2)), r.stream(nil)
		// Two transactional producers and a plain one take turns.
		type producer struct {
			*kgo.Client
			open schema.Ranges
		}
		producers := []*producer{{Client: r.client}}
		for range 2 {
			producers = append(producers, &producer{Client: kafkatest.Client(r, r.brokers, kgo.TransactionalID(kafkatest.Name("txn")))})
		}
		var end uint64
		var logged, aborted schema.Ranges
		abortedBy := map[uint64]schema.Ranges{}
		finish := func(p *producer) {
			commit := random.IntN(2) == 0
			must.Succeed(r, p.EndTransaction(r.Context(), kgo.TransactionEndTry(commit)))
			if commit {
				logged = logged.Union(p.open)
			} else {
				aborted, abortedBy[end] = aborted.Union(p.open), p.open
			}
			p.open, end = nil, end+1
			kafkatest.Eventually(r, "the marker", func() bool {
				ends, _ := r.admin.ListEndOffsets(r.Context(), log.Topic)
				return ends[log.Topic][0].Offset == int64(end)
			})
		}
		for range 50 {
			p, n := producers[random.IntN(3)], 1+random.Uint64N(4)
			if p.open != nil && random.IntN(2) == 0 {
				finish(p)
				continue
			}
			if p == producers[0] {
				logged = logged.Union(runs(end, end+n))
			} else {
				if p.open == nil {
					must.Succeed(r, p.BeginTransaction())
				}
				p.open = p.open.Union(runs(end, end+n))
			}
			// The size makes a fetch end in the midst of things.
			records := make([]*kgo.Record, n)
			for i := range records {
				records[i] = &kgo.Record{Topic: log.Topic}
				for range 100 {
					records[i].Value = strconv.AppendUint(records[i].Value, random.Uint64(), 36)
				}
			}
			must.Succeed(r, p.ProduceSync(r.Context(), records...).FirstErr())
			end += n
		}
		for _, p := range producers {
			if p.open != nil {
				finish(p)
			}
		}
		require.GreaterOrEqual(r, len(abortedBy), 3, "too few transactions were aborted")

		var questions []schema.Question
		for i := range 12 {
			q := schema.Question{Stream: log}
			q.Stream.Group += strconv.Itoa(i)
			for offset := range end {
				if i == 0 && abortedBy[offset] != nil || random.IntN(12) < i {
					q.Holes = q.Holes.Union(runs(offset, offset+1))
				}
			}
			r.commit(q.Stream, int64(end))
			questions = append(questions, q)
		}
		// The first asks alone, so that no other's reads help it.
		r.watcher.Ask(questions[:1])
		r.passes(1)
		r.watcher.Ask(questions)
		r.passes(3)
		for _, q := range questions {
			want := aborted.Intersect(q.Holes)
			for marker, records := range abortedBy {
				if q.Holes.Contains(marker) {
					want = want.Union(records)
				}
			}
			r.wantFound(q.Stream, q.Holes, logged.Intersect(q.Holes), want)
		}
	})
}

func TestOnlyTheStableLogIsVerified(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := r.reading(10)
		r.deleteBelow(s, 3)
		end := r.begin(s, 2)
		r.watcher.Ask([]schema.Question{{Stream: s, Holes: runs(0, 5, 8, 20)}})
		r.passes(2)
		r.wantFound(s, runs(3, 5, 8, 10), runs(3, 5, 8, 10), nil)
		end(kgo.TryCommit)
		r.passes(2)
		r.wantFound(s, runs(3, 5, 8, 13), runs(3, 5, 8, 12), nil)
	})
}

func TestCompactedOffsetsHoldNoRecord(t *testing.T) {
	r, fake := onFake(t)
	s := r.stream(map[string]string{"cleanup.policy": "compact"})
	for range 3 {
		r.produce(s, 4, 0)
	}
	fake.Compact()
	r.commit(s, 12)
	var survivors schema.Ranges
	consumer := kafkatest.Client(t, r.brokers, kgo.ConsumeTopics(s.Topic))
	for !survivors.Contains(11) {
		for record := range consumer.PollFetches(t.Context()).RecordsAll() {
			survivors = survivors.Union(runs(uint64(record.Offset), uint64(record.Offset)+1))
		}
	}
	r.watcher.Ask([]schema.Question{{Stream: s, Holes: runs(0, 12)}})
	r.passes(1)
	r.wantFound(s, runs(r.last(s).LogStart, 12), survivors, nil)
	assert.NotEqualValues(t, 12, survivors.Len(), "nothing was compacted")
}

func TestStamps(t *testing.T) {
	onBoth(t, func(r *rig) {
		s, stamp := r.stream(nil), time.Now().Add(-time.Minute).Truncate(time.Millisecond)
		r.produce(s, 2, 0)
		kafkatest.ProduceAt(r, r.client, s.Topic, 0, 1, time.UnixMilli(-1))
		r.begin(s, 1)(kgo.TryCommit)
		kafkatest.ProduceAt(r, r.client, s.Topic, 0, 1, stamp)
		r.deleteBelow(s, 2)
		r.commit(s, 6)
		// Deleted, without a timestamp, a marker, a record, and not yet written.
		r.watcher.Ask([]schema.Question{{Stream: s, Stamps: []uint64{1, 2, 4, 5, 6}}})
		r.passes(3)
		var got [][2]int64
		for _, answer := range r.evidence.Stamps {
			got = append(got, [2]int64{int64(answer.Offset), answer.Appended})
		}
		assert.Equal(r, [][2]int64{{1, 0}, {2, 0}, {4, stamp.UnixNano()}, {5, stamp.UnixNano()}}, got)
	})
}

func TestReadsAreBudgetedFairAndShared(t *testing.T) {
	r, fake := onFake(t)
	const size, records, perPass = 100 << 10, 40, 10
	r.config.ReadBudget, r.config.Interval = size/10, perPass*10*time.Second
	r.restart()
	large, small := r.stream(nil), r.reading(10)
	sharer := large
	sharer.Group += "-too"
	producer := kafkatest.Client(t, r.brokers, kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range records {
		must.Succeed(r, producer.ProduceSync(t.Context(), &kgo.Record{Topic: large.Topic, Value: bytes.Repeat([]byte("secret...."), size/10)}).FirstErr())
	}
	r.commit(large, records)
	r.commit(sharer, records)
	r.watcher.Ask([]schema.Question{{Stream: large, Holes: runs(0, records)}, {Stream: sharer, Holes: runs(0, records)}, {Stream: small, Holes: runs(2, 4)}})
	fetches := fake.Fault(kfake.Fault{Keys: only(kmsg.Fetch), Observe: true, Count: -1})
	base := time.Now()
	r.passAt(base)
	r.wantFound(small, runs(2, 4), runs(2, 4), nil)
	r.wantFound(large, runs(0, perPass), runs(0, perPass), nil)
	// Each ten seconds pay for one more record.
	for i := 1; i <= 5; i++ {
		r.passAt(base.Add(time.Duration(i) * 10 * time.Second))
		r.wantFound(sharer, runs(0, uint64(perPass+i)), runs(0, uint64(perPass+i)), nil)
	}
	assert.Equal(t, 1+perPass+5, fetches.Hits())
}
