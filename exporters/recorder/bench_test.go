//go:build unix

package recorder

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/commitaudit/commitaudit/test/must"
)

const pollSize = 512

// measure runs consume against an OTLP server that discards its input, and adds
// the whole process's CPU time, since exporting happens on other goroutines.
func measure(b *testing.B, consume func(endpoint string)) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	cpu := func() int64 {
		var usage syscall.Rusage
		must.Succeed(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	b.ReportAllocs()
	b.ResetTimer()
	before := cpu()
	consume(server.URL + "/v1/traces")
	b.ReportMetric(float64(cpu()-before)/float64(b.N), "cpu-ns/op")
}

func poll(r *Recorder, at Partition, first, step int64) {
	if step == 1 {
		r.Polled(at, first, first+pollSize-1)
		return
	}
	for n := first; n < first+pollSize; n++ {
		r.Polled(at, n*step, n*step)
	}
}

// Each operation is one record, with a poll and a commit for every pollSize.
func BenchmarkRecord(b *testing.B) {
	type shape struct {
		workers, partitions int
		step                int64 // between offsets
		shuffle             int64 // flips these bits of each record's number
		keys                bool
	}
	key, headers := []byte("customer-1234567"), textHeaders("traceparent", "00")
	recorded := func(s shape, journal, starts bool) func(*testing.B) {
		return func(b *testing.B) {
			options := Options{BufferBytes: 1 << 30, HashKeys: s.keys, ReportsStarts: starts}
			if journal {
				options.Journal, options.BufferBytes = b.TempDir(), 0
			}
			measure(b, func(endpoint string) {
				options.Endpoint = endpoint
				r := start(b, options)
				attempts := attemptsOf(r)
				var next [64]atomic.Int64
				var pool sync.WaitGroup
				for worker := range s.workers {
					pool.Go(func() {
						at := Partition{"orders", int32(worker % s.partitions)}
						for range (b.N + worker) / s.workers {
							n := next[at.ID].Add(1) - 1
							if n%pollSize == 0 {
								poll(r, at, n, s.step)
							}
							m := message{at, (n ^ s.shuffle) * s.step, key, headers}
							if starts {
								attempts.Started(m)
							}
							attempts.Done(m, nil)
							if n%pollSize == pollSize-1 {
								commit(r, at, n*s.step+1)
							}
						}
					})
				}
				pool.Wait()
				must.Succeed(b, r.Close())
			})
		}
	}
	run := func(name string, s shape) {
		b.Run(name+"/plain", recorded(s, false, false))
		b.Run(name+"/journal", recorded(s, true, false))
		b.Run(name+"/journal and starts", recorded(s, true, true))
	}
	run("in order", shape{1, 1, 1, 0, false})
	run("out of order", shape{1, 1, 1, 0b101010, false})
	run("every second offset", shape{1, 1, 2, 0, false})
	run("keys", shape{1, 1, 1, 0, true})
	run("64 workers, 1 partition", shape{64, 1, 1, 0, false})
	run("64 workers, 1 partition, keys", shape{64, 1, 1, 0, true})
	run("64 workers, 16 partitions", shape{64, 16, 1, 0, false})
}
