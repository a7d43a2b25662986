package collector

import (
	"sync"

	"github.com/commitaudit/commitaudit/schema"
)

// ClusterNames gives spans that carry Kafka's cluster id the name under which
// that cluster is watched. The zero value is ready, and safe from any goroutine.
type ClusterNames struct{ byID sync.Map }

// Learn notes a cluster's id.
func (c *ClusterNames) Learn(name, id string) {
	if id != "" {
		c.byID.Store(id, name)
	}
}

// Apply learns from the batch's witnesses, and renames its chunks in place.
func (c *ClusterNames) Apply(batch schema.Batch) {
	for _, witness := range batch.Witnesses {
		c.Learn(witness.Cluster, witness.ClusterID)
	}
	for i := range batch.Chunks {
		if name, known := c.byID.Load(batch.Chunks[i].Stream.Cluster); known {
			batch.Chunks[i].Stream.Cluster = name.(string)
		}
	}
}
