package recorder

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// call brackets one call to the recorder on the test's own logical clock.
type call struct{ before, after int64 }

type attempt struct {
	call
	outcome  schema.Outcome
	delivery int
}

type record struct {
	partition int32
	offset    uint64
}

type ledger struct {
	clock    atomic.Int64
	mu       sync.Mutex
	attempts map[record][]attempt
	commits  []call // each covers every partition, and its index is its offset
}

func (l *ledger) time(f func()) call {
	before := l.clock.Add(1)
	f()
	return call{before, l.clock.Add(1)}
}

const ledgerPartitions, ledgerRecords = 3, 400

// consume delivers a partition twice, to a pool that finishes out of order and retries.
func (l *ledger) consume(r *Recorder, at Partition, random *rand.Rand) {
	for delivery := range 2 {
		var pool sync.WaitGroup
		for first := int64(0); first < ledgerRecords; {
			last := min(first+random.Int64N(40), ledgerRecords-1)
			r.Polled(at, first, last)
			for ; first <= last; first++ {
				offset, yields := first, random.IntN(6)
				outcomes := []schema.Outcome{schema.Outcome(random.IntN(4))}
				if random.IntN(20) == 0 {
					outcomes = []schema.Outcome{schema.Failed, schema.Failed, schema.RolledBack, schema.OK, schema.OK}[random.IntN(4):]
				}
				pool.Go(func() {
					for _, outcome := range outcomes {
						for range yields {
							runtime.Gosched()
						}
						a := attempt{l.time(func() { r.Done(untraced, at, offset, outcome) }), outcome, delivery}
						l.mu.Lock()
						key := record{at.ID, uint64(offset)}
						l.attempts[key] = append(l.attempts[key], a)
						l.mu.Unlock()
					}
				})
			}
			runtime.Gosched()
		}
		pool.Wait()
	}
}

func (l *ledger) commitUntil(stop *atomic.Bool, r *Recorder, random *rand.Rand) {
	for len(l.commits) == 0 || !stop.Load() && len(l.commits) < 200 {
		offsets := map[Partition]int64{}
		for id := range int32(ledgerPartitions) {
			offsets[Partition{"orders", id}] = int64(len(l.commits))
		}
		var pending *Commit
		l.commits = append(l.commits, l.time(func() { pending = r.StartCommit(offsets) }))
		for range random.IntN(4) {
			runtime.Gosched()
		}
		pending.End(succeeded)
		runtime.Gosched()
	}
}

func byRecord(spans []spantest.Span) map[record][]spantest.Span {
	slices.SortFunc(spans, func(a, b spantest.Span) int { return cmp.Compare(a.End, b.End) })
	index := map[record][]spantest.Span{}
	for _, s := range spans {
		for _, r := range s.Offsets {
			for offset := r.Start; offset < r.End; offset++ {
				key := record{s.Partition, offset}
				index[key] = append(index[key], s)
			}
		}
	}
	return index
}

func TestConcurrentCallsKeepTheirOrder(t *testing.T) {
	var before, after int
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, collector := collecting(t, Options{})
			l := &ledger{attempts: map[record][]attempt{}}
			var consumers, committer sync.WaitGroup
			var stop atomic.Bool
			for id := range int32(ledgerPartitions) {
				consumers.Go(func() { l.consume(r, Partition{"orders", id}, rand.New(rand.NewPCG(seed, uint64(id)))) })
			}
			committer.Go(func() { l.commitUntil(&stop, r, rand.New(rand.NewPCG(seed, 99))) })
			consumers.Wait()
			stop.Store(true)
			committer.Wait()
			must.Succeed(t, r.Close())
			collector.CheckComplete(t)

			polls, attempts := byRecord(collector.Spans(schema.OperationReceive)), byRecord(collector.Spans(schema.OperationProcess))
			commits := collector.Spans(schema.OperationSettle)
			require.Equal(t, ledgerPartitions*ledgerRecords, len(attempts), "records that spans name")
			require.Len(t, commits, ledgerPartitions*len(l.commits))
			for key, made := range l.attempts {
				require.Len(t, attempts[key], len(made), key)
				require.Len(t, polls[key], 2, key)
				for i, a := range made {
					s := attempts[key][i]
					delivery := -1
					for _, poll := range polls[key] {
						if poll.Start <= s.Start {
							delivery++
						}
					}
					if s.Outcome != a.outcome.String() || delivery != a.delivery {
						t.Fatalf("%v: attempt %d shows as %s in delivery %d, and was %s in %d", key, i, s.Outcome, delivery, a.outcome, a.delivery)
					}
					for _, c := range commits {
						same := c.Partition == key.partition
						switch sent := l.commits[c.Position]; {
						case a.after < sent.before:
							before++
							if s.Seq > c.Seq || same && s.End >= c.Start {
								t.Fatalf("%v was done before commit %d, and shows after it", key, c.Position)
							}
						case a.before > sent.after && same:
							after++
							if s.End <= c.Start {
								t.Fatalf("%v was done after commit %d, and shows before it", key, c.Position)
							}
						}
					}
				}
			}
		})
	}
	assert.NotZero(t, before, "attempts compared before a commit")
	assert.NotZero(t, after, "attempts compared after a commit")
}

func TestScatteredOffsetsStayExactInBoundedSpans(t *testing.T) {
	r, collector := collecting(t, Options{})
	const records = 20_000
	for _, offset := range rand.New(rand.NewPCG(1, 2)).Perm(records) {
		r.Done(untraced, orders, int64(offset), schema.OK)
	}
	for offset := range int64(records) {
		r.Polled(orders, 2*offset, 2*offset)
	}
	must.Succeed(t, r.Close())
	var named uint64
	for _, s := range collector.Spans() {
		if len(s.Offsets) > maxRanges || !slices.Equal(s.Offsets, schema.Normalize(slices.Clone(s.Offsets))) {
			t.Fatalf("a span has %d ranges: %v", len(s.Offsets), s.Offsets)
		}
		named += s.Offsets.Len()
	}
	assert.EqualValues(t, 2*records, named, "offsets that spans name")
	assert.Equal(t, "0-19999", collector.Offsets(0, schema.OperationProcess).String())
}
