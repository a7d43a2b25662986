package collector

import (
	"cmp"
	"sync"

	"github.com/commitaudit/commitaudit/schema"
)

// Names gives evidence the names by which the broker knows it: that of the watched
// cluster for Kafka's cluster id, and the group for a service that stands in for it.
// The zero value is ready, and safe from any goroutine.
type Names struct {
	// GroupOf, if set, returns a service's group, or the service's name if none is declared.
	GroupOf func(cluster, service string) string
	byID    sync.Map
}

// Learn notes a cluster's id.
func (c *Names) Learn(name, id string) {
	if id != "" {
		c.byID.Store(id, name)
	}
}

// Apply learns from the batch's watch reports, and renames its chunks in place.
func (c *Names) Apply(batch schema.Batch) {
	for _, report := range batch.WatchReports {
		c.Learn(report.Cluster, report.ClusterID)
	}
	for i := range batch.Chunks {
		chunk := &batch.Chunks[i]
		c.rename(&chunk.Stream, chunk.Instance)
		if chunk.Peer != (schema.Stream{}) {
			c.rename(&chunk.Peer, chunk.Instance)
		}
	}
}

func (c *Names) rename(stream *schema.Stream, by schema.Instance) {
	if name, known := c.byID.Load(stream.Cluster); known {
		stream.Cluster = name.(string)
	}
	if service := cmp.Or(by.Service, schema.UnknownService); c.GroupOf != nil && stream.Group == service && by != schema.Watcher {
		stream.Group = c.GroupOf(stream.Cluster, service)
	}
}
