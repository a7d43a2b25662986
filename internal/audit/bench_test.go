package audit

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// BenchmarkSamples stores, judges and checkpoints one look at 50,000 group-partitions that have all moved.
func BenchmarkSamples(b *testing.B) {
	ctx, r := b.Context(), newRig(b, enginetest.DSN(b), time.Minute)
	t, err := r.resume(ctx)
	must.Succeed(b, err)
	settings := &schema.TopicSettings{Retention: 7 * 24 * time.Hour, RetentionBytes: -1}
	for committed := uint64(100); b.Loop(); committed += 100 {
		var batch schema.Batch
		now := time.Now().UnixNano()
		for i := range 50_000 {
			batch.Samples = append(batch.Samples, schema.Sample{
				Stream: schema.Stream{Cluster: schema.DefaultCluster, Group: fmt.Sprint("group-", i/25), Topic: fmt.Sprint("topic-", i/250), Partition: int32(i % 25)},
				At:     now, Committed: committed, Commits: []schema.StoredCommit{{At: now, Offset: committed}}, Members: schema.Subscribed,
				LogEnd: committed + 20, LastStable: committed + 20, OldestAt: now, Settings: settings, Ages: []schema.AgeBoundary{{Age: settings.Retention}},
			})
		}
		r.append(batch)
		t.savedAt = time.Time{}
		_, err := t.pass(ctx)
		must.Succeed(b, err)
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/1e6, "live-MB")
	b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
	runtime.KeepAlive(t)
}
