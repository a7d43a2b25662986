package recorder

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// message is a client's record.
type message struct {
	at      Partition
	offset  int64
	key     []byte
	headers []Header
}

func attemptsOf(r *Recorder) Attempts[message, Header] {
	return NewAttempts(r, Records[message, Header]{
		Locate: func(m message) (Partition, int64, bool) { return m.at, m.offset, true },
		Key:    func(m message) []byte { return m.key },
		Header: func(m message, i int) (Header, bool) {
			if i >= len(m.headers) {
				return Header{}, false
			}
			return m.headers[i], true
		},
		NewHeader: func(h Header) Header { return h },
	})
}

func TestKeyedAttemptsKeepTheirOwnTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, collector := collecting(t, Options{HashKeys: true})
		random := rand.New(rand.NewPCG(1, 2))
		var got, want []string
		for i := range 6000 {
			time.Sleep(time.Duration(1 + random.IntN(1000)))
			m := message{at: orders, offset: int64(i + random.IntN(1+i/5000*20)), key: fmt.Append(nil, random.IntN(9))}
			result := Result{Outcome: schema.Outcome(random.IntN(50) / 49 * int(schema.Failed))}
			var operation uint64
			if i%3 == 0 {
				result.OperationID = fmt.Sprint("payment-", i)
				operation = xxhash.Sum64String(result.OperationID)
			}
			attemptsOf(r).DoneWith(untraced, m, result)
			want = append(want, fmt.Sprint(time.Now().UnixNano(), m.offset, result.Outcome, xxhash.Sum64(m.key)<<16>>16, operation))
		}
		must.Succeed(t, r.Close())
		for _, s := range collector.Spans(schema.OperationProcess) {
			require.Len(t, s.Attempts, int(s.Offsets.Len()))
			require.LessOrEqual(t, len(s.Attempts), maxPackedBytes/10)
			for _, a := range s.Attempts {
				got = append(got, fmt.Sprint(s.Start+a.Ended, a.Offset, " ", s.Outcome, " ", a.Key, a.Operation))
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("the spans hold %d attempts, from %s, and not the %d made, from %s", len(got), got[0], len(want), want[0])
		}
	})
}

func TestKeysAreSentOnlyIfAskedFor(t *testing.T) {
	r, collector := collecting(t, Options{})
	attemptsOf(r).Done(message{at: orders, key: []byte("a")}, nil)
	must.Succeed(t, r.Close())
	assert.Empty(t, collector.Spans()[0].Attempts)
	assert.Equal(t, "0", collector.Spans()[0].Offsets.String())
}

func TestATransactionGivesItsAttemptsItsOutcome(t *testing.T) {
	const before, after = "ok 0; ", "; ok 4"
	for outcome, want := range map[schema.Outcome]string{
		schema.OK:         "ok 1; failed 2; dead_lettered 2 forwarding copy=9; failed 3 forwarding",
		schema.RolledBack: "rolled_back 1; failed 2; rolled_back 2 forwarding; failed 3 forwarding",
		schema.Unknown:    "ok 1 in_doubt; failed 2; dead_lettered 2 forwarding in_doubt copy=9; failed 3 forwarding",
	} {
		synctest.Test(t, func(t *testing.T) {
			r, collector := collecting(t, Options{})
			a, refused, stored := attemptsOf(r), errors.New("refused"), Copy{Topic: "dead", Offset: 9}
			a.Done(message{at: orders, offset: 0}, nil)
			r.BeginTransaction()
			a.Done(message{at: orders, offset: 1}, nil)
			a.Done(message{at: orders, offset: 2}, refused)
			a.Forwarded(message{at: orders, offset: 2}, schema.DeadLettered, stored, nil)
			a.Forwarded(message{at: orders, offset: 3}, schema.Deferred, stored, refused)
			time.Sleep(time.Minute)
			assert.Equal(t, "process ok 0", story(collector.Spans()), "before the end")
			ended := time.Now()
			r.EndTransaction(outcome)
			a.Done(message{at: orders, offset: 4}, nil)
			must.Succeed(t, r.Close())
			collector.CheckComplete(t)
			var lines []string
			for _, s := range collector.Spans(schema.OperationProcess) {
				lines = append(lines, s.Attempt())
				assert.NotEqual(t, s.Offsets.Contains(4), s.EndTime().Before(ended), "%s lost its own time", s.Attempt())
			}
			assert.Equal(t, before+want+after, strings.Join(lines, "; "), outcome)
		})
	}
}

func TestATransactionLargerThanTheBufferIsDeclaredDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log errorLog
		r, collector := collecting(t, Options{BufferBytes: 2000, OnError: log.add})
		r.BeginTransaction()
		for offset := range int64(100) {
			r.Done(untraced, orders, offset, schema.OK)
			time.Sleep(2 * idleInterval)
		}
		r.EndTransaction(schema.OK)
		must.Succeed(t, r.Close())
		kept, all := collector.Offsets(0, schema.OperationProcess), collector.Offsets(0, schema.OperationProcess, schema.EventDropped)
		if kept.Len() == 0 || kept.Len() > 10 || all.String() != "0-99" || log.count("buffer is full") == 0 {
			t.Errorf("kept %s of %s, and reported %v", kept, all, log.errors)
		}
	})
}

func TestKeyedAndScatteredRecordsCostNoAllocation(t *testing.T) {
	for name, options := range map[string]Options{"plain": {}, "keyed": {HashKeys: true}} {
		synctest.Test(t, func(t *testing.T) {
			options.Exporter = &spantest.Collector{}
			a := attemptsOf(start(t, options))
			m, result := message{at: orders, key: []byte("customer"), headers: textHeaders("traceparent", "00")}, Result{}
			if options.HashKeys {
				result.OperationID = strings.Repeat("7", 36)
			}
			var n int64
			// What remains is the copy that each span takes of its batch.
			if allocations := testing.AllocsPerRun(5, func() {
				for range 1000 {
					m.offset, n = 2*(n^15), n+1
					a.recorder.Polled(orders, 2*n+100, 2*n+100)
					a.DoneWith(untraced, m, result)
				}
			}); allocations > 20 {
				t.Errorf("%s: 1,000 records took %v allocations", name, allocations)
			}
		})
	}
}
